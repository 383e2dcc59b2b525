from collections.abc import Iterable, Sequence
from statistics import fmean, stdev
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.pairs.labelled import fold_groups, materialize_labelled, training_table
from citehop.jobs.pairs.lessons import lessons_on_strangers, standing_of
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.models.metrics import classification_metrics
from citehop.models.stacker import train_stacker
from citehop.schemas.config import distinct_names, fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Model, check_name
from citehop.schemas.progress import conclude, log, stage
from citehop.schemas.training import TrainConfig


def train(
    features: str = "default",
    *,
    pairs: str | Sequence[str] = (),
    hide: str | Sequence[str] = (),
    name: str | None = None,
    repeats: int = 1,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train a stacker on a feature set, out of fold, and return its metrics. The model is named after the set.

    It learns from the labelled pair sets `pairs`, or else from a holdout of the graph that keeps clear of
    the labelled pair sets `hide`. `settings` are those of `TrainConfig`. `repeats` does it all again with the
    following seeds, as the models NAME_seedN, and adds the metrics' mean and standard deviation.
    """
    name, given, hidden = name or features, distinct_names(pairs), distinct_names(hide)
    if given and hidden:
        raise ConfigError("--hide applies to drawn holdouts, so it cannot go with --pairs.")
    with writing_job(store, threads) as opened:
        catalog = Catalog(opened)
        configs = catalog.tree_config(TrainConfig, features, settings, "train").over_seeds(repeats)
        names = [name, *(f"{name}_seed{config.seed}" for config in configs[1:])]
        for own in names:
            check_name("model", own, opened.manifest.models)
            if own in opened.manifest.models and (kind := opened.manifest.models[own].kind) != "stacker":
                raise ConfigError(f"The name {own!r} is taken by a {kind}. Choose another with --name.")
        selection = select_features(catalog, features)
        models = []
        for own, config in zip(names, configs, strict=True):
            watch = Stopwatch()
            sources = given or ensure_holdouts(opened, config, hidden)
            watch.lap("holdouts")
            materialize_labelled(opened, catalog, selection, sources, executor=executor, device=device)
            watch.lap("features")
            models.append(_ensure_model(opened, catalog, own, features, selection, sources, config, device, watch))
    first = models[0]
    summary = {"model": name, "features": len(column_names(selection)), "pairs": [*first.trained_on], **first.metrics}
    if repeats > 1:
        summary["repeats"] = {"models": names}
        for metric in ("f1", "auc"):
            values = [model.metrics[metric] for model in models]
            summary["repeats"] |= {f"{metric}_mean": fmean(values), f"{metric}_sd": stdev(values)}
    return summary


@stage("Training")
def _ensure_model(
    store: Store,
    catalog: Catalog,
    name: str,
    features: str,
    selection: Selection,
    sources: Sequence[str],
    config: TrainConfig,
    device: str,
    watch: Stopwatch,
) -> Model:
    trained_on = {source: store.manifest.table_fingerprint(source, selection) for source in sources}
    stamp = fingerprint(list(trained_on.items()), list(selection.items()), config)
    model = store.manifest.models.get(name)
    if model and model.fingerprint == stamp and store.files.are_intact(model.stored_files):
        conclude(f"the model {name} is up to date")
        return model
    model = _fit(store, catalog, features, selection, trained_on, config, stamp, device)
    with store.editing() as draft:
        draft.models[name] = model
    watch.lap("fit")
    inputs = {"model": stamp, "pairs": trained_on, "views": model.definitions}
    settings = {"features": features, **model.config}
    record_run(store, "train", name, config=settings, inputs=inputs, metrics=model.metrics, timings=watch.laps)
    return model


def _remain_in_graph(store: Store, rows: pa.Table, sources: Iterable[str]) -> np.ndarray:
    """Whether each row is an edge of the snapshot that its features came from."""
    author, paper = (store.ids[side].encode(rows[side]) for side in ("author", "paper"))
    remain = np.zeros(len(rows), bool)
    for source in sources:
        own = pc.equal(rows["pairs"], source).to_numpy()
        remain[own] = store.graph(store.manifest.pairs[source].snapshot, ()).has_read(author[own], paper[own])
    return remain


def _fit(
    store: Store,
    catalog: Catalog,
    features: str,
    selection: Selection,
    trained_on: dict[str, str],
    config: TrainConfig,
    stamp: str,
    device: str,
) -> Model:
    rows, values = training_table(store, selection, list(trained_on))
    labels, standing = rows["label"].to_numpy(), standing_of(store, catalog, selection, rows)
    lessons = lessons_on_strangers(store, catalog, selection, rows, standing, config.seed, device)
    plan = f"{config.folds} folds of {config.trees:,} trees on {len(rows):,} rows × {values.shape[1]} features"
    log.debug("Training %s.", plan)
    conclude(plan)
    groups = fold_groups(store, rows, by_author=config.group_by_author)
    stacker = train_stacker(values, labels, groups, column_names(selection), config, standing.weights, lessons)
    judged = ~standing.is_stranger
    metrics = classification_metrics(labels[judged], stacker.scores[judged])
    out_of_fold = rows.append_column("fold", pa.array(stacker.folds)).append_column("score", pa.array(stacker.scores))
    if strangers := int(standing.is_stranger.sum()):
        out_of_fold = out_of_fold.append_column("stranger", pa.array(standing.is_stranger))
        metrics["strangers"] = strangers
        log.debug(
            "%s rows have an author or paper of which their snapshot knows nothing. That alone could tell their "
            "labels, so they are neither trained on nor counted in the metrics.",
            f"{strangers:,}",
        )
    if any(store.manifest.pairs[source].snapshot.by_row for source in trained_on):
        known = _remain_in_graph(store, rows, trained_on)
        out_of_fold = out_of_fold.append_column("known", pa.array(known))
        metrics["remain_in_graph"] = float(known[labels == 1].mean())
        log.warning(
            "%.1f%% of the held-out pairs remain in the graph, which inflates the metrics.",
            100 * metrics["remain_in_graph"],
        )
    return Model(
        fingerprint=stamp,
        feature_set=features,
        columns={view: list(columns) for view, columns in selection.items()},
        definitions={view: store.manifest.definition(view) for view in selection},
        trained_on=trained_on,
        boosters=[
            store.files.write_bytes(f"models/{stamp}/fold{fold}", ".txt", text.encode())
            for fold, text in enumerate(stacker.boosters)
        ],
        files={
            "oof": store.files.write_table(f"models/{stamp}/oof", out_of_fold),
            "degrees": store.files.write_array(f"models/{stamp}/degrees", standing.degrees),
        },
        config=config.model_dump(),
        decision={
            "threshold": metrics["threshold"],
            "drawn": all(store.manifest.pairs[source].drawn for source in trained_on),
            "timed": all("time" in store.manifest.pairs[source].key_columns for source in trained_on),
        },
        metrics={"rows": len(rows), **metrics},
    )
