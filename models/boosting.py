"""What every training with LightGBM shares."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from numpy import ndarray

from citehop.engine.threads import free_threads
from citehop.schemas.errors import ConfigError
from citehop.schemas.training import TreeConfig

_VALUES_FOR_ONE_THREAD = 1 << 18  # on a smaller table, threads would mostly wait for each other


def lightgbm_parameters(config: TreeConfig, **own: Any) -> dict[str, Any]:
    """The config in LightGBM's terms, with a model's `own` parameters. The user's have the last word."""
    return {
        "learning_rate": config.learning_rate,
        "num_leaves": config.leaves,
        "lambda_l2": config.l2,
        "min_data_in_leaf": config.min_leaf_rows,
        "max_bin": 127,
        "seed": config.seed,
        # Column-wise histograms give the same trees on any number of threads.
        "deterministic": True,
        "force_col_wise": not config.lightgbm.get("force_row_wise"),
        "verbosity": -1,
        **own,
        **config.lightgbm,
    }


def lightgbm_threads(features: ndarray) -> int:
    """The threads to train on this table with. They change the time, and not the trees."""
    return free_threads() if features.size > _VALUES_FOR_ONE_THREAD else 1


@contextmanager
def naming_refusals() -> Iterator[None]:
    """LightGBM's errors come from the user's parameters, so they are reported as such."""
    from lightgbm.basic import LightGBMError

    try:
        yield
    except LightGBMError as error:
        reason = re.sub(r" at \S+, line \d+.*", "", str(error), flags=re.DOTALL).strip(". \n")  # in its own source
        raise ConfigError(f"LightGBM refused to train: {reason}. Check the `lightgbm` settings.") from None
