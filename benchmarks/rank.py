"""`citehop rank` on public events, from an empty store: test MRR beside the simple rules, time and memory."""

import json
import tempfile

from measure import arguments, citehop, show

KINDS = ("repeated_pairs", "new_pairs", "cold_sources", "cold_destinations")


def main() -> None:
    parser = arguments(f"{__doc__} Other options, such as --ranker fusion, go to the command.", "src dst time")
    given, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as store:
        run = citehop("rank", given.data, *options, "--store", store, "--threads", given.threads, "--json")
    figures = json.loads(run.stdout)
    rows = {split: figures[split] for split in ("validation", "test")} | {kind: figures["test"][kind] for kind in KINDS}
    names = [name for name in rows["test"] if name in rows[KINDS[0]]]
    show([{"": label, **{name: row[name] for name in names}} for label, row in rows.items()])
    show([{**figures["training"], "shortlisted": figures["test"]["shortlisted"]}])
    show([{**figures["seconds"], "whole run": run.seconds, "peak GiB": run.peak_gib}])


if __name__ == "__main__":
    main()
