"""Other views' columns relative to the candidate list: the keys that share a source, a time and a query."""

from typing import Annotated

from pydantic import Field

from citehop.engine.lists import percentiles, z_scores
from citehop.jobs.views._timed import key_times
from citehop.schemas.config import Config
from citehop.schemas.errors import NotFoundError
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, View


class Params(Config):
    of: list[Annotated[str, Field(pattern=r"^.+\.\w+$")]] = Field(min_length=1)  # each as `view.column`


def declare(name: str, params: Params) -> View:
    views, _, given = zip(*(entry.rpartition(".") for entry in params.of), strict=True)
    columns = {}
    for column in given:
        columns[f"{column}_z"] = f"The z-score of {column} within the candidate list"
        columns[f"{column}_percentile"] = f"The share of the candidate list with a lower {column}; a tie counts half"

    def produce(block: Block) -> Columns:
        key_times(block)
        made = {}
        for column in given:
            if column not in block.features:
                raise NotFoundError("column", column, block.features, f"Mend `of` in [views.{name}].")
            made[f"{column}_z"] = z_scores(block.features[column], block.list_starts)
            made[f"{column}_percentile"] = percentiles(block.features[column], block.list_starts)
        return made

    return View(name, columns, lambda _: produce, params, uses=(), depends=tuple(dict.fromkeys(views)))
