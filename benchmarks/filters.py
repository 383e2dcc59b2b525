"""What a filter that keeps 1% of the catalogue adds to a reading list's time, and whether the lists stay full."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from measure import arguments, show

from citehop import jobs
from citehop.featurestore import Store

SHELVES = 100
TOP = 10


def prepared(data, store, threads):
    """A recommender of the data, whose papers are dealt to the shelves at random."""
    jobs.ingest(data, store=store, threads=threads)
    papers = Store(store).ids["paper"].ids[1:]
    shelves = [f"s{number}" for number in np.random.default_rng(0).integers(SHELVES, size=len(papers))]
    jobs.ingest(papers=pa.table({"paper": papers, "shelf": shelves}), store=store, threads=threads)
    return jobs.recommender(store=store, threads=threads)


def main():
    parser = arguments(__doc__, "what `citehop ingest` reads")
    parser.add_argument("--requests", type=int, default=300)
    parser.add_argument("--store", type=Path, help="keep the trained store here, for a later run")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        store = given.store or Path(folder, "store")
        loaded = prepared(given.data, store, given.threads)
        authors = np.random.default_rng(1).choice(Store(store).ids["author"].ids[1:].to_pylist(), given.requests)
        filters = {
            "none": lambda number: None,
            "SQL, asked before": lambda number: "shelf = 's0'",
            "SQL, new each time": lambda number: f"shelf = 's{number % SHELVES}' -- {number}",
            "values, as the server takes them": lambda number: {"shelf": f"s{number % SHELVES}"},
        }
        times, lengths = {name: [] for name in filters}, {name: [] for name in filters}
        loaded.recommend(authors[0], where="shelf = 's1'")
        for number, author in enumerate(authors):
            for name, where in filters.items():  # in turns, so that a busy moment falls on all alike
                started = time.perf_counter()
                lengths[name].append(len(loaded.recommend(author, TOP, where=where(number), to="arrow")))
                times[name].append(1000 * (time.perf_counter() - started))
        rows = []
        for name, where in filters.items():
            started = time.perf_counter()
            loaded.recommend(authors, TOP, where=where(0), to="arrow")
            rows.append(
                {
                    "filter": name,
                    "median ms": np.median(times[name]),
                    "95% ms": np.quantile(times[name], 0.95),
                    "× unfiltered": np.median(times[name]) / np.median(times["none"]),
                    "full lists": np.mean(np.equal(lengths[name], TOP)),
                    "all in one call, s": time.perf_counter() - started,
                }
            )
        show(rows)


if __name__ == "__main__":
    main()
