"""Time and peak memory of `citehop score` as the number of pairs grows, with both output files."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
from measure import arguments, citehop, show

from citehop import jobs
from citehop.featurestore import Store

if __name__ == "__main__":
    parser = arguments(__doc__, "anything that `citehop ingest` reads")
    parser.add_argument("--features", default="baselines", help="a light set leaves the verb's own cost to be seen")
    parser.add_argument("--pairs", type=int, nargs="+", default=[2_000_000, 20_000_000])
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder, rng, rows = Path(name), np.random.default_rng(0), []
        store = Store(folder / "store")
        jobs.ingest(given.data, store=store)
        jobs.train(given.features, store=store, trees=100)
        for count in given.pairs:
            drawn = {side: ids.decode(rng.integers(1, len(ids), count)) for side, ids in store.ids.items()}
            pq.write_table(pa.table(drawn), folder / "pairs.parquet")
            common = ("--store", store.path, "--threads", given.threads, "--quiet")
            citehop("pairs", "add", "many", folder / "pairs.parquet", *common)
            outputs = ("--out", folder / "out.csv", "--scores", folder / "scores.parquet")
            done = citehop("score", given.features, "--pairs", "many", "--no-keep-features", *outputs, *common)
            rows.append({"pairs": f"{count:,}", "seconds": done.seconds, "peak GiB": done.peak_gib})
        show(rows)
