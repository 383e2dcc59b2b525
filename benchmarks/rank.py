"""`citehop rank` on public events, from an empty store: test MRR beside the simple rules, time and memory."""

import json
import tempfile
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq
from measure import arguments, citehop, show

KINDS = ("repeated_pairs", "new_pairs", "cold_sources", "cold_destinations")


def mrr_by_tgb(scores):
    """The leaderboard's own evaluator, called once per query as its examples do. It downloads nothing."""
    from tgb.linkproppred.evaluate import Evaluator

    evaluator, found = Evaluator("tgbl-wiki"), []
    for batch in pq.ParquetFile(scores).iter_batches(1024, columns=["score", "rival_scores"]):
        for true, rivals in zip(*(column.to_numpy(zero_copy_only=False) for column in batch.columns), strict=True):
            asked = {"y_pred_pos": np.array([true]), "y_pred_neg": rivals, "eval_metric": ["mrr"]}
            found.append(evaluator.eval(asked)["mrr"])
    return np.mean(found, dtype=np.float64)


def main() -> None:
    parser = arguments(f"{__doc__} Other options, such as --ranker fusion, go to the command.", "src dst time")
    parser.add_argument("--runs", type=int, default=1, help="each with another seed")
    parser.add_argument("--tgb", action="store_true", help="check each test figure with py-tgb's evaluator")
    given, options = parser.parse_known_args()
    runs, by_seed = [], []
    for seed in range(given.runs):
        with tempfile.TemporaryDirectory() as folder:
            scores = Path(folder, "scores.parquet")
            command = ["rank", given.data, "--seed", seed, *options, "--store", Path(folder, "store")]
            run = citehop(*command, "--threads", given.threads, "--json")
            runs.append(figures := json.loads(run.stdout))
            by_seed.append({"seed": seed, "test MRR": figures["test"]["mrr"], **figures["seconds"]})
            by_seed[-1] |= {"whole run": run.seconds, "peak GiB": run.peak_gib, **figures["training"]}
            if given.tgb:  # a second run, which finds the model stored, so that the first is timed without the file
                citehop(*command, "--threads", given.threads, "--scores", scores)
                by_seed[-1]["by py-tgb"] = mrr_by_tgb(scores)
    show(by_seed)
    rows = {split: [run[split] for run in runs] for split in ("validation", "test")}
    rows |= {kind: [run["test"][kind] for run in runs] for kind in KINDS}
    names = [name for name in runs[0]["test"] if name in runs[0]["test"][KINDS[0]]]
    show([{"": label, **{name: mean(own, name) for name in names}} for label, own in rows.items()])
    if given.runs > 1:
        print(f"Standard deviation of the test MRR: {np.std([row['test MRR'] for row in by_seed], ddof=1):.5f}")


def mean(figures, name):
    values = [own[name] for own in figures if own[name] is not None]
    return np.mean(values) if values else None


if __name__ == "__main__":
    main()
