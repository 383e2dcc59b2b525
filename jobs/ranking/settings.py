"""Every setting of `rank`."""

from typing import Annotated, Literal

from pydantic import Field

from citehop.models.ranker import RankerConfig
from citehop.models.setnet import NetworkConfig


class RankConfig(RankerConfig, NetworkConfig):
    ranker: Literal["tree", "network", "fusion"] = "tree"
    tree_weight: Annotated[float, Field(ge=0, le=1)] | Literal["fitted"] = 0.75
    lists: Literal["auto", "random", "retrieved", "borrowed"] = "auto"  # how the queries' candidates were made
    shortlist: int = Field(default=40, ge=2, le=1000)  # without queries, the destinations that the model reorders
    update_every: int = Field(default=1, ge=1, lt=2**31)  # without queries, the events that history takes in at a time
    training_lists: int = Field(default=40_000, ge=10)
    training_width: int = Field(default=32, ge=2)  # of a longer list, the true item and others at random are kept
