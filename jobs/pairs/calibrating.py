"""The default decision of a stored model: what its scores mean for the pairs that are being scored."""

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.featurestore import Store
from citehop.featurestore.snapshots import load_groups
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner, features_by_view
from citehop.jobs.training.trained import load_boosters
from citehop.models.boosters import Boosters
from citehop.models.calibration import ScoredSample, calibrate_for
from citehop.models.decision import Cut, best_cut
from citehop.models.non_edges import Chances, end_chances, octaves
from citehop.models.strangers import linked_nodes
from citehop.schemas.errors import MissingExtraError, StaleError
from citehop.schemas.graph import RELATIONS, Block, Graph
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log

# The engine's work goes by authors, so the sample takes few of them and many papers for each.
_SAMPLE_AUTHORS, _BLOCK_AUTHORS = 1024, 128
_SAMPLE_VERSION = "2"
_FEWEST_PAIRS, _MOST_PAIRS = 32_768, 131_072


def default_cut(
    store: Store,
    catalog: Catalog,
    model: Model,
    pairs: str,
    candidates: ndarray,
    sample: pa.Table,
    known: int,
    device: str,
) -> Cut:
    """The cut of highest expected F1, for the histogram of the unknown pairs' scores and a `sample` of those pairs.

    A model learns on a graph that lacks its holdout, and scores on one that has it, where every non-edge has a
    little more evidence. EM would take that for more positives, so random non-edges are scored on the same snapshot.
    """
    groups = load_groups(store.files, store.manifest, store.ids, pairs)
    runner = ViewRunner(store, groups.snapshots[0], device)
    graph, rows = runner.graph(), store.files.read_table(model.files["oof"])
    labels = rows["label"].to_numpy() == 1
    if "degrees" in model.files:
        kinds = octaves(store.files.read_array(model.files["degrees"]))
    else:  # store format 1 did not keep them
        kinds = _kinds(graph, store.ids["author"].encode(rows["author"]), store.ids["paper"].encode(rows["paper"]))
    trained = ScoredSample(rows["score"].to_numpy(), kinds)
    is_telling = np.ones(len(rows), bool)
    for flag in {"known", "stranger"} & set(rows.column_names):
        is_telling &= ~rows[flag].to_numpy()
    positives, own_negatives = (
        trained.where(some & is_telling if (some & is_telling).any() else some) for some in (labels, ~labels)
    )
    negatives = [own_negatives]
    # Only citehop's own holdouts are known to have random negatives.
    if model.decision.get("drawn"):
        blocks = _sample_non_edges(graph, store.graph(uses=()), positives.kinds, model)
        if (sampled := _scored(store, catalog, model, runner, blocks)) is not None:
            negatives = [sampled, own_negatives] if model.config["hard_negatives"] else [sampled]
    author, paper = store.ids["author"].encode(sample["author"]), store.ids["paper"].encode(sample["paper"])
    wanted = _kinds(graph, author, paper)[:, groups.of(author, paper) == 0]
    if "degrees" not in model.files:  # degrees in today's graph are too rough to match by
        wanted = wanted[:, :0]
    cuts = (best_cut(calibrate_for(positives, some, wanted, candidates), candidates, known) for some in negatives)
    return min(cuts, key=lambda cut: cut.misfit)


def _kinds(graph: Graph, author: ndarray, paper: ndarray) -> ndarray:
    """The octaves of each pair's degrees. A pair's own read does not count, since no candidate has one."""
    own = graph.has_read(author, paper)
    return octaves(np.stack([row_degrees(graph.reads)[author] - own, column_degrees(graph.reads)[paper] - own]))


def _scored(
    store: Store, catalog: Catalog, model: Model, runner: ViewRunner, blocks: list[Block]
) -> ScoredSample | None:
    """The model's scores of these blocks on the snapshot, which the store keeps. None if they cannot be had."""
    if not blocks:
        return None

    def fit() -> dict[str, ndarray]:
        features = np.hstack(features_by_view(runner, catalog, model.columns, blocks))
        # Each positive has one fold's score, which spreads wider than their mean. So must each non-edge.
        folds, scores = load_boosters(store, model).texts, np.empty(features.shape[1])
        for number, fold in enumerate(folds):
            scores[number :: len(folds)] = Boosters([fold]).predict(features[:, number :: len(folds)].copy())
        return {"scores": scores}

    uses = {use for view in catalog.with_dependencies(model.columns) for use in catalog.record(view).uses}
    try:
        context = runner.context(tuple(sorted({*RELATIONS, *uses})), _SAMPLE_VERSION)
        scores = context.fitted("non_edge_scores", model.fingerprint, fit)["scores"]
    except (StaleError, MissingExtraError) as error:
        log.info("The decision rests on the training pairs alone. %s", error)
        return None
    return ScoredSample(scores, np.hstack([_kinds(runner.graph(), block.author, block.paper) for block in blocks]))


def _sample_non_edges(graph: Graph, whole: Graph, positive_kinds: ndarray, model: Model) -> list[Block]:
    """Non-edges like a holdout's: random papers, for authors who are evenly spaced in the order of their degrees."""
    linked, reads = linked_nodes(graph), row_degrees(graph.reads)
    chances = Chances(
        end_chances(linked.authors, reads, positive_kinds[0]),
        end_chances(linked.papers, column_degrees(graph.reads), positive_kinds[1]),
    )
    by_degree = np.argsort(reads, kind="stable")
    steps = (np.arange(_SAMPLE_AUTHORS) + 0.5) / _SAMPLE_AUTHORS
    authors = by_degree[chances.authors[by_degree].cumsum().searchsorted(steps)]
    size = np.clip(3 * model.metrics["rows"], _FEWEST_PAIRS, _MOST_PAIRS)
    author = authors.repeat(size // _SAMPLE_AUTHORS)
    paper = np.random.default_rng([model.config["seed"], 1]).choice(graph.n_papers, len(author), p=chances.papers)
    keys = np.unique((author * graph.n_papers + paper)[~whole.has_read(author, paper)])
    author, paper = np.array(np.divmod(keys, graph.n_papers), np.int32)
    sample = Block(author, paper)
    cuts = sample.starts[_BLOCK_AUTHORS:-1:_BLOCK_AUTHORS]
    return list(map(Block, np.split(author, cuts), np.split(paper, cuts))) if len(sample) else []
