"""Edge lists and tables of pairs: which column plays which role, and whether its cells are valid."""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.readers.delimited import Rows, plain_name, read_delimited
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout

Tabular: TypeAlias = str | os.PathLike[str] | pd.DataFrame | pa.Table
"""A file, or a table in memory."""

_FROM = ("src", "source", "from", "node1", "id1", "fromnodeid")
_TO = ("dst", "dest", "destination", "target", "to", "node2", "id2", "tonodeid")
_USUAL = {
    "author": ("author", "user", "reader", "researcher", "author1", "authora", *_FROM),
    "paper": ("paper", "item", "work", "article", "doc", "document", "doi", *_TO),
    "citing": ("citing", "citingpaper", "citer", "paper1", "paper", *_FROM),
    "cited": ("cited", "citedpaper", "reference", "ref", "paper2", *_TO),
    "coauthor": ("coauthor", "author2", "authorb", *_TO),
    "time": ("time", "timestamp", "ts", "date", "datetime"),
    "label": ("label", "y", "truth", "positive", "islink", "class"),
    "weight": ("weight", "sampleweight"),
    "query": ("query", "qid"),
}
USUAL_NAMES = {role: [spelling for name in names for spelling in (name, name + "id")] for role, names in _USUAL.items()}
_ALL_USUAL_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)
_LABELS = {"1": 1, "0": 0, "1.0": 1, "0.0": 0, "true": 1, "false": 0, "yes": 1, "no": 0}
PARQUET_SUFFIXES = (".parquet", ".pq")
_BATCH_ROWS = 1 << 19


class _BadCell(Exception):
    def __init__(self, invalid: Any, problem: str) -> None:
        self.row, self.problem = int(np.argmax(np.asarray(invalid))), problem


def source_name(source: Tabular) -> str:
    return "the table" if isinstance(source, pd.DataFrame | pa.Table) else str(source)


def open_table(
    source: Tabular, layout: Layout, usual_names: Collection[str] = (), *, announce: bool = True
) -> tuple[list[str] | None, int, Iterator[Rows], str]:
    """A table's column names if it has any, its width, its rows, and what a position in it is called."""
    if isinstance(source, pd.DataFrame | pa.Table):
        try:
            table = source if isinstance(source, pa.Table) else pa.Table.from_pandas(source, preserve_index=False)
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(f"The table cannot be read ({error}). Give each column one type.") from None
        return table.column_names, table.num_columns, _numbered(iter(table.to_batches(_BATCH_ROWS))), "row"
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        try:
            file = pq.ParquetFile(path)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is not a Parquet file: {error}") from None
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        return names, len(names), _numbered(file.iter_batches(_BATCH_ROWS, columns=names)), "row"
    shape, rows = read_delimited(
        path, {*_ALL_USUAL_NAMES, *usual_names, *map(plain_name, layout.columns.values())}, layout
    )
    if announce:
        titles = f"skipped {shape.titles} title line(s); " if shape.titles else ""
        header = "no header, so the first row is data (--header skips it)"
        if shape.header:
            header = f"the header is {', '.join(shape.header[:8])} (--no-header reads it as data)"
        log.info("%s: %s%s.", path.name, titles, header)
    return shape.header, shape.width, rows, "line"


def read_edges(
    source: Tabular,
    ends: Sequence[str],
    optional: Sequence[str] = (),
    layout: Layout | None = None,
    *,
    third: str | None = None,
) -> Iterator[pa.Table]:
    """Stream the columns that play the roles `ends`, as text, and those of `optional` that the table has.

    `third` is the role of the last of three unnamed columns; without it such a file is ambiguous.
    """
    layout, name = layout or Layout(), source_name(source)
    header, _, chunks, unit = open_table(source, layout)
    positions: dict[str, int] = {}
    for rows in chunks:
        if not positions:
            where = f"{name}, {unit} {rows.lines[0]}"
            positions = _assign_roles(where, header, rows, ends, optional, layout, third)
        place = f"{name}, {unit}"
        yield pa.table({role: checked_cells(role, rows.columns[i], rows.lines, place) for role, i in positions.items()})


def checked_cells(role: str, cells: pa.Array, lines: np.ndarray, place: str) -> pa.Array:
    """A column as its role needs it. A bad cell is reported at `place` and its line."""
    try:
        return _CONVERTERS.get(role, _ids)(cells)
    except _BadCell as bad:
        value = cells[bad.row].as_py()
        shown = "" if value in ("", None) else f" {str(value)[:60]!r}"
        raise InputError(f"{place} {lines[bad.row]}: the {role}{shown} {bad.problem}") from None


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[Rows]:
    seen = 0
    for batch in batches:
        if len(batch):
            yield Rows(batch.columns, np.arange(len(batch)) + seen + 1)
        seen += len(batch)


def _assign_roles(
    where: str,
    header: list[str] | None,
    rows: Rows,
    ends: Sequence[str],
    optional: Sequence[str],
    layout: Layout,
    third: str | None,
) -> dict[str, int]:
    width = len(rows.columns)
    names = [plain_name(name) for name in header or ()]
    positions: dict[str, int] = {}
    for role in (*ends, *optional):
        if (chosen := layout.columns.get(role)) is None:
            continue
        if plain_name(chosen) in names:
            positions[role] = names.index(plain_name(chosen))
        elif chosen.isdecimal() and 1 <= int(chosen) <= width:
            positions[role] = int(chosen) - 1
        else:
            have = ", ".join(header) if header else f"numbered 1 to {width}"
            raise InputError(f"{where}: --{role}-column names {chosen!r}, but the columns are {have}.")
    for role in (*ends, *optional):
        fits = (names.index(name) for name in USUAL_NAMES[role] if name in names)
        found = next((position for position in fits if position not in positions.values()), None)
        if role not in positions and found is not None:
            positions[role] = found

    def is_filler(position: int) -> bool:
        """A column of empty cells, or the unnamed row numbers that pandas and R write first."""
        cells = rows.columns[position]
        empty = pa.types.is_string(cells.type) and not pc.any(pc.not_equal(cells, "")).as_py()
        return width > len(ends) and (empty or (position == 0 and names[:1] == [""]))

    missing = [role for role in ends if role not in positions]
    spare = [position for position in range(width) if position not in positions.values() and not is_filler(position)]
    unnamed = not header or all(name.isdecimal() for name in names)
    if unnamed and third and third not in positions and len(spare) == len(missing) + 1:
        missing.append(third)
    if missing and len(spare) != len(missing):
        raise InputError(
            f"{where}: expected {len(ends)} columns ({', '.join(ends)}), found {width}"
            f"{' (' + ', '.join(header[:12]) + ')' if header else ''}.\n"
            f"Name the columns with {' and '.join(f'--{role}-column' for role in ends)}, by name or by number."
        )
    positions |= dict(zip(missing, spare, strict=False))
    if len(set(positions.values())) < len(positions):
        raise InputError(f"{where}: two options name the same column.")
    return {role: positions[role] for role in (*ends, *optional) if role in positions}


def _text(cells: pa.Array) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
    except pa.ArrowException:
        raise _BadCell([True], f"is of type {cells.type}, not a number or text.") from None


def _refuse(invalid: Any, problem: str) -> None:
    if np.asarray(invalid).any():
        raise _BadCell(invalid, problem)


def _ids(cells: pa.Array) -> pa.Array:
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        exact = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        _refuse(
            (values != np.round(values)) | (np.abs(values) >= exact),
            "is not a whole number that a float holds exactly. Store ids as integers or text.",
        )
        cells = cells.cast(pa.int64())
    text = _text(cells)
    _refuse(pc.equal(text, ""), "is empty. Fill it in or remove the line.")
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        return text
    _refuse(
        pc.match_substring_regex(text, r"[\x00-\x08\n]"),
        "holds a line break or a control character. "
        "Look for an unclosed quote, or name the file's encoding with --encoding.",
    )
    _refuse(
        pc.match_substring_regex(text, r"^\d[.,]\d+E\+\d+$"),
        "was rounded by a spreadsheet. Export the column as text.",
    )
    # pandas writes integer ids this way once a column has held a missing value.
    if pc.all(pc.match_substring_regex(text, r"^-?\d{1,15}\.0$")).as_py():
        return pc.utf8_slice_codeunits(text, 0, -2)
    return text


def _numbers(cells: pa.Array) -> np.ndarray:
    """NaN where a cell is not a number."""
    try:
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        return pd.to_numeric(_text(cells).to_pandas(), errors="coerce").to_numpy(np.float64, na_value=np.nan)


def parse_times(cells: pa.Array) -> np.ndarray:
    """Numbers as they are, and ISO dates as seconds since 1970 (UTC unless they name a zone); else NaN."""
    if not pa.types.is_temporal(cells.type) and np.isfinite(_numbers(cells[:1])).all():
        return _numbers(cells)
    dates = pd.to_datetime(cells.to_pandas(), errors="coerce", format="ISO8601", utc=True)
    return (dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def _times(cells: pa.Array) -> pa.Array:
    times = parse_times(cells)
    _refuse(
        ~np.isfinite(times),
        "is not like the others, or is neither a number nor an ISO date. "
        "Write dates as 2024-01-31 or 2024-01-31T09:30:00.",
    )
    return pa.array(times)


def _labels(cells: pa.Array) -> pa.Array:
    found = pc.index_in(pc.utf8_lower(_text(cells)), pa.array(list(_LABELS)))
    _refuse(
        found.is_null(),
        "is neither 0 nor 1. "
        "If this column is not a label, name the ones to read with --author-column and --paper-column.",
    )
    return pa.array(list(_LABELS.values()), pa.int8()).take(found)


def _weights(cells: pa.Array) -> pa.Array:
    weights = _numbers(
        cells
        if not pa.types.is_string(cells.type)
        else pc.replace_substring_regex(cells, r"^(\d+),(\d{1,2}|\d{4,})$", r"\1.\2")
    )
    _refuse(~(np.isfinite(weights) & (weights >= 0)), "is not a number of 0 or more. Write it as 1.5 or 1500.")
    return pa.array(weights)


_CONVERTERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "time": _times,
    "label": _labels,
    "weight": _weights,
}
