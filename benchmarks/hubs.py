"""What hubs cost: whole processes on a geo-sized graph, and on the same with a paper that all read and cite.

That graph also has an author who reads every paper. Each command starts from a store that has only been ingested.
"""

import shutil
import tempfile
from pathlib import Path

from measure import arguments, citehop, show
from shapes import write_inputs

COMMANDS = ("run", "materialize", "recommend")

if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--repeats", type=int, default=2, help="of which the quickest counts; the first may compile")
    parser.add_argument("--only", nargs="+", choices=COMMANDS, default=COMMANDS)
    given = parser.parse_args()
    seconds = {}
    for shape in ("geo-sized", "hubs"):
        with tempfile.TemporaryDirectory() as scratch:
            course, ingested, store, out = (Path(scratch, name) for name in ("course", "ingested", "store", "out.csv"))
            write_inputs(shape, Path(scratch))
            citehop("ingest", course, "--store", ingested, "-q")
            commands = {
                "run": ["run", course, "--out", out],
                "materialize highorder": ["materialize", "highorder"],
                "recommend --all": ["recommend", "--all", "--out", out],
            }
            for name, words in commands.items():
                if words[0] not in given.only:
                    continue
                times = []
                for _ in range(given.repeats):
                    shutil.copytree(ingested, store)
                    times.append(citehop(*words, "--store", store, "--threads", given.threads, "-q").seconds)
                    shutil.rmtree(store)
                    out.unlink(missing_ok=True)
                seconds.setdefault(name, {})[shape] = min(times)
    show([{"seconds": name, **own, "ratio": own["hubs"] / own["geo-sized"]} for name, own in seconds.items()])
