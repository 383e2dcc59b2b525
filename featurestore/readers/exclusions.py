"""Lists of papers, or of authors with papers, that a reading list or an audience is to leave out."""

import json
import os
import re
from pathlib import Path
from typing import TypeGuard

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.columns import USUAL_NAMES, find_column
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.tables import Tabular, is_text_file, open_table, source_name
from citehop.featurestore.readers.textfiles import open_text
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

_NAMES = {
    "author": [*USUAL_NAMES["author"], "reviewer", "reviewerid"],
    "paper": [*USUAL_NAMES["paper"], "paperdoi", "submission", "submissionid", "id", "title", "draft"],
}
_NAMES_FOR_REFERENCES = {
    "author": ["draft", *_NAMES["author"]],
    "paper": [name for name in _NAMES["paper"] if name != "draft"],
}
_ALL_NAMES = frozenset(name for names in _NAMES.values() for name in names)


def read_exclusions(source: Tabular, side: str = "paper", *, for_drafts: bool = False) -> pa.Table:
    """The columns `author` and `paper` as text, or only that of `side`. An empty cell is null.

    In lists of papers `for_drafts`, a column `draft` stands for `author`.
    """
    table = _from_json(Path(source)) if _is_json(source) else source
    layout = Layout(separator="\t") if _has_one_column(table) else Layout()
    header, width, chunks, _ = open_table(table, layout, _ALL_NAMES, announce=False)
    pieces = [rows.columns for rows in chunks]
    if not pieces:
        return pa.table({side: pa.array([], pa.string())})
    columns = [pa.chunked_array(piece[position] for piece in pieces) for position in range(width)]
    first_row = [str(cells[0]) for cells in columns]
    if header is None and not _ALL_NAMES.isdisjoint(map(plain_name, first_row)):  # one usual name is enough here
        header, columns = first_row, [cells[1:] for cells in columns]
    usual_names = _NAMES_FOR_REFERENCES if for_drafts and side == "paper" else _NAMES
    names = list(map(plain_name, header or ()))
    positions = {role: at for role, usual in usual_names.items() if (at := find_column(names, usual)) is not None}
    if side not in positions:
        positions = _by_order(source_name(source), columns, positions, side)
    try:
        return pa.table({role: _texts(columns[position]) for role, position in positions.items()})
    except pa.ArrowException:
        raise InputError(f"{source_name(source)}: the ids to exclude must be numbers or text.") from None


def _by_order(where: str, columns: list[pa.ChunkedArray], named: dict[str, int], side: str) -> dict[str, int]:
    """The positions by role, where no column has a name of `side`. That of the other side may be `named`."""
    filled = [position for position, cells in enumerate(columns) if _is_filled(cells)]
    if len(filled) > 2:
        raise InputError(
            f"{where} has {len(filled)} columns, and none is named {side}. "
            f"For --exclude, give one column of {side}s, or the columns author and paper."
        )
    if len(filled) < 2:
        return {side: filled[0] if filled else 0}
    if named:
        return named | {side: next(position for position in filled if position not in named.values())}
    return dict(zip(("author", "paper"), filled, strict=True))


def _is_json(source: Tabular) -> TypeGuard[str | os.PathLike[str]]:
    return isinstance(source, str | os.PathLike) and Path(source).suffix.lower() in (".json", ".jsonl")


def _from_json(path: Path) -> pa.Table:
    """An earlier output, or a plain array of ids."""
    with open_text(path, "utf-8") as file:
        text = file.read()
    try:
        is_array = text.lstrip().startswith("[")
        rows = json.loads(text) if is_array else [json.loads(line) for line in text.split("\n") if line.strip()]
        return pa.Table.from_pylist([row if isinstance(row, dict) else {"id": row} for row in rows or [None]])
    except (ValueError, OverflowError, pa.ArrowException) as error:
        raise InputError(f"{path} holds no rows in JSON ({error}). For --exclude, give an earlier output.") from None


def _has_one_column(source: Tabular) -> bool:
    """Titles hold spaces and commas, and old DOIs semicolons, which would pass for separators."""
    if not is_text_file(source):
        return False
    with open_text(Path(source_name(source)), "utf-8") as file:
        lines = [line.strip() for line in file.readlines(1 << 14) if line.strip() and not line.startswith("#")]
    if lines and re.fullmatch(r'"?[\w ]+"?', lines[0]) and plain_name(lines[0]) in _ALL_NAMES:
        return True
    parted = sum(bool(re.search(r"[\t;,|]|^\S+ +\S*\d\S*$|^[\d. ]+ \d", line)) for line in lines)
    return 2 * parted <= len(lines)


def _is_filled(cells: pa.ChunkedArray) -> bool:
    return not pa.types.is_string(cells.type) or bool(pc.any(pc.not_equal(cells, "")).as_py())


def _texts(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_floating(cells.type):  # as pandas holds whole numbers beside a missing one
        cells = cells.cast(pa.int64())
    texts = pc.replace_substring_regex(pc.utf8_trim_whitespace(cells.cast(pa.string())), r"^(\d+)\.0$", r"\1")
    return pc.if_else(pc.equal(texts, ""), None, texts)
