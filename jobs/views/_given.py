"""Settings that name a column of another view, as `view.column`."""

from typing import Annotated

from numpy import ndarray
from pydantic import AfterValidator

from citehop.schemas.errors import NotFoundError
from citehop.schemas.graph import Block


def split_column(name: str) -> tuple[str, str]:
    view, _, column = name.rpartition(".")
    if not view or not column:
        raise ValueError(f"{name!r} is not VIEW.COLUMN")
    return view, column


ColumnOfView = Annotated[str, AfterValidator(lambda name: ".".join(split_column(name)))]


def given_column(view: str, block: Block, name: str) -> ndarray:
    column = split_column(name)[1]
    if column not in block.features:
        raise NotFoundError(f"column given to {view!r}", column, block.features)
    return block.features[column]
