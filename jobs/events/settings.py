"""Every setting of `rank`."""

from typing import Annotated, Literal

from pydantic import Field

from citehop.models.ranker import RankerConfig
from citehop.models.setnet import NetworkConfig


class RankConfig(RankerConfig, NetworkConfig):
    ranker: Literal["tree", "network", "fusion"] = "tree"
    tree_weight: Annotated[float, Field(ge=0, le=1)] | Literal["fitted"] = 0.75
    lists: Literal["auto", "random", "retrieved", "borrowed"] = "auto"  # how the queries' candidates were made
    shortlist: int = Field(default=128, ge=2, le=1000)  # without queries, the destinations that the model reorders
    update_every: int = Field(default=1, ge=1, lt=2**31)  # without queries, the events that history takes in at a time
    training_lists: int | None = Field(default=None, ge=10)  # at most; the default depends on there being queries

    # One true item a list, judged by MRR, wants a short look down the list and firmer trees than top-N does.
    learning_rate: float = Field(default=0.07, gt=0, le=1)
    l2: float = Field(default=50.0, ge=0)
    min_leaf_rows: int = Field(default=100, ge=1)
    feature_share: float = Field(default=0.25, gt=0, le=1)
    top: int = Field(default=8, ge=1)
