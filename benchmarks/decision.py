"""How much F1 the default decision loses to the best cut, on an outer holdout at several shares of positives.

Beside it: label-shift EM on the out-of-fold scores alone, and the threshold that was best in training.
"""

import tempfile

import numpy as np
import pyarrow as pa
from measure import arguments, show

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.pairs.calibrating import Calibrator
from citehop.jobs.pairs.drifting import graph_misfit, sample_pairs
from citehop.models.calibration import Calibration, histogram
from citehop.models.decision import best_cut
from citehop.models.metrics import classification_metrics, decision_metrics
from citehop.models.non_edges import Chances, draw_non_edges

SHARES = (0.05, 0.1, 0.2, 0.35, 0.5, 0.7)
NEGATIVES_PER_POSITIVE = 19


def add_outer_holdout(store: Store, seed: int) -> int:
    """A tenth of the reads, then random non-edges, then as many hard non-edges as reads. Returns that number."""
    graph, rng = store.graph(uses=()), np.random.default_rng(seed)
    size = graph.reads.nnz // 10
    edges = rng.choice(np.column_stack(graph.reads.tocoo().coords), size, replace=False).T
    even = Chances(*(np.r_[0, np.full(nodes - 1, 1 / (nodes - 1))] for nodes in graph.reads.shape))
    random = draw_non_edges(graph, NEGATIVES_PER_POSITIVE * size, 0, even, graph.reads, rng)
    author, paper = np.hstack([edges, random, draw_non_edges(graph, size, 1, even, graph.reads, rng)])
    ids = {"author": store.ids["author"].decode(author), "paper": store.ids["paper"].decode(paper)}
    jobs.add_pairs("outer", pa.table({**ids, "label": np.arange(len(author)) < size}), store=store)
    return size


def measure(store: Store, features: str, seed: int, threads: int) -> None:
    size = add_outer_holdout(store, seed)
    jobs.train(features, hide="outer", store=store, threads=threads)
    scores = jobs.score(features, pairs="outer", store=store, threads=threads).table["score"].to_numpy()
    model = store.manifest.models[features]
    oof = store.files.read_table(model.files["oof"]).to_pandas()
    plain = Calibration.fit(*(histogram(oof.score[oof.label == label].to_numpy()) for label in (1, 0)))
    row, catalog = np.arange(len(scores)), Catalog(store)
    cases = {f"{share:.0%}": row < round(size / share) for share in SHARES}
    cases["50%, hard negatives"] = (row < size) | (row >= len(scores) - size)
    rows = []
    for name, chosen in cases.items():
        labels, candidates, counts = row[chosen] < size, scores[chosen], histogram(scores[chosen])
        sample = sample_pairs(store, "outer", chosen)
        sample = sample.append_column("score", [scores[sample["row"].to_numpy()]])
        cut = Calibrator(store, catalog, model, "outer", "cpu").cut(counts, sample, 0)
        best = classification_metrics(labels, candidates)["f1"]
        thresholds = {
            "default": cut.threshold,
            "EM alone": best_cut(plain, counts).threshold,
            "training threshold": model.metrics["threshold"],
        }
        lost = {rule: best - decision_metrics(labels, candidates >= at)["f1"] for rule, at in thresholds.items()}
        misfits = {
            "score misfit": cut.misfit,
            "graph misfit": graph_misfit(store, catalog, model, "outer", sample, cut.share),
        }
        figures = {"estimated": cut.share, "best F1": best, **lost, **misfits}
        rows.append({"positives": name, **{figure: round(value, 4) for figure, value in figures.items()}})
    show(rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "anything that `citehop ingest` reads")
    parser.add_argument("--features", default="default")
    parser.add_argument("--seed", type=int, default=11, help="of the outer holdout")
    parser.add_argument("--store", help="a folder to keep the work in")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        opened = Store(given.store or folder)
        jobs.ingest(given.data, store=opened, threads=given.threads)
        measure(opened.pinned(), given.features, given.seed, given.threads)
