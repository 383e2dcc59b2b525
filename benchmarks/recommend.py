"""How long `citehop recommend` takes: from the file to the first lists, and for one request once it is trained."""

import tempfile
import time
from pathlib import Path

import numpy as np
from measure import arguments, citehop, show

from citehop import jobs
from citehop.featurestore import Store


def latencies(name, request, inputs):
    request(inputs[0])
    times = []
    for given in inputs:
        started = time.perf_counter()
        request(given)
        times.append(1000 * (time.perf_counter() - started))
    return {"Python, warm": name, "median ms": np.median(times), "95% ms": np.quantile(times, 0.95), "max": max(times)}


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads")
    parser.add_argument("--author", help="whose list comes first; by default, everyone's")
    parser.add_argument("--requests", type=int, default=300)
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        path, rng = Path(folder, "store"), np.random.default_rng(0)
        common = ("--store", path, "--threads", given.threads, "--quiet")
        whom = [given.author] if given.author else ["--all", "--out", Path(folder, "lists.csv")]
        steps = {"ingest": citehop("ingest", given.data, *common)}
        steps[f"recommend {whom[0]}, training included"] = citehop("recommend", *whom, *common)
        authors, papers = (
            rng.choice(Store(path).ids[side].ids[1:].to_pylist(), (given.requests, 3)) for side in ("author", "paper")
        )
        steps["recommend AUTHOR, trained"] = citehop("recommend", authors[0, 0], *common)
        show([{"process": name, "seconds": run.seconds, "peak GiB": run.peak_gib} for name, run in steps.items()])
        loaded = jobs.recommender(store=path)
        show(
            [
                latencies("recommend(author)", loaded.recommend, authors[:, 0]),
                latencies("like(3 papers)", loaded.like, papers),
                latencies(
                    "features(author, paper)",
                    lambda pair: loaded.features(*pair),
                    list(zip(authors[:, 1], papers[:, 0], strict=True)),
                ),
            ]
        )


if __name__ == "__main__":
    main()
