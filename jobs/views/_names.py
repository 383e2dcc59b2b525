"""The names of columns that start with their view's name."""

import re
from collections.abc import Mapping
from typing import TypeVar

Value = TypeVar("Value")


def column_prefix(view: str) -> str:
    """A view's name is free text, and a column's is not."""
    return re.sub(r"\W|^(?=\d)", "_", view)


def prefixed(view: str, by_column: Mapping[str, Value]) -> dict[str, Value]:
    """The same descriptions or values, each under the name VIEW_COLUMN."""
    prefix = column_prefix(view)
    return {f"{prefix}_{column}": value for column, value in by_column.items()}
