"""Pools of reviewers: one id or name to a line, or a table with a column of them.

## Pools of reviewers

`--pool` is a file with an id or a name on each line. Or it is a table with a column `author`, `reviewer`, `name` or
`id`, or with `first name` and `last name`. Other columns are not read. In Python it may also be a list.

Every member is scored for every paper, however weak the link. So a `--top` of the pool's size gives the whole matrix,
less own authors and conflicts. Members who have read the paper stay in, with the score 1. A member whom the data lacks
under that name gets no score, and a warning says who may be meant. A pool of which nobody is found is refused.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from citehop.featurestore.readers.columns import USUAL_NAMES
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.tables import PARQUET_SUFFIXES, Tabular, open_table, source_name
from citehop.featurestore.readers.textfiles import text_lines
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

_NAMES = (*USUAL_NAMES["author"], "reviewerid", "reviewer", "name", "fullname", "authorname", "reviewername", "id")
# A conference system exports its committee with the names in two columns.
_GIVEN_NAMES = ("firstname", "first", "givenname", "givennames")
_SURNAMES = ("lastname", "last", "familyname", "surname")
_FIRST_LINES = 10  # a header may stand under a title


def read_pool(source: Tabular) -> list[str]:
    """The ids or names, without empty ones."""
    usual_names = [*_NAMES, *_GIVEN_NAMES, *_SURNAMES]
    if isinstance(source, str | os.PathLike) and Path(source).suffix.lower() not in PARQUET_SUFFIXES:
        columns, lines = _text_under_header(Path(source))
        if len(columns) <= 1:  # names hold commas, which then part nothing
            return lines
        usual_names += columns
    header, width, chunks, _ = open_table(source, Layout(), usual_names, announce=False)
    if not width:
        return []
    plain = list(map(plain_name, header or ()))
    cells: list[list[str]] = [[] for _ in range(width)]
    for rows in chunks:
        for own, column in zip(cells, rows.columns, strict=True):
            own += map(cell_text, column.to_pylist())

    def column_named(names: Iterable[str]) -> list[str] | None:
        return next((cells[plain.index(name)] for name in names if name in plain), None)

    given_names, surnames = column_named(_GIVEN_NAMES), column_named(_SURNAMES)
    members = column_named(_NAMES)
    # Beside names, a column `id` more likely holds the conference system's numbers than the data's.
    if given_names and surnames and (members is None or members is column_named(["id"])):
        members = [", ".join(filter(None, parts)) for parts in zip(surnames, given_names, strict=True)]
    if members is None and width > 1:
        raise InputError(f"{source_name(source)} has no column named author, reviewer, name or id. Rename one.")
    return [member for member in (cells[0] if members is None else members) if member]


def _text_under_header(path: Path) -> tuple[list[str], list[str]]:
    """The plain names in a file's header, if it has one, and its other lines."""
    if not path.is_file():
        raise InputError(f"{path}: no such file. A pool is a file of ids or names, one to a line.")
    lines = [line.strip('\ufeff"; ,\t\r\n') for _, line in text_lines(path, "utf-8")]
    lines = [line for line in lines if line and not line.startswith("#")]
    for number, line in enumerate(lines[:_FIRST_LINES]):
        cells = list(map(plain_name, re.split(r"[,;\t|]", line)))
        if not set(cells).isdisjoint(_NAMES + _SURNAMES):
            return cells, lines[number + 1 :]
    return [], lines
