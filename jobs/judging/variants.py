"""What an ablation trains: which columns each variant has, and on how short a schedule.

## Ablation

Unless `--full` is given, every variant trains at most {_QUICK_TREES} trees, at a learning rate raised to match, up to
{_MAX_QUICK_RATE}, with bins found on {_QUICK_BINNED_ROWS} rows. A stacker's variants have at most 3 folds, a
recommender's at most 2,000 lists, and a ranker's at most 10,000. Any setting that you give overrides these. Stored
features are used again, and an unchanged rerun reads its result from `runs`.

`--repeats` changes the seed of the folds and the trees, and adds the spread, such as `f1_sd`. To draw other holdouts
too, use `train --repeats`.
"""

from collections.abc import Mapping
from typing import Any

from citehop.featurestore.features import Selection
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.judging.judge import Variants
from citehop.schemas.errors import ConfigError
from citehop.schemas.training import TreeConfig

_QUICK_TREES, _MAX_QUICK_RATE, _QUICK_BINNED_ROWS = 200, 0.12, 20_000

Column = tuple[str, str]  # view, name


def short_schedule(config: TreeConfig, limits: Mapping[str, int]) -> dict[str, Any]:
    """Settings for fewer and larger steps: the order of the variants holds, at a small part of the cost."""
    trees = min(config.trees, _QUICK_TREES)
    rate = max(min(config.learning_rate * config.trees / trees, _MAX_QUICK_RATE), config.learning_rate)
    # Each variant finds its own bins, which from LightGBM's 200,000 rows would take a third of the time.
    lightgbm = {"bin_construct_sample_cnt": _QUICK_BINNED_ROWS, **config.lightgbm}
    limited = {name: min(getattr(config, name) or most, most) for name, most in limits.items()}
    return {"trees": trees, "learning_rate": rate, "lightgbm": lightgbm, **limited}


def plan_variants(catalog: Catalog, whole: Selection, drops: list[str], adds: list[str]) -> tuple[Selection, Variants]:
    """All the columns that any variant needs, and each variant's among them."""
    variants = _variants(catalog, _flat(whole), drops, adds)
    needed: dict[str, list[str]] = {}
    for view, name in dict.fromkeys(column for variant in variants.values() for column in variant):
        needed.setdefault(view, []).append(name)
    position = {column: number for number, column in enumerate(_flat(needed))}
    return needed, {name: [position[column] for column in variant] for name, variant in variants.items()}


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
