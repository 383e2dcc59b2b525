"""Time and peak memory on generated graphs of several times geo's authors, papers and pairs."""

import shutil
import tempfile
from pathlib import Path

from measure import arguments, citehop, gigabytes_in, show
from shapes import geo_like


def generated(work, times):
    folder = work / f"graph-{times:g}"
    if not (folder / "author_file_ann.txt").exists():
        graph, n_pairs = geo_like(times)
        graph.write_course_layout(folder, n_pairs)
    return folder


def measure(work, job, times, threads):
    data, store = work / f"graph-{times:g}", work / "store"
    shared = ("--store", store, "--threads", threads, "--memory", "6GiB")
    steps = {
        "run": [("run", data, "--out", work / "predictions.csv")],
        "highorder": [("ingest", data), ("materialize", "highorder")],
    }
    shutil.rmtree(store, ignore_errors=True)
    for words in steps[job]:
        done = citehop(*words, *shared)
        yield {
            "size": f"{times:g}×",
            "command": words[0],
            "seconds": done.seconds,
            "peak GiB": done.peak_gib,
            "store GB": gigabytes_in(store),
        }


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--run", type=float, nargs="*", default=[1, 10], help="sizes for the whole default job")
    parser.add_argument("--highorder", type=float, nargs="*", default=[1, 10, 30], help="sizes for that view alone")
    parser.add_argument("--work", type=Path, help="a folder that keeps the generated graphs")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        work = given.work or Path(scratch)
        for times in {*given.run, *given.highorder}:
            generated(work, times)
        jobs = [(job, times) for job in ("run", "highorder") for times in getattr(given, job)]
        show([row for job, times in jobs for row in measure(work, job, times, given.threads)])
