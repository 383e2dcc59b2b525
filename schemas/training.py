"""How models are trained."""

from collections.abc import Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field

from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError

DEFAULT_SEED = 202
MAX_HOLDOUTS, MAX_REPEATS = 10, 100

Seed = Annotated[int, Field(ge=0, lt=2**31)]


class HoldoutConfig(Config):
    """Which edges become training positives, and which non-edges go with them."""

    holdout_share: float = Field(default=0.1, gt=0, le=0.5)
    holdouts: int | None = Field(default=None, ge=1, le=MAX_HOLDOUTS)  # disjoint, each with its own snapshot
    # Where `holdouts` is not given, they are drawn until they hold `wanted_rows`, or there are `most_holdouts`.
    wanted_rows: int = Field(default=1, ge=1)
    most_holdouts: int = Field(default=3, ge=1, le=MAX_HOLDOUTS)
    hard_negatives: float = Field(default=0.0, ge=0, le=1)  # the share drawn from popular and co-authors' papers
    protocol: Literal["pairs", "rows"] = "pairs"  # `rows` leaves a repeated edge in the graph, which leaks
    split: Literal["auto", "random", "time"] = "auto"  # by time where the pairs to score are dated after the data
    seed: Seed = DEFAULT_SEED

    def is_enough(self, sizes: Sequence[int]) -> bool:
        """Whether holdouts of these numbers of rows are all that is asked for."""
        if self.holdouts is not None:
            return len(sizes) >= self.holdouts
        return sum(sizes) >= self.wanted_rows or len(sizes) >= min(self.most_holdouts, int(1 / self.holdout_share))


class TreeConfig(Config):
    """What stackers and rankers share. The defaults are a stacker's."""

    trees: int = Field(default=1400, ge=1, le=100_000)
    learning_rate: float = Field(default=0.022, gt=0, le=1)
    leaves: int = Field(default=15, ge=2, le=131_072)
    l2: float = Field(default=8.0, ge=0)
    min_leaf_rows: int = Field(default=100, ge=1)
    lightgbm: dict[str, Any] = Field(default_factory=dict)  # further parameters, by LightGBM's names
    seed: Seed = DEFAULT_SEED

    def over_seeds(self, repeats: int) -> list[Self]:
        """This config, and copies with the seeds that follow its own."""
        if not 1 <= repeats <= MAX_REPEATS:
            raise ConfigError(f"--repeats must be from 1 to {MAX_REPEATS}, not {repeats}.")
        return [self.model_copy(update={"seed": (self.seed + step) % 2**31}) for step in range(repeats)]


class StackerConfig(TreeConfig):
    folds: int = Field(default=5, ge=2, le=50)
    group_by_author: bool = False
    easy_share: float = Field(default=1.0, gt=0, le=1)  # of the rows that a pilot model gets right, the share kept


class TrainConfig(HoldoutConfig, StackerConfig):
    """Every setting of `train`."""
