"""`citehop rank` on generated events and queries: time by step, peak memory, disk, and MRR on the true items."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as pa_csv
from measure import arguments, citehop, gigabytes_in, show

from citehop.data.events import generate_events, random_candidates

WIDTH = 100


def generate(folder: Path, queries: int, events: int) -> None:
    """The queries are the events that follow the last given one."""
    sources, destinations = events // 40, events // 80
    source, destination, time = generate_events(events + queries, sources, destinations)
    given = pa.table({"src": source[:events], "dst": destination[:events], "time": time[:events]})
    pa_csv.write_csv(given, folder / "events.csv", pa_csv.WriteOptions(quoting_header="none"))
    rng, columns, names = np.random.default_rng(1), [], ["src", "time", *(f"c{at + 1}" for at in range(WIDTH))]
    with (folder / "queries.csv").open("wb") as file:
        for start in range(events, events + queries, 20_000):
            some = slice(start, start + 20_000)
            lists, column = random_candidates(destination[some], sources, sources + destinations, WIDTH, rng)
            options = pa_csv.WriteOptions(include_header=start == events, quoting_header="none")
            pa_csv.write_csv(pa.table([source[some], time[some], *lists.T.copy()], names), file, options)
            columns.append(column)
    np.save(folder / "truth.npy", np.concatenate(columns))


def mrr(answer: Path, truth: np.ndarray) -> float:
    total, seen = 0.0, 0
    for batch in pa_csv.open_csv(answer, pa_csv.ReadOptions(autogenerate_column_names=True, block_size=1 << 24)):
        values = np.array([column.to_numpy() for column in batch.columns])
        true = values[truth[seen : seen + len(batch)], np.arange(len(batch))]
        total += np.sum(2 / ((values > true).sum(0) + (values >= true).sum(0) + 1))
        seen += len(batch)
    return total / seen


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--queries", type=int, default=100_000, help="2322538 makes 232 million candidates")
    parser.add_argument("--events", type=int, default=1_000_000)
    parser.add_argument("--folder", type=Path, help="keep the files here; a later call goes on from them")
    parser.add_argument("--step", choices=["generate", "rank", "judge"], help="only this one")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = given.folder or Path(scratch)
        folder.mkdir(exist_ok=True)
        answer, store = folder / "answer.csv", folder / "store"
        if given.step in (None, "generate"):
            generate(folder, given.queries, given.events)
        if given.step in (None, "rank"):
            files = (folder / "events.csv", "--queries", folder / "queries.csv", "--out", answer, "--store", store)
            run = citehop("rank", *files, "--threads", given.threads, "--json")
            figures = json.loads(run.stdout)
            candidates = figures["answer"]["rows"] * WIDTH
            show([{"candidates": f"{candidates:,}", **figures["seconds"], "whole run": run.seconds}])
            row = {
                "features and scoring per second": f"{candidates / figures['seconds']['rank']:,.0f}",
                "trees": figures["training"]["trees"],
                "features": figures["features"],
                "peak GiB": run.peak_gib,
                "store GB": gigabytes_in(store),
                "answer GB": answer.stat().st_size / 1e9,
            }
            show([row])
            show([{f"validation {name}": figures["validation"][name] for name in ("mrr", "recency")}])
        if given.step in (None, "judge"):
            show([{"MRR of the answer": mrr(answer, np.load(folder / "truth.npy"))}])


if __name__ == "__main__":
    main()
