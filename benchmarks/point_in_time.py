"""A million dated rows over 20 yearly snapshots: `counts` and `highorder`, against the same job in scipy and pandas.

Each row is an author, a paper from before the row's year, and that year. With `--authors active` the authors are those
who published in the year, as in a training set; with `any`, all who had published by then. Both sides start from parsed
edges and a Parquet file of the rows, and end with the features in Parquet. Their values are compared.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import arguments, run_process, show

import citehop

YEARS = 20
_OURS = """
import sys, citehop
rows, store, threads = sys.argv[1], sys.argv[2], int(sys.argv[3])
citehop.add_pairs("dated", rows, period="year", store=store, threads=threads)
citehop.materialize("both", pairs="dated", store=store, threads=threads)
"""


def draw_rows(wrote: pd.DataFrame, count: int, *, active: bool) -> pd.DataFrame:
    rng, last, by_year = np.random.default_rng(0), int(wrote["time"].max()), []
    for year in range(last - YEARS + 1, last + 1):
        authors = wrote["author"][wrote["time"] == year if active else wrote["time"] <= year].unique()
        papers = wrote["paper"][wrote["time"] < year].unique()
        drawn = {"author": rng.choice(authors, count // YEARS), "paper": rng.choice(papers, count // YEARS)}
        by_year.append(pd.DataFrame({**drawn, "time": year}))
    return pd.concat(by_year).sample(frac=1, random_state=0, ignore_index=True)


def share_that_differs(ours: pd.DataFrame, theirs: pd.DataFrame) -> float:
    """Of all values. Sums in another order may move an entry across the cut of a pruned row."""
    names = ours.columns.drop(["author", "paper", "time"])
    assert set(ours.columns) == set(theirs.columns)
    return float(np.mean([1 - np.isclose(ours[name], theirs[name], rtol=1e-3, atol=1e-7).mean() for name in names]))


def main() -> None:
    parser = arguments(__doc__, "a bibliography with years, such as aan's papers.csv")
    parser.add_argument("--rows", type=int, default=1_000_000)
    parser.add_argument("--authors", choices=["active", "any"], default="active")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        store, rows, out = folder / "store", folder / "rows.parquet", folder / "peer.parquet"
        citehop.ingest(given.data, text_model="none", store=store)
        (folder / "sets.toml").write_text('[sets]\nboth = ["counts", "highorder"]\n')
        citehop.define(folder / "sets.toml", store=store)
        edges = {name: citehop.sql(f"FROM {name}", store=store, to="pandas") for name in ("wrote", "cites")}
        for name, table in edges.items():
            table.to_parquet(folder / f"{name}.parquet")
        drawn = draw_rows(edges["wrote"], given.rows, active=given.authors == "active")
        drawn.to_parquet(rows)
        citehop.add_pairs("warm", drawn[:10], store=store)
        citehop.materialize("both", pairs="warm", store=store)  # compiles the kernels

        ours = run_process(sys.executable, "-c", _OURS, rows, store, given.threads)
        peer = run_process(
            sys.executable, Path(__file__).with_name("peer_point_in_time.py"), folder, rows, out, given.threads
        )
        differing = share_that_differs(
            citehop.Store(store).features("both", "dated", to="pandas"), pd.read_parquet(out)
        )
    print(f"{len(drawn):,} rows of {len(drawn.groupby(['author', 'time'])):,} authors and years")
    print(f"{differing:.2g} of the values differ")
    runs = {"citehop": ours, "scipy and pandas": peer}
    show(
        [
            {"job": name, "seconds": run.seconds, "GiB": run.peak_gib, "times citehop's": run.seconds / ours.seconds}
            for name, run in runs.items()
        ]
    )


if __name__ == "__main__":
    main()
