"""The mean, spread and agreement of other views' columns.

The columns `walks_*` of the built-in view sum up the scores, the authors' z-scores and the cosines of seven `walks`
views.
"""

from numpy import ndarray
from pydantic import Field

from citehop.jobs.views._given import ColumnOfView, given_column, split_column
from citehop.models.relative import Summary, summarise, summary_meaning
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, View


class Group(Config):
    of: tuple[ColumnOfView, ...] = Field(min_length=1)
    """The columns to sum up, each as `view.column`."""
    summaries: tuple[Summary, ...] = ("mean", "std", "agreement")
    """Each gives a column `GROUP_SUMMARY`."""
    threshold: float = 0
    """`agreement` is the share of the columns above this."""


class Params(Config):
    groups: dict[str, Group] = Field(min_length=1)
    """A table for each group of columns, under the name that its columns start with."""


def declare(name: str, params: Params) -> View:
    columns = {}
    for prefix, group in params.groups.items():
        members = ", ".join(split_column(member)[1] for member in group.of)
        for summary in group.summaries:
            columns[f"{prefix}_{summary}"] = f"{summary_meaning(summary, group.threshold)} of {members}"
    depends = tuple(dict.fromkeys(split_column(member)[0] for group in params.groups.values() for member in group.of))

    def produce(block: Block) -> Columns:
        values: dict[str, ndarray] = {}
        for prefix, group in params.groups.items():
            scores = [given_column(name, block, member) for member in group.of]
            values |= {f"{prefix}_{each}": summarise(scores, each, group.threshold) for each in group.summaries}
        return values

    return View(name, columns, lambda _: produce, params, uses=(), depends=depends)
