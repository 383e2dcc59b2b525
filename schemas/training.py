"""How a stacker is trained."""

from typing import Any, Literal

from pydantic import Field

from citehop.schemas.config import Config

DEFAULT_SEED = 202


class HoldoutConfig(Config):
    """Which edges become training positives, and which non-edges go with them."""

    holdout_share: float = Field(default=0.1, gt=0, le=0.5)
    holdouts: int = Field(default=1, ge=1, le=10)  # disjoint, each with its own snapshot
    hard_negatives: float = Field(default=0.0, ge=0, le=1)  # the share drawn from popular and co-authors' papers
    protocol: Literal["pairs", "rows"] = "pairs"  # `rows` leaves a repeated edge in the graph, which leaks
    seed: int = Field(default=DEFAULT_SEED, ge=0, lt=2**31)


class StackerConfig(Config):
    folds: int = Field(default=5, ge=2, le=50)
    group_by_author: bool = False
    trees: int = Field(default=1400, ge=1, le=100_000)
    learning_rate: float = Field(default=0.022, gt=0, le=1)
    leaves: int = Field(default=15, ge=2, le=131_072)
    l2: float = Field(default=8.0, ge=0)
    min_leaf_rows: int = Field(default=100, ge=1)
    lightgbm: dict[str, Any] = Field(default_factory=dict)  # further parameters, by LightGBM's names
    seed: int = Field(default=DEFAULT_SEED, ge=0, lt=2**31)


class TrainConfig(HoldoutConfig, StackerConfig):
    """Every setting of `train`."""
