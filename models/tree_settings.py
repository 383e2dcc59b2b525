"""Users' settings of a tree model: merged over its defaults, and checked before any work is done.

LightGBM itself ignores a misspelt name, and prefers a parameter's main name to its alias, both in silence.
"""

import difflib
import math
import os
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from citehop.models import processes
from citehop.models.boosting import lightgbm_parameters, naming_refusals
from citehop.models.processes import uses_library
from citehop.schemas.config import given_settings
from citehop.schemas.errors import ConfigError, MissingExtraError
from citehop.schemas.training import StackerConfig, TreeConfig

Kind = TypeVar("Kind", bound=TreeConfig)
Settings = Mapping[str, Any]

_STDERR = 2
_MUTING = threading.Lock()  # two threads at once could leave it muted

# LightGBM's parameters that are settings of citehop's own. Training reads those, so the value is moved there.
_OWN_SETTINGS = {
    "num_iterations": "trees",
    "learning_rate": "learning_rate",
    "num_leaves": "leaves",
    "lambda_l2": "l2",
    "min_data_in_leaf": "min_leaf_rows",
}
# Why a parameter is refused, and how the names of those that it holds for start.
_REFUSED = {
    "that is set with --threads": ("num_threads",),
    "citehop decides when training stops. Set --trees": ("early_stopping",),
    "a model gives one score to a pair": ("num_class",),
    "it has no effect on training": ("pred", "start_iteration_predict", "num_iteration_predict"),
    "citehop gives LightGBM its rows, and stores its models": (
        *("task", "config", "valid", "header", "parser_config_file", "save_binary", "snapshot_freq"),
        *("label_column", "weight_column", "group_column", "ignore_column"),
        *("input_model", "output_", "convert_model"),
    ),
    "trees are trained on one machine": ("machine", "num_machines", "local_listen_port", "tree_learner"),
}
_PROBABILITY_OBJECTIVES = ("binary", "cross_entropy", "xentropy")
_SAMPLING_ROWS = {"bagging_fraction", "pos_bagging_fraction", "neg_bagging_fraction"}
# These refer to the model's own columns, so only the real training can check them.
_BY_COLUMN = (
    *("monotone_constraints", "interaction_constraints", "feature_contri", "categorical_feature"),
    *("max_bin_by_feature", "cegb_penalty_feature_lazy", "cegb_penalty_feature_coupled"),
    *("forcedsplits_filename", "forcedbins_filename"),
)


def tree_config(kind: type[Kind], where: str, *layers: Settings, defaults: Settings | None = None) -> Kind:
    """The user's `layers` of settings over the `defaults`, the last on top. `lightgbm` is merged name by name.

    `defaults` are citehop's own or a stored model's. They are trusted, which spares loading LightGBM.
    """
    require_libomp()
    merged = dict(defaults or {})
    for layer in layers:
        merged = _merge(merged, _by_main_names(kind, given_settings(layer), where))
    config = kind.parse(merged, where)
    if any(layer.get("lightgbm") for layer in layers):
        _try_training(config)
    return config


def require_libomp() -> None:
    """On macOS, pip installs LightGBM without the OpenMP library that it needs."""
    if processes.IS_MACOS:
        _load_lightgbm()


@uses_library("lightgbm")
def _load_lightgbm() -> None:
    try:
        import lightgbm  # noqa: F401
    except OSError as error:
        remedy = "It needs the library libomp: run `brew install libomp`." if "libomp" in str(error) else str(error)
        raise MissingExtraError(f"LightGBM, which trains the models, cannot be loaded. {remedy}") from None


def _merge(under: Settings, over: Settings) -> dict[str, Any]:
    merged = {**under, **over}
    if "lightgbm" in merged:
        parameters = {
            name: value for name, value in under.get("lightgbm", {}).items() if _OWN_SETTINGS.get(name) not in over
        }
        merged["lightgbm"] = given_settings(parameters | over.get("lightgbm", {}))  # None takes a default away
    return merged


def _by_main_names(kind: type[TreeConfig], settings: dict[str, Any], where: str) -> dict[str, Any]:
    """One layer of settings, with each of LightGBM's parameters under its main name, or under citehop's."""
    given = kind.parse({"lightgbm": settings.get("lightgbm")}, where).lightgbm
    if not given:
        return settings
    main_names, parameters = _main_names(), dict[str, Any]()
    for name, value in given.items():
        if name not in main_names:
            close = difflib.get_close_matches(name.lower(), main_names, 3)
            hint = f"Did you mean {', '.join(close)}?" if close else "LightGBM's manual lists them under Parameters."
            raise ConfigError(f"{where}: LightGBM has no parameter {name!r}. {hint}")
        main = main_names[name]
        value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
        if value is not None and (problem := _problem(kind, main, value)):
            raise ConfigError(f"{where}: LightGBM's {name} cannot be {value!r}: {problem}.")
        place, key = (settings, _OWN_SETTINGS[main]) if main in _OWN_SETTINGS else (parameters, main)
        if place.setdefault(key, value) != value:
            raise ConfigError(f"{where}: {key} is given twice, as {place[key]!r} and as {name}={value!r}. Keep one.")
    if given_settings(parameters).keys() & _SAMPLING_ROWS:
        parameters.setdefault("bagging_freq", 1)  # without which LightGBM samples nothing
    return {**given_settings(settings), "lightgbm": parameters}


def _problem(kind: type[TreeConfig], name: str, value: Any) -> str | None:
    for reason, starts in _REFUSED.items():
        if name.startswith(starts):
            return reason
    if name == "data":
        return "citehop gives LightGBM its rows"
    if not _is_plain(value):
        return "give a finite number, true or false, one word, or a list of those"
    if name == "objective" and issubclass(kind, StackerConfig) and value not in _PROBABILITY_OBJECTIVES:
        return "scores must be probabilities, so use binary or cross_entropy"
    if name == "verbosity" and not (isinstance(value, int) and value < 0):
        return "its messages would mix with the results"
    if name == "metric" and str(value).lower() in ("none", "null", "na", "custom"):
        return "a ranker needs one to stop by"
    return None


def _is_plain(value: Any) -> bool:
    if isinstance(value, list | tuple):
        return all(map(_is_plain, value))
    if isinstance(value, str):
        return len(value.split()) == 1  # LightGBM would read a second word as another parameter
    return isinstance(value, int) or (isinstance(value, float) and math.isfinite(value))


@uses_library("lightgbm")
def _main_names() -> dict[str, str]:
    """Each name that LightGBM knows → that parameter's main name. Its library has no public list."""
    from lightgbm.basic import _ConfigAliases

    return {name: main for main, names in _ConfigAliases._get_all_param_aliases().items() for name in names}


@uses_library("lightgbm")
def _try_training(config: TreeConfig) -> None:
    """Grow one tree on made-up rows, so that LightGBM judges the values now, and not after the features are made."""
    import lightgbm

    parameters = lightgbm_parameters(config, objective="binary", num_threads=1)
    for name in _BY_COLUMN:
        parameters.pop(name, None)
    features = np.random.default_rng(0).random((1000, 4))
    with naming_refusals(), _without_stderr():
        lightgbm.train(parameters, lightgbm.Dataset(features, features[:, 0] < 0.5, group=[10] * 100), 1)


@contextmanager
def _without_stderr() -> Iterator[None]:
    """LightGBM's C++ prints each error before it raises it, past any logger. This holds for all threads: be brief."""
    with _MUTING, Path(os.devnull).open("wb") as nowhere:
        saved = os.dup(_STDERR)
        os.dup2(nowhere.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(saved, _STDERR)
            os.close(saved)
