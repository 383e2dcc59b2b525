"""From trials to a stored model.

## Rankers

- `tree` is LightGBM's LambdaRank. Validation chooses the number of trees.
- `network` is a set network in torch, which sees the mean and variance of the whole list. It learns from cross-entropy,
  and a hinge on the 16 hardest negatives. It is the mean of `--seeds` networks, and needs the extra `gnn`.
- `fusion` standardises both within each query, and mixes them by `--tree-weight`, which `fitted` chooses on validation.
  Without torch, the tree runs alone and says so.

Any graph view can join the feature set. It sees the graph as it was before its fold, or before the first query. The
view `social` is left out unless sources and destinations are one kind of node.

The first `--keep` ranked lists become the pair set `ranked`, with their features. There, `offers` counts the kept lists
only, and history is up to date at each key, whatever `--update-every` was. Any other pair set with times can have the
same views.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.featurestore import Store
from citehop.jobs.events.features import EventFeatures, blocks
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.trials import Trial
from citehop.jobs.features.computing import OnDemand
from citehop.jobs.runtime.executors import map_blocks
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

_VERSION = 3  # of how training lists are made
# The first places of a shortlist are all kept, and later ones ever more rarely. Where the very first is true, as it is
# for most events, the others teach little.
_PLACES_KEPT, _PLACES_KEPT_IF_FIRST = 12, 1.5
_PIECES_OF_A_THIN_SAMPLE = 64

Fit = tuple[Fusion, dict[str, Any]]
"""A model and its metrics."""


def labelled_lists(trial: Trial, compute: OnDemand, most: int, width: int | None) -> tuple[list[CandidateLists], float]:
    """About `most` of the lists that hold their true item, thinned out; and the share of all lists that do.

    Of a list, the true item and others at random are kept, `width` in all. With no width the lists must be
    shortlists, which are thinned by place. Features are computed first, so that those within the list mean what they
    will at prediction.
    """

    # Neighbouring queries are much alike, so a sample is spread thinly, but over no more pieces than it needs.
    every_piece = trial.starts()
    is_thin_sample = 20 * most < len(trial.events)
    pieces = every_piece[:: max(len(every_piece) // _PIECES_OF_A_THIN_SAMPLE, 1)] if is_thin_sample else every_piece
    chance = most * len(every_piece) // len(pieces) / len(trial.events)  # of each list in those pieces

    def gather(start: int) -> tuple[list[CandidateLists], int, int]:
        events, queries = trial.piece(start)
        rng, true = np.random.default_rng([trial.seed, start, 1]), trial.event_log.events.paper[events]
        holding = np.flatnonzero((queries.lists == true[:, None]).any(1))
        chosen = holding[rng.random(len(holding)) < chance]
        asked, groups = queries.take(chosen), []
        for rows, block, keys in blocks(asked):
            labels, starts = block.paper == true[chosen][block.query], block.list_starts
            if width is None:
                chances = _chances_by_place(asked.lists[rows], keys, labels)
                kept = np.flatnonzero(rng.random(len(block)) < chances)
            else:
                chances, kept = None, _kept_evenly(starts, labels, width, rng)
            features, sizes = compute(block).take(kept, 1).T, np.diff(np.searchsorted(kept, starts))
            groups.append(CandidateLists(features, labels[kept], sizes, None if chances is None else chances[kept]))
        return groups, len(holding), len(events)

    gathered = progress(map_blocks(gather, pieces), "features", len(pieces), "batches")
    groups, holding, asked = zip(*gathered, strict=True)
    return [group for some in groups for group in some], sum(holding) / sum(asked)


def _kept_evenly(starts: ndarray, labels: ndarray, width: int, rng: np.random.Generator) -> ndarray:
    """The rows of each list's true item and of random others, `width` at most."""
    sizes = np.diff(starts)
    true_first = np.lexsort((rng.random(len(labels)) - labels, np.arange(len(sizes)).repeat(sizes)))
    place = np.arange(len(labels)) - starts[:-1].repeat(sizes)
    return np.sort(true_first[place < width])


def _chances_by_place(shortlists: ndarray, keys: ndarray, labels: ndarray) -> ndarray:
    """For each key of a block, its chance of being kept. `keys` are those of the shortlists' candidates."""
    is_first_true = labels[keys[:, 0]]
    places_kept = np.where(is_first_true, _PLACES_KEPT_IF_FIRST, _PLACES_KEPT)
    by_place = np.minimum(places_kept[:, None] / np.arange(1, shortlists.shape[1] + 1), 1)
    chances = np.empty(len(labels), np.float32)
    chances[keys[shortlists > 0]] = by_place[shortlists > 0]
    chances[labels] = 1
    return chances


def joined(groups: Sequence[CandidateLists]) -> CandidateLists:
    if not groups:
        raise InputError(
            "No candidate list of a fold holds its true destination, so there is nothing to learn from. "
            "Bring more events; or, if each query's list is its true item and random others, say --lists random."
        )
    return CandidateLists.joined(groups)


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
