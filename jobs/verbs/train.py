from collections.abc import Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import FeatureReader, Selection, column_names
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.catalog import Catalog
from citehop.jobs.holdouts import ensure_holdouts
from citehop.jobs.opening import StoreLike, writing_job
from citehop.jobs.verbs.materialize import materialize_views, select_features
from citehop.models.metrics import classification_metrics
from citehop.models.stacker import train_stacker
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Model, check_name
from citehop.schemas.progress import log
from citehop.schemas.training import TrainConfig


def train(
    features: str = "default",
    *,
    pairs: str | Sequence[str] = (),
    hide: str | Sequence[str] = (),
    name: str | None = None,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Train a stacker on a feature set, out of fold, and return its metrics. The model is named after the set.

    It learns from the labelled pair sets `pairs`, or else from a holdout of the graph that keeps clear of
    the labelled pair sets `hide`. `settings` are those of `TrainConfig`.
    """
    name, given_settings = name or features, {key: value for key, value in settings.items() if value is not None}
    sources, hidden = ([given] if isinstance(given, str) else list(dict.fromkeys(given)) for given in (pairs, hide))
    if sources and hidden:
        raise ConfigError("--hide applies to drawn holdouts, so it cannot go with --pairs.")
    with writing_job(store, threads) as opened:
        check_name("model", name, opened.manifest.models)
        catalog = Catalog(opened)
        config = TrainConfig.parse({**catalog.training.get(features, {}), **given_settings}, "train")
        selection = select_features(catalog, features)
        sources = sources or ensure_holdouts(opened, config, hidden)
        for source in sources:
            if not opened.manifest.pair_set(source).labelled:
                raise ConfigError(f"The pair set {source!r} has no labels to train on. Add it with a column `label`.")
            materialize_views(opened, catalog, selection, source, executor=executor, device=device)
        trained_on = {source: opened.manifest.table_fingerprint(source, selection) for source in sources}
        stamp = fingerprint(list(trained_on.items()), list(selection.items()), config)
        model = opened.manifest.models.get(name)
        if (
            model
            and model.fingerprint == stamp
            and all(map(opened.files.is_intact, [*model.boosters, *model.files.values()]))
        ):
            log.info("Model %s is up to date.", name)
        else:
            model = _fit(opened, features, selection, trained_on, config, stamp)
            with opened.editing() as draft:
                draft.models[name] = model
    return {"model": name, "features": len(column_names(selection)), "pairs": sources, **model.metrics}


def training_table(store: Store, selection: Selection, sources: Sequence[str]) -> tuple[pa.Table, np.ndarray]:
    """The rows of labelled pair sets (pairs, row, author, paper, label, weight), and their features by row."""
    tables, features = [], []
    for source in sources:
        rows, values = FeatureReader(store.files, store.manifest, source, selection).in_row_order()
        weight = rows["weight"] if "weight" in rows.column_names else np.ones(len(rows))
        own = {column: rows[column] for column in ("author", "paper", "label")}
        tables.append(
            pa.table({"pairs": pa.repeat(source, len(rows)), "row": np.arange(len(rows)), **own, "weight": weight})
        )
        features.append(values)
    for side in ("author", "paper"):
        if len({table[side].type for table in tables}) > 1:
            position = tables[0].column_names.index(side)
            tables = [table.set_column(position, side, table[side].cast(pa.string())) for table in tables]
    return pa.concat_tables(tables), features[0] if len(features) == 1 else np.concatenate(features)


def fold_groups(rows: pa.Table, *, by_author: bool) -> np.ndarray:
    """Rows that must share a fold: an author's, or at least the repeats of a pair."""
    author, paper = (
        rows[side].combine_chunks().dictionary_encode().indices.to_numpy().astype(np.int64)
        for side in ("author", "paper")
    )
    return author if by_author else author * (paper.max() + 1) + paper


def _fit(
    store: Store,
    features: str,
    selection: Selection,
    trained_on: dict[str, str],
    config: TrainConfig,
    stamp: str,
) -> Model:
    rows, values = training_table(store, selection, list(trained_on))
    labels, weights = rows["label"].to_numpy(), rows["weight"].to_numpy()
    log.info(
        "Training %d folds of %s trees on %s rows × %d features.",
        config.folds,
        f"{config.trees:,}",
        f"{len(rows):,}",
        values.shape[1],
    )
    groups = fold_groups(rows, by_author=config.group_by_author)
    stacker = train_stacker(
        values, labels, groups, column_names(selection), config, None if (weights == 1).all() else weights
    )
    metrics = classification_metrics(labels, stacker.scores)
    out_of_fold = rows.append_column("fold", pa.array(stacker.folds)).append_column("score", pa.array(stacker.scores))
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
        files={"oof": store.files.write_table(f"models/{stamp}/oof", out_of_fold)},
        config=config.model_dump(),
        decision={"threshold": metrics["threshold"]},
        metrics={"rows": len(rows), **metrics},
    )
