from collections.abc import Sequence
from typing import Unpack

import pyarrow as pa

from citehop.jobs.datasets.timed_holdouts import with_split_chosen
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.judging.kinds import judge_class
from citehop.jobs.judging.variants import plan_variants, short_schedule
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run, recorded_metrics
from citehop.jobs.training.settings import model_config
from citehop.jobs.verbs._settings import AblateSettings, Device, ExecutorName
from citehop.models.tree_settings import tree_config
from citehop.schemas.config import distinct_names, fingerprint, given_settings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.progress import conclude, counted, stage
from citehop.schemas.training import HoldoutConfig, TrainConfig


@public(TrainConfig)
def ablate(
    features: str = "default",
    *,
    drop: str | Sequence[str] = (),
    add: str | Sequence[str] = (),
    pairs: str | Sequence[str] = (),
    repeats: int = 1,
    full: bool = False,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
    executor: ExecutorName = "local",
    device: Device = "cpu",
    threads: int | None = None,
    **settings: Unpack[AblateSettings],
) -> Table:
    """Train variants of any model or feature set on the same features, and set them beside the whole of it.

    Each of `drop` and `add` is one variant: a view, a feature set or `view.column`, or several joined by commas.
    With neither, each view is dropped in turn. Each view alone and the baselines are always there.
    Unless `full`, all variants train on a short schedule. `repeats` averages over seeds. No model is stored.

    The settings are those of the model's kind. The defaults in `help` are a stacker's.

    Args:
        features: A model, whose columns, pairs and settings are used, or else a feature set.

    >>> variants = citehop.ablate("default", drop="counts", to="pandas")
    >>> list(variants.variant[:2])
    ['all', 'without counts']
    """
    check_kind(to)
    given = given_settings(settings)
    drops, adds, sources = map(distinct_names, (drop, add, pairs))
    with writing_job(store, threads) as opened:
        watch, manifest = Stopwatch(), opened.manifest
        model = manifest.model(features) if manifest.model_name(features) in manifest.models else None
        judge = judge_class(model.kind if model else "stacker")(opened, Catalog(opened), device, executor)
        if model:
            whole, config = judge.columns_to_ablate(model), judge.settings.parse(model.config, "ablate")
            # A stacker's own rows serve, unless a setting asks for other ones.
            about_rows = HoldoutConfig.model_fields.keys() - {"seed"}
            if model.kind == "stacker" and about_rows.isdisjoint(given):
                sources = sources or list(model.trained_on)
        else:
            whole = select_features(judge.catalog, features)
            config = model_config(judge.catalog, judge.settings, features, {}, "ablate")
        schedule = config.model_dump() | ({} if full else short_schedule(config, judge.quick_limits))
        config = tree_config(judge.settings, "ablate", given, defaults=schedule)
        if isinstance(config, TrainConfig):
            config = with_split_chosen(opened, config, sources, ())
        configs = config.over_seeds(repeats)
        selection, variants = plan_variants(judge.catalog, whole, drops, adds)
        rows = judge.prepare_ablation(selection, config, sources)
        watch.lap("features")
        asked = {**config.model_dump(), "repeats": repeats, "drop": drops, "add": adds}
        inputs = {"pairs": rows, "variants": fingerprint(list(selection.items()), variants)}
        found = recorded_metrics(opened, "ablate", features, config=asked, inputs=inputs)
        if found is None:
            with stage("Ablation"):
                figures = judge.ablate(selection, variants, configs, list(rows))
                conclude(f"{counted(len(variants), 'variant')} of at most {config.trees:,} trees")
            widths = {name: len(columns) for name, columns in variants.items()}
            found = {"rows": [{"variant": name, "features": widths.get(name, 1), **figures[name]} for name in figures]}
            watch.lap("fit")
            record_run(opened, "ablate", features, config=asked, inputs=inputs, metrics=found, timings=watch.laps)
    return convert(pa.Table.from_pylist(found["rows"]), to)
