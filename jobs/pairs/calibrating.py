"""The default decision of a stored model: what its scores mean for the pairs that are being scored."""

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.snapshots import Groups, Periods, load_groups
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner, features_by_view
from citehop.jobs.training.trained import load_boosters
from citehop.models.calibration import ScoredSample
from citehop.models.decision import Decision, best_fitting_cut
from citehop.models.non_edges import octaves, pair_kinds, sample_non_edges
from citehop.schemas.errors import MissingExtraError, StaleError
from citehop.schemas.graph import RELATIONS, Block, Graph
from citehop.schemas.manifest import Model
from citehop.schemas.progress import log

_SAMPLE_VERSION = "2"


def default_cut(
    store: Store,
    catalog: Catalog,
    model: Model,
    pairs: str,
    candidates: ndarray,
    sample: pa.Table,
    known: int,
    device: str,
) -> Decision:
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
        kinds = pair_kinds(graph, store.ids["author"].encode(rows["author"]), store.ids["paper"].encode(rows["paper"]))
    trained = ScoredSample(rows["score"].to_numpy(), kinds)
    is_telling = np.ones(len(rows), bool)
    # Early periods of the training set are like the candidates only if those have early periods too.
    flags = {"known", "stranger"} if isinstance(groups, Periods) else {"known", "stranger", "early"}
    for flag in flags & set(rows.column_names):
        is_telling &= ~rows[flag].to_numpy()
    positives, own_negatives = trained.preferring(labels, is_telling), trained.preferring(~labels, is_telling)
    negatives = [own_negatives]
    # Only citehop's own holdouts are known to have random negatives.
    if model.decision.get("drawn"):
        whole, seed = store.graph(uses=()), model.config["seed"]
        blocks = sample_non_edges(graph, whole, positives.kinds, model.metrics["rows"], seed)
        if (sampled := _scored(store, catalog, model, runner, blocks)) is not None:
            negatives = [sampled, own_negatives] if model.config["hard_negatives"] else [sampled]
    wanted = _candidate_kinds(store, groups, graph, sample)
    if "degrees" not in model.files:  # degrees in today's graph are too rough to match by
        wanted = wanted[:, :0]
    return best_fitting_cut(positives, negatives, wanted, candidates, known)


def _candidate_kinds(store: Store, groups: Groups, first_graph: Graph, sample: pa.Table) -> ndarray:
    """The kinds of the sample's rows, each in its own snapshot. Cross-fitted groups are alike, so one will do."""
    author, paper = store.ids["author"].encode(sample["author"]), store.ids["paper"].encode(sample["paper"])
    group = groups.of_rows(sample, store.ids)
    kinds = [pair_kinds(first_graph, author, paper)[:, group == 0]]
    if isinstance(groups, Periods):
        for number, snapshot in enumerate(groups.snapshots[1:], start=1):
            kinds.append(pair_kinds(store.graph(snapshot, ()), author, paper)[:, group == number])
    return np.hstack(kinds)


def _scored(
    store: Store, catalog: Catalog, model: Model, runner: ViewRunner, blocks: list[Block]
) -> ScoredSample | None:
    """The model's scores of these blocks on the snapshot, which the store keeps. None if they cannot be had."""
    if not blocks:
        return None

    def fit() -> dict[str, ndarray]:
        features = np.hstack(features_by_view(runner, catalog, model.columns, blocks))
        # Each positive has one fold's score, which spreads wider than their mean. So must each non-edge.
        return {"scores": load_boosters(store, model).predict_in_turn(features)}

    uses = {use for view in catalog.with_dependencies(model.columns) for use in catalog.record(view).uses}
    try:
        context = runner.context(tuple(sorted({*RELATIONS, *uses})), _SAMPLE_VERSION)
        scores = context.fitted("non_edge_scores", model.fingerprint, fit)["scores"]
    except (StaleError, MissingExtraError) as error:
        log.info("The decision rests on the training pairs alone. %s", error)
        return None
    return ScoredSample(scores, np.hstack([pair_kinds(runner.graph(), block.author, block.paper) for block in blocks]))
