"""Feature sets on an outer holdout that none of them trained on or saw, and the cost of the whole job with each."""

from pathlib import Path
from tempfile import TemporaryDirectory

from measure import arguments, citehop, show

from citehop import jobs
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.runtime.opening import writing_job
from citehop.schemas.training import HoldoutConfig

INNER_SEED = 1


def accuracy(data: Path, sets: list[str], store: Path, threads: int) -> None:
    if not store.exists():
        jobs.ingest(data, store=store, threads=threads)
    with writing_job(store, threads) as opened:
        (outer,) = ensure_holdouts(opened, HoldoutConfig())
    models = [f"{name}_inner" for name in sets]
    for name, model in zip(sets, models, strict=True):
        jobs.train(name, hide=outer, name=model, seed=INNER_SEED, store=store, threads=threads)
    show(jobs.compare(*models, pairs=outer, store=store, threads=threads).to_pylist())


def cost(data: Path, sets: list[str], threads: int) -> None:
    rows = []
    for name in sets:
        with TemporaryDirectory() as folder:
            out, store = Path(folder, "predictions.csv"), Path(folder, "store")
            job = citehop("run", data, "--features", name, "--store", store, "--out", out, "--threads", threads)
        rows.append({"set": name, "seconds": job.seconds, "peak GiB": job.peak_gib})
    show(rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "any data that `citehop ingest` reads; for --cost, with pairs to score")
    parser.add_argument("--sets", nargs="+", default=["seed259", "default", "best"], help="gains are over the first")
    parser.add_argument("--store", type=Path, help="keeps the features between runs")
    parser.add_argument("--cost", action="store_true", help="time the whole job from an empty store instead")
    given = parser.parse_args()
    if given.cost:
        cost(given.data, given.sets, given.threads)
    else:
        with TemporaryDirectory() as scratch:
            accuracy(given.data, given.sets, given.store or Path(scratch, "store"), given.threads)
