"""Finding the columns of a table: by their usual names, or as an option names them."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.delimited import TextRows, plain_name
from citehop.schemas.errors import InputError

_FROM = ("src", "source", "from", "node1", "id1", "fromnodeid")
_TO = ("dst", "dest", "destination", "target", "to", "node2", "id2", "tonodeid")
_YES_OR_NO = ("positive", "clicked", "click", "relevant")
ROLE_NAMES = {
    "author": ("author", "user", "reader", "researcher", "customer", "author1", "authora", *_FROM),
    "paper": (
        "paper",
        "item",
        "work",
        "article",
        "doc",
        "document",
        "doi",
        "movie",
        "book",
        "product",
        "business",
        *_TO,
    ),
    "citing": ("citing", "citingpaper", "citer", "citedby", "paper1", "paper", *_FROM),
    "cited": ("cited", "citedpaper", "reference", "ref", "paper2", *_TO),
    "coauthor": ("coauthor", "author2", "authorb", *_TO),
    "time": ("time", "timestamp", "ts", "date", "datetime", "eventtimestamp", "eventtime", "eventdate", "asof"),
    "label": ("label", "y", "truth", "class", *_YES_OR_NO, *(f"is{name}" for name in (*_YES_OR_NO, "link", "edge"))),
    "weight": ("weight", "sampleweight"),
    "query": ("query", "qid"),
}
USUAL_NAMES = {
    role: [spelling for name in names for spelling in (name, name + "id")] for role, names in ROLE_NAMES.items()
}


def find_column(names: Sequence[str], wanted: Iterable[str]) -> int | None:
    """The position among the plain `names` of the first of `wanted` that is there."""
    return next((names.index(name) for name in wanted if name in names), None)


def named_column(where: str, header: Sequence[str] | None, width: int, role: str, chosen: str) -> int:
    """The position of the column that `--ROLE-column` gives by name, or by number from 1."""
    for spell in (str, plain_name):
        if spell(chosen) in (names := [spell(name) for name in header or ()]):
            return names.index(spell(chosen))
    if chosen.isdecimal() and 1 <= int(chosen) <= width:
        return int(chosen) - 1
    have = ", ".join(header) if header else f"numbered 1 to {width}"
    raise InputError(f"{where}: --{role}-column names {chosen!r}, but the columns are {have}.")


def is_unnamed(header: Sequence[str] | None) -> bool:
    """pandas numbers the columns that have no names."""
    return all(plain_name(name).isdecimal() for name in header or ())


def is_filler(rows: TextRows, names: Sequence[str], position: int) -> bool:
    """Whether this is a column of empty cells, or the unnamed row numbers that pandas and R write first."""
    cells = rows.columns[position]
    is_empty = pa.types.is_string(cells.type) and not pc.any(pc.not_equal(cells, "")).as_py()
    is_row_number = position == 0 and bool(names) and names[0] == ""
    return is_empty or is_row_number


def describe_roles(positions: Mapping[Any, int], header: Sequence[str] | None) -> str:
    """Such as `author ← user_id; paper ← item_id`. Without a header, the columns go by their numbers."""
    return "; ".join(f"{role} ← {header[at] if header else at + 1}" for role, at in positions.items())
