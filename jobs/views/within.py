"""Other views' columns relative to the candidate list: the keys that share a source, a time and a query."""

from pydantic import Field

from citehop.engine.dense.list_scores import percentiles, z_scores
from citehop.jobs.views._given import ColumnOfView, given_column, split_column
from citehop.jobs.views._timed import key_times
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, View


class Params(Config):
    of: list[ColumnOfView] = Field(min_length=1)
    """The columns, each as `view.column`."""


def declare(name: str, params: Params) -> View:
    views, given = zip(*map(split_column, params.of), strict=True)
    columns = {}
    for column in given:
        columns[f"{column}_z"] = f"The z-score of {column} within the candidate list"
        columns[f"{column}_percentile"] = f"The share of the candidate list with a lower {column}; a tie counts half"

    def produce(block: Block) -> Columns:
        key_times(block)  # which refuses keys that have no times, and so form no lists
        made = {}
        for entry, column in zip(params.of, given, strict=True):
            values = given_column(name, block, entry)
            made[f"{column}_z"] = z_scores(values, block.list_starts)
            made[f"{column}_percentile"] = percentiles(values, block.list_starts)
        return made

    return View(name, columns, lambda _: produce, params, uses=(), depends=tuple(dict.fromkeys(views)))
