"""The default decision of a stored model: what its scores mean on the snapshot that is being scored."""

import numpy as np
from numpy import ndarray

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner, features_by_view
from citehop.jobs.training.trained import load_boosters
from citehop.models.calibration import Calibration
from citehop.models.decision import Cut, best_cut
from citehop.schemas.errors import MissingExtraError, StaleError
from citehop.schemas.graph import RELATIONS, Block, Graph, row_degrees
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import log

# The engine's work goes by authors, so the sample takes few of them and many papers for each.
_SAMPLE_AUTHORS, _SAMPLE_PAIRS, _BLOCK_AUTHORS = 1024, 131_072, 128


def default_cut(
    store: Store, catalog: Catalog, model: Model, snapshot: Snapshot, candidates: ndarray, known: int, device: str
) -> Cut:
    """The cut of highest expected F1, for the histogram of the unknown pairs' scores.

    A model learns on a graph that lacks its holdout, and scores on one that has it, where every non-edge has a
    little more evidence. EM would take that for more positives, so random non-edges are scored on `snapshot`.
    """
    rows = store.files.read_table(model.files["oof"])
    labels, scores = rows["label"].to_numpy() == 1, rows["score"].to_numpy()
    unknown = ~rows["known"].to_numpy() if "known" in rows.column_names else np.ones(len(rows), bool)
    positives = scores[labels & unknown] if (labels & unknown).any() else scores[labels]
    negatives = [scores[~labels]]
    # Only citehop's own holdouts are known to have random negatives.
    if model.decision.get("drawn") and len(sampled := _non_edge_scores(store, catalog, model, snapshot, device)):
        negatives = [sampled, *negatives] if model.config["hard_negatives"] else [sampled]
    cuts = (best_cut(Calibration.fit(positives, some), candidates, known) for some in negatives)
    return min(cuts, key=lambda cut: cut.misfit)


def _non_edge_scores(store: Store, catalog: Catalog, model: Model, snapshot: Snapshot, device: str) -> ndarray:
    runner = ViewRunner(store, snapshot, device)

    def fit() -> dict[str, ndarray]:
        size = min(3 * model.metrics["rows"], _SAMPLE_PAIRS)
        blocks = _sample_non_edges(runner.graph(), size, model.config["seed"])
        features = features_by_view(runner, catalog, model.columns, blocks)
        return {"scores": np.concatenate([np.zeros(0), *map_in_threads(load_boosters(store, model).predict, features)])}

    uses = {use for view in catalog.with_dependencies(model.columns) for use in catalog.record(view).uses}
    try:
        context = runner.context(tuple(sorted({*RELATIONS, *uses})))
        return context.fitted("non_edge_scores", model.fingerprint, fit)["scores"]
    except (StaleError, MissingExtraError) as error:
        log.info("The decision rests on the training pairs alone. %s", error)
        return np.zeros(0)


def _sample_non_edges(graph: Graph, size: int, seed: int) -> list[Block]:
    """Random papers for authors who are evenly spaced in the order of their degrees."""
    count = min(_SAMPLE_AUTHORS, graph.n_authors - 1)
    by_degree = np.argsort(row_degrees(graph.reads)[1:], kind="stable") + 1
    authors = np.sort(by_degree[((np.arange(count) + 0.5) * len(by_degree) / count).astype(int)])
    rng, blocks = np.random.default_rng([seed, 1]), []
    for start in range(0, count, _BLOCK_AUTHORS):
        some = authors[start : start + _BLOCK_AUTHORS].repeat(-(-size // count))
        keys = np.unique(some * graph.n_papers + rng.integers(1, graph.n_papers, len(some)))
        author, paper = (side.astype(np.int32) for side in np.divmod(keys, graph.n_papers))
        unread = ~graph.has_read(author, paper)
        if unread.any():
            blocks.append(Block(author[unread], paper[unread]))
    return blocks
