from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.holdouts import ensure_holdouts
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.pairs.baselines import BASELINES, classic_baselines
from citehop.jobs.pairs.labelled import author_groups, fold_groups, materialize_labelled, training_table
from citehop.jobs.pairs.lessons import lessons_on_strangers, standing_of
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.jobs.training.settings import model_config
from citehop.jobs.training.trained import stacker
from citehop.models.metrics import side_by_side
from citehop.models.stacker import train_stacker
from citehop.models.tree_settings import tree_config
from citehop.schemas.config import distinct_names, fingerprint, given_settings
from citehop.schemas.errors import ConfigError
from citehop.schemas.progress import conclude, counted, log, progress, stage
from citehop.schemas.training import HoldoutConfig, TrainConfig

_QUICK_TREES, _QUICK_FOLDS, _MAX_QUICK_RATE, _QUICK_BINNED_ROWS = 200, 3, 0.12, 20_000

Column = tuple[str, str]  # view, name


def ablate(
    features: str = "default",
    *,
    drop: str | Sequence[str] = (),
    add: str | Sequence[str] = (),
    pairs: str | Sequence[str] = (),
    repeats: int = 1,
    full: bool = False,
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: str = "cpu",
    threads: int | None = None,
    **settings: Any,
) -> pa.Table:
    """Train variants of a model or feature set on the same stored features, and set them beside the whole of it.

    Each of `drop` and `add` is one variant: a view, a feature set or `view.column`, or several joined by commas.
    With neither, each view is dropped in turn. Each view alone and the baselines are always there.
    Unless `full`, all variants train on a short schedule. `repeats` averages over seeds. No model is stored.
    """
    given = given_settings(settings)
    drops, adds, sources = map(distinct_names, (drop, add, pairs))
    with writing_job(store, threads) as opened:
        watch, catalog = Stopwatch(), Catalog(opened)
        if features in opened.manifest.models:
            model = stacker(opened.manifest, features)
            selection, config = model.columns, TrainConfig.parse(model.config, "ablate")
            # Its own rows serve, unless a setting asks for other ones.
            if not given.keys() & HoldoutConfig.model_fields.keys() - {"seed"}:
                sources = sources or list(model.trained_on)
        else:
            selection = select_features(catalog, features)
            config = model_config(catalog, TrainConfig, features, {}, "ablate")
        schedule = config if full else _shortened(config)
        config = tree_config(TrainConfig, "ablate", given, defaults=schedule.model_dump())
        configs, variants = config.over_seeds(repeats), _variants(catalog, _flat(selection), drops, adds)
        columns = list(dict.fromkeys(column for variant in variants.values() for column in variant))
        views = list(dict.fromkeys([*(view for view, _ in columns), BASELINES]))
        sources = sources or ensure_holdouts(opened, config)
        materialize_labelled(opened, catalog, views, sources, executor=executor, device=device)
        watch.lap("features")
        asked = {**config.model_dump(), "repeats": repeats, "drop": drops, "add": adds}
        inputs = {
            "pairs": {source: opened.manifest.table_fingerprint(source, views) for source in sources},
            "variants": fingerprint(variants),
        }
        found = recorded_metrics(opened, "ablate", features, config=asked, inputs=inputs)
        if found is None:
            found = {"rows": _measure(opened, catalog, sources, columns, variants, configs, device)}
            watch.lap("fit")
            record_run(opened, "ablate", features, config=asked, inputs=inputs, metrics=found, timings=watch.laps)
    return pa.Table.from_pylist(found["rows"])


def _shortened(config: TrainConfig) -> TrainConfig:
    """Fewer and larger steps: the order of the variants holds, at a small part of the cost."""
    trees = min(config.trees, _QUICK_TREES)
    rate = max(min(config.learning_rate * config.trees / trees, _MAX_QUICK_RATE), config.learning_rate)
    # Each variant finds its own bins, which from LightGBM's 200,000 rows would take a third of the time.
    lightgbm = {"bin_construct_sample_cnt": _QUICK_BINNED_ROWS, **config.lightgbm}
    folds = min(config.folds, _QUICK_FOLDS)
    return config.model_copy(update={"trees": trees, "learning_rate": rate, "folds": folds, "lightgbm": lightgbm})


def _flat(selection: Selection) -> list[Column]:
    return [(view, name) for view, names in selection.items() for name in names]


def _variants(catalog: Catalog, whole: list[Column], drops: list[str], adds: list[str]) -> dict[str, list[Column]]:
    def named(entry: str) -> list[Column]:
        names = [entry] if entry in catalog.view_names or entry in catalog.sets else entry.split(",")
        return list(dict.fromkeys(column for name in names for column in _flat(catalog.select(name.strip()))))

    views = list(dict.fromkeys(view for view, _ in whole))
    variants = {"all": whole}
    for entry in drops or ([] if adds or len(views) == 1 else views):
        gone = set(named(entry))
        kept = variants[f"without {entry}"] = [column for column in whole if column not in gone]
        if len(kept) == len(whole):
            raise ConfigError(f"{entry!r} cannot be dropped: it is not among the views, {', '.join(views)}.")
        if not kept:
            raise ConfigError(f"Dropping {entry!r} would leave no feature.")
    for entry in adds:
        more = variants[f"with {entry}"] = list(dict.fromkeys([*whole, *named(entry)]))
        if len(more) == len(whole):
            raise ConfigError(f"{entry!r} cannot be added: all its columns are there already.")
    if len(views) > 1:
        variants |= {f"only {view}": [column for column in whole if column[0] == view] for view in views}
    return variants


@stage("Ablation")
def _measure(
    store: Store,
    catalog: Catalog,
    sources: list[str],
    columns: list[Column],
    variants: dict[str, list[Column]],
    configs: list[TrainConfig],
    device: str,
) -> list[dict[str, Any]]:
    selection: dict[str, list[str]] = {}
    for view, name in columns:
        selection.setdefault(view, []).append(name)
    position = {column: number for number, column in enumerate(_flat(selection))}
    rows, values = training_table(store, selection, sources)
    labels, standing = rows["label"].to_numpy(), standing_of(store, catalog, selection, rows)
    is_stranger, weights, _ = standing
    lessons = {
        config.seed: lessons_on_strangers(store, catalog, selection, rows, standing, config.seed, device)
        for config in configs
    }
    groups = fold_groups(store, rows, by_author=configs[0].group_by_author)

    @cache
    def out_of_fold(variant: tuple[Column, ...]) -> list[np.ndarray]:
        chosen = [position[column] for column in variant]
        names = [f"column{number}" for number in range(len(variant))]  # views that share no set may share names
        features, scores = values.take(chosen, axis=1), []
        for config in configs:
            if (own := lessons[config.seed]) is not None:
                own = replace(own, features=own.features.take(chosen, axis=1))
            scores.append(train_stacker(features, labels, groups, names, config, weights, own).scores)
        return scores

    entries = {}
    conclude(f"{counted(len(variants), 'variant')} of {configs[0].trees:,} trees")
    for name, variant in progress(variants.items(), "ablate", unit="variants"):
        log.debug("Training the variant %s, of %d features.", name, len(variant))
        entries[name] = out_of_fold(tuple(variant))
    entries |= {name: [scores] for name, scores in classic_baselines(store, catalog, sources).items()}
    judged = [[scores[~is_stranger] for scores in repeats] for repeats in entries.values()]
    found, _ = side_by_side(labels[~is_stranger], judged, author_groups(rows)[~is_stranger], configs[0].seed)
    return [
        {"variant": name, "features": len(variants[name]) if name in variants else 1, **figures}
        for name, figures in zip(entries, found, strict=True)
    ]
