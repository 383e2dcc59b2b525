"""From trials to a stored model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.jobs.events.features import EventFeatures, blocks
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.trials import Trial
from citehop.jobs.features.computing import OnDemand
from citehop.jobs.training.lifecycle import Learned, Plan, ensure_model
from citehop.jobs.training.trained import load_fusion
from citehop.models.boosters import Boosters
from citehop.models.categories import categorical_columns
from citehop.models.fusion import Fusion
from citehop.models.ranker import CandidateLists, train_ranker
from citehop.models.setnet import train_networks
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Model
from citehop.schemas.progress import conclude, progress

_VERSION = 2  # of how training lists are made

Fit = tuple[Fusion, dict[str, Any]]
"""A model and its metrics."""


def labelled_lists(trial: Trial, compute: OnDemand, most: int, width: int) -> tuple[list[CandidateLists], float]:
    """About `most` of the lists that hold their true item, cut to `width`; and the share of all lists that do.

    Features are computed before the cut, so that those within the list mean what they will at prediction.
    """

    def gather(start: int) -> tuple[list[CandidateLists], int, int]:
        events, queries = trial.piece(start)
        rng, true = np.random.default_rng([trial.seed, start, 1]), trial.event_log.events.paper[events]
        holding = np.flatnonzero((queries.lists == true[:, None]).any(1))
        chosen, groups = holding[rng.random(len(holding)) < most / len(trial.events)], []
        for _, block, _ in blocks(queries.take(chosen)):
            labels, starts = block.paper == true[chosen][block.query], block.list_starts
            sizes = np.diff(starts)
            order = np.lexsort((rng.random(len(block)) - labels, np.arange(len(sizes)).repeat(sizes)))
            kept = np.sort(order[np.arange(len(block)) - starts[:-1].repeat(sizes) < width])
            groups.append(CandidateLists(compute(block).take(kept, 1).T, labels[kept], np.minimum(sizes, width)))
        return groups, len(holding), len(events)

    # Neighbouring queries are much alike, so a sample is spread thinly, but over no more pieces than it needs.
    starts = trial.starts()
    starts = starts[:: max(len(starts) // 64, 1) if 20 * most < len(trial.events) else 1]
    most = most * len(trial.starts()) // len(starts)
    groups, holding, asked = zip(
        *progress(map_in_threads(gather, starts), "features", len(starts), "batches"), strict=True
    )
    return [group for some in groups for group in some], sum(holding) / sum(asked)


def joined(groups: Sequence[CandidateLists]) -> CandidateLists:
    if not groups:
        raise InputError(
            "No candidate list of a fold holds its true destination, so there is nothing to learn from. "
            "Bring more events; or, if each query's list is its true item and random others, say --lists random."
        )
    features = np.concatenate([group.features.T for group in groups], 1).T
    return CandidateLists(features, *(np.concatenate(column) for column in list(zip(*groups, strict=True))[1:]))


def fit(training: CandidateLists, validation: CandidateLists | None, names: Sequence[str], config: RankConfig) -> Fit:
    """Validation chooses the number of trees and, if asked, their weight."""
    trees, networks = None, None
    conclude(f"{len(training.sizes):,} lists, {len(training.labels):,} rows × {len(names)} features")
    figures: dict[str, Any] = {"lists": len(training.sizes), "rows": len(training.labels)}
    if config.ranker != "network":
        ranker = train_ranker(training, names, config, validation)
        trees, figures["trees"] = Boosters([ranker.booster]), ranker.trees
    if config.ranker != "tree":
        networks = train_networks(training, config, ignored=categorical_columns(names))  # a hash is no amount
    model = Fusion(trees, networks, 1.0 if config.tree_weight == "fitted" else config.tree_weight)
    if config.ranker == "fusion":
        if config.tree_weight == "fitted" and validation is not None:
            model = replace(model, tree_weight=model.best_tree_weight(validation))
        figures["tree_weight"] = model.tree_weight
    return model, figures


def plan_ranker(features: EventFeatures, feature_set: str, config: RankConfig, lists: Any) -> Plan[RankConfig]:
    """`lists` stands for all that the training lists depend on, besides the events."""
    rows = (_VERSION, features.store.manifest.graph_inputs(), lists)
    return Plan("ranker", features.catalog, feature_set, features.selection, config, rows)


def ensure_ranker(
    store: Store, name: str, plan: Plan[RankConfig], train: Callable[[], Fit], until: float
) -> tuple[Fusion, Model]:
    """The model `name`, trained now unless the store holds it. It learns from no event from the time `until` on."""

    def learn() -> Learned:
        model, metrics = train()
        decision = {"tree_weight": model.tree_weight, "until": until}
        return Learned(model.trees.texts if model.trees else (), metrics, parts=model.networks or {}, decision=decision)

    record = ensure_model(store, name, plan, learn)
    return load_fusion(store, record), record
