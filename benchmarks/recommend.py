"""How long `citehop recommend` takes: from the file to the first lists, and for one request once it is trained."""

import sys
import tempfile
from pathlib import Path

import numpy as np
from job import LAUNCH, released
from measure import arguments, citehop, milliseconds_of, run_process, show

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.featurestore import Store


def latencies(name, request, inputs):
    request(inputs[0])
    times = milliseconds_of(request, inputs)
    return {"Python, warm": name, "median ms": np.median(times), "95% ms": np.quantile(times, 0.95), "max": max(times)}


def beside_the_release(data, threads, folder):
    """The first `recommend --all` by this version and by 0.1.0, each after a small graph has compiled its kernels."""
    small = folder / "small"
    generate(400, 4000, seed=1).write_course_layout(small, 100)
    runs = {}
    for version, code in {"this version": folder, "0.1.0": released(folder)}.items():
        for source in (small, data):
            with tempfile.TemporaryDirectory() as own:
                command = sys.executable, "-c", LAUNCH, code
                common = "--store", Path(own, "store"), "--threads", threads, "--quiet"
                run_process(*command, "ingest", source, *common)
                runs[version] = run_process(*command, "recommend", "--all", "--out", Path(own, "lists.csv"), *common)
    ours = runs["this version"].seconds
    show(
        [
            {"first recommend --all": name, "seconds": run.seconds, "ratio": run.seconds / ours, "GiB": run.peak_gib}
            for name, run in runs.items()
        ]
    )


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads")
    parser.add_argument("--author", help="whose list comes first; by default, everyone's")
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--release", action="store_true", help="time only the first lists, beside 0.1.0 from git")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        if given.release:
            beside_the_release(given.data, given.threads, Path(folder))
            return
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
