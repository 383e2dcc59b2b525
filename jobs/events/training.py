"""From trials to a stored model."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import column_names
from citehop.jobs.events.features import Features, blocks
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.events.trials import Trial
from citehop.jobs.features.computing import OnDemand
from citehop.jobs.training.trained import load_boosters
from citehop.models.boosters import Boosters
from citehop.models.fusion import Fusion
from citehop.models.ranker import Groups, train_ranker
from citehop.models.setnet import train_networks
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.manifest import Model
from citehop.schemas.progress import conclude, progress, stage

KIND = "ranker"
_VERSION = 1  # of how training lists are made

Fit = tuple[Fusion, dict[str, Any]]
"""A model and its metrics."""


def labelled_lists(trial: Trial, compute: OnDemand, most: int, width: int) -> tuple[list[Groups], float]:
    """About `most` of the lists that hold their true item, cut to `width`; and the share of all lists that do.

    Features are computed before the cut, so that those within the list mean what they will at prediction.
    """

    def gather(start: int) -> tuple[list[Groups], int, int]:
        events, queries = trial.piece(start)
        rng, true = np.random.default_rng([trial.seed, start, 1]), trial.event_log.events.paper[events]
        holding = np.flatnonzero((queries.lists == true[:, None]).any(1))
        chosen, groups = holding[rng.random(len(holding)) < most / len(trial.events)], []
        for _, block, _ in blocks(queries.take(chosen)):
            labels, starts = block.paper == true[chosen][block.query], block.list_starts
            sizes = np.diff(starts)
            order = np.lexsort((rng.random(len(block)) - labels, np.arange(len(sizes)).repeat(sizes)))
            kept = np.sort(order[np.arange(len(block)) - starts[:-1].repeat(sizes) < width])
            groups.append(Groups(compute(block).take(kept, 1).T, labels[kept], np.minimum(sizes, width)))
        return groups, len(holding), len(events)

    # Neighbouring queries are much alike, so a sample is spread thinly, but over no more pieces than it needs.
    starts = trial.starts()
    starts = starts[:: max(len(starts) // 64, 1) if 20 * most < len(trial.events) else 1]
    most = most * len(trial.starts()) // len(starts)
    groups, holding, asked = zip(
        *progress(map_in_threads(gather, starts), "features", len(starts), "batches"), strict=True
    )
    return [group for some in groups for group in some], sum(holding) / sum(asked)


def joined(groups: Sequence[Groups]) -> Groups:
    if not groups:
        raise InputError(
            "No candidate list of a fold holds its true destination, so there is nothing to learn from. "
            "Bring more events; or, if each query's list is its true item and random others, say --lists random."
        )
    features = np.concatenate([group.features.T for group in groups], 1).T
    return Groups(features, *(np.concatenate(column) for column in list(zip(*groups, strict=True))[1:]))


def fit(training: Groups, validation: Groups | None, features: Features, config: RankConfig) -> Fit:
    """Validation chooses the number of trees and, if asked, their weight."""
    names, trees, networks = column_names(features.selection), None, None
    conclude(f"{len(training.sizes):,} lists, {len(training.labels):,} rows × {len(names)} features")
    figures: dict[str, Any] = {"lists": len(training.sizes), "rows": len(training.labels)}
    if config.ranker != "network":
        ranker = train_ranker(training, names, config, validation)
        trees, figures["trees"] = Boosters([ranker.booster]), ranker.trees
    if config.ranker != "tree":
        networks = train_networks(training, config)
    model = Fusion(trees, networks, 1.0 if config.tree_weight == "fitted" else config.tree_weight)
    if config.ranker == "fusion":
        if config.tree_weight == "fitted" and validation is not None:
            model = replace(model, tree_weight=model.best_tree_weight(validation))
        figures["tree_weight"] = model.tree_weight
    return model, figures


@stage("Training")
def stored_model(
    name: str, feature_set: str, features: Features, config: RankConfig, lists: Any, train: Callable[[], Fit]
) -> tuple[Fusion, Model]:
    """The model `name`, trained now unless the store holds it. `lists` stands for all that its lists depend on."""
    store, selection = features.store, features.selection
    with store.editing() as draft:
        features.catalog.publish(draft, selection)
    manifest, files = store.manifest, store.files
    definitions = {view: manifest.definition(view) for view in selection}
    inputs = manifest.graph_inputs()
    stamp = fingerprint(_VERSION, inputs, definitions, list(selection.items()), config, lists)
    record = manifest.models.get(name)
    if record and (record.fingerprint, record.graph) == (stamp, inputs) and files.are_intact(record.stored_files):
        conclude(f"the model {name} is up to date")
        return _load(store, record), record
    model, metrics = train()
    texts, weights = model.trees.texts if model.trees else (), model.networks or {}
    record = Model(
        kind=KIND,
        fingerprint=stamp,
        feature_set=feature_set,
        columns={view: list(columns) for view, columns in selection.items()},
        definitions=definitions,
        trained_on={},
        graph=inputs,
        boosters=[files.write_bytes(f"models/{stamp}/trees", ".txt", text.encode()) for text in texts],
        files={part: files.write_array(f"models/{stamp}/{part}", array) for part, array in weights.items()},
        config=config.model_dump(),
        decision={"tree_weight": model.tree_weight},
        metrics=metrics,
    )
    with store.editing() as draft:
        draft.models[name] = record
    return model, record


def _load(store: Store, record: Model) -> Fusion:
    networks = {part: store.files.read_array(file) for part, file in record.files.items()}
    trees = load_boosters(store, record) if record.boosters else None
    return Fusion(trees, networks or None, record.decision["tree_weight"])
