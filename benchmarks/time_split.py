"""Holding out by time against holding out at random, where the pairs to score come after the data.

The store gets a bibliography's papers from before `--year`. The positives are the new reads of that year and the next,
with as many random non-edges. In `known` all their ends have reads in the store; `all` has newcomers too.
"""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measure import arguments, show

import citehop

_FIRST_READS = """
    SELECT author, cited AS paper, min(cites.time) AS time FROM wrote JOIN cites ON wrote.paper = citing
    GROUP BY ALL ORDER BY ALL
"""


def with_non_edges(positives: pd.DataFrame, ends: pd.DataFrame, reads: pd.DataFrame) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    drawn = positives.assign(**{side: rng.choice(ends[side].unique(), len(positives)) for side in ("author", "paper")})
    is_read = drawn.set_index(["author", "paper"]).index.isin(reads.set_index(["author", "paper"]).index)
    return pd.concat([positives.assign(label=1), drawn[~is_read].assign(label=0)], ignore_index=True)


def main() -> None:
    parser = arguments(__doc__, "a bibliography in CSV with a column `year`")
    parser.add_argument("--year", type=int, required=True)
    parser.add_argument("--features", default="default")
    given, figures = parser.parse_args(), []
    with tempfile.TemporaryDirectory() as temporary:
        whole, store = Path(temporary, "whole"), Path(temporary, "past")
        citehop.ingest(given.data, text_model="none", store=whole)
        reads = citehop.sql(_FIRST_READS, store=whole, to="pandas")
        papers = pd.read_csv(given.data, dtype=str)
        citehop.ingest(papers[papers.rename(columns=str.lower)["year"].astype(float) < given.year], store=store)

        past, so_far = reads[reads["time"] < given.year], reads[reads["time"] < given.year + 2]
        new = so_far.drop(past.index)
        of_known = new[new["author"].isin(past["author"]) & new["paper"].isin(past["paper"])]
        citehop.add_pairs("known", with_non_edges(of_known, past, reads), store=store)
        citehop.add_pairs("all", with_non_edges(new, so_far, reads), store=store)
        for split in ("random", "time"):
            trained = citehop.train(given.features, split=split, name=split, store=store, threads=given.threads)
            for pairs in ("known", "all"):
                scored = citehop.score(split, pairs=pairs, store=store, threads=given.threads).summary
                measured = {name: scored[name] for name in ("rows", "auc", "f1", "best_f1")}
                figures.append({"split": split, "train's auc": trained.auc, "pairs": pairs, **measured})
    show(figures)


if __name__ == "__main__":
    main()
