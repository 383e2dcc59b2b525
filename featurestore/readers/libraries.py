"""The entries of someone's library: an export of a reference manager, a table, or a list with a paper on each line."""

import os
import re
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import pyarrow as pa

from citehop.featurestore.readers.bibliography import USUAL_NAMES
from citehop.featurestore.readers.citations import PREFIXED_DOI
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.inputs import Input
from citehop.featurestore.readers.recognition import works_in
from citehop.featurestore.readers.tables import Tabular, is_text_file, open_table, source_name
from citehop.featurestore.readers.textfiles import text_lines
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

_KEY_COLUMNS = ("doi", "paper", "paperid", "id", "title", "dois", "papers", "titles", "references")
_TOP_LINES = 10  # among which a header is looked for
_BEFORE_DOI = re.compile(rf"[\s,;|]+(?<!doi: )(?<!doi )(?={PREFIXED_DOI})", re.IGNORECASE)
_LIST_MARK = re.compile(r"^(?:[-*•]|\d{1,4}[.)]|\[\d+\])\s+")
_AROUND = " \t,;|\"'\ufeff\xa0\x1a"


class Entry(NamedTuple):
    """A line of a list has a `text` alone: an id, a DOI, a title or a reference in any style."""

    text: str  # of a record, its id
    title: str | None = None
    doi: str | None = None
    year: int | None = None
    author: str | None = None  # the first


def read_library(source: Tabular) -> list[Entry]:
    """The distinct entries, in their order."""
    if isinstance(source, str | os.PathLike) and not Path(source).is_file():
        raise InputError(f"{Path(source)}: no such file.")
    return list(dict.fromkeys(_entries(source)))


def _entries(source: Tabular) -> list[Entry]:
    text_file = Path(source_name(source)) if is_text_file(source) else None
    # Titles hold commas and spaces, so a lone column is not read as a table.
    if text_file and _starts_with_heading(text_file):
        return _listed(_lines(text_file))
    if inputs := works_in(source, Layout(), {}):
        return [entry for given in inputs for entry in _records(given)]
    may_be_table = text_file is None or _names_a_column(text_file)
    if may_be_table and (cells := _key_column(source)) is not None:
        return _listed(cells)
    if text_file:
        return _listed(_lines(text_file))
    raise InputError(f"{source_name(source)} has no column named doi, paper, id or title.")


def _starts_with_heading(path: Path) -> bool:
    _, first_line = next(text_lines(path, "utf-8"), (0, ""))
    return _is_heading(first_line)


def _records(given: Input) -> list[Entry]:
    pieces: dict[str, list[pa.Table]] = {"papers": [], "records": []}
    for name, table in given.read():
        if name in pieces:
            pieces[name].append(table)
    if not pieces["papers"]:
        return []
    papers, records = map(pa.concat_tables, pieces.values())
    columns = [*papers.select(["paper", "title", "doi", "year"]).columns, records["author"]]
    return [Entry(*cells) for cells in zip(*(column.to_pylist() for column in columns), strict=True)]


def _key_column(source: Tabular) -> list[str] | None:
    """The cells that name papers, in a table that describes them no further."""
    header, width, chunks, _ = open_table(source, Layout(), USUAL_NAMES, announce=False)
    columns: list[list[str]] = [[] for _ in range(width)]
    for rows in chunks:
        for cells, more in zip(columns, rows.columns, strict=False):
            cells += map(cell_text, more.to_pylist())
    if header is None:  # one usual name is enough here
        named = {plain_name(cells[0]): cells[1:] for cells in columns if cells}
    else:
        named = dict(zip(map(plain_name, header), columns, strict=False))
    only_column = columns[0] if header and width == 1 else None
    return next((named[name] for name in _KEY_COLUMNS if name in named), only_column)


def _names_a_column(path: Path) -> bool:
    """Whether a text file may have a header. A list of references would pass for a broken table."""
    top = islice(text_lines(path, "utf-8"), _TOP_LINES)
    return any(_is_heading(cell) for _, line in top for cell in re.split(r"[\t,;|]", line))


def _is_heading(line: str) -> bool:
    return plain_name(line.strip(_AROUND)) in _KEY_COLUMNS


def _lines(path: Path) -> list[str]:
    return [
        line for _, line in text_lines(path, "utf-8") if not line.startswith(("#", "```")) and not _is_heading(line)
    ]


def _listed(lines: list[str]) -> list[Entry]:
    texts: list[str] = []
    for line in lines:
        line = _LIST_MARK.sub("", line.strip(_AROUND))
        texts += _BEFORE_DOI.split(line) if re.match(PREFIXED_DOI, line, re.IGNORECASE) else [line]
    return [Entry(" ".join(text.split())) for text in texts if text]
