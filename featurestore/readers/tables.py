"""Opening any table that a user gives: delimited text, a workbook, Parquet, or a table in memory."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from citehop.featurestore.readers.columns import USUAL_NAMES
from citehop.featurestore.readers.delimited import TextRows, plain_name, read_delimited
from citehop.schemas.deferred import DataFrame, allow_nanoseconds, pd
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.tables import Layout

Tabular: TypeAlias = str | os.PathLike[str] | DataFrame | pa.Table
"""A file, or a table in memory."""

PARQUET_SUFFIXES = (".parquet", ".pq")
_BATCH_ROWS = 1 << 19
_PERIOD = "pandas.period"
_ALL_USUAL_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)


def source_name(source: Tabular) -> str:
    return "the table" if isinstance(source, DataFrame | pa.Table) else str(source)


def is_text_file(source: Tabular) -> bool:
    if isinstance(source, DataFrame | pa.Table):
        return False
    return Path(source).is_file() and Path(source).suffix.lower() not in PARQUET_SUFFIXES


def open_table(
    source: Tabular,
    layout: Layout,
    usual_names: Collection[str] = (),
    *,
    announce: bool = True,
    batch_rows: int = _BATCH_ROWS,
) -> tuple[list[str] | None, int, Iterator[TextRows], str]:
    """A table's column names if it has any, its width, its rows, and what a position in it is called."""
    known_names = {*_ALL_USUAL_NAMES, *usual_names, *map(plain_name, layout.columns.values())}
    if isinstance(source, DataFrame):
        source = _with_index_columns(source, known_names)
    if isinstance(source, DataFrame | pa.Table):
        try:
            table = source if isinstance(source, pa.Table) else pa.Table.from_pandas(source, preserve_index=False)
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(f"The table cannot be read ({error}). Give each column one type.") from None
        return table.column_names, table.num_columns, _numbered(iter(table.to_batches(batch_rows))), "row"
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        try:
            _allow_periods(pq.read_schema(path))
            file = pq.ParquetFile(path, pre_buffer=False)  # or it keeps all that it has read
            allow_nanoseconds(file.schema_arrow)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is not a Parquet file: {error}") from None
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        return names, len(names), _numbered(file.iter_batches(batch_rows, columns=names)), "row"
    shape, rows = read_delimited(path, known_names, layout)
    if announce:
        titles = f"skipped {shape.titles} title line(s); " if shape.titles else ""
        header = "no header, so the first row is data (--header skips it)"
        if shape.header:
            header = f"the header is {', '.join(shape.header[:8])} (--no-header reads it as data)"
        log.info("%s: %s%s.", path.name, titles, header)
    return shape.header, shape.width, rows, "line"


def _with_index_columns(frame: DataFrame, known_names: Collection[str]) -> DataFrame:
    """`set_index("time")` or a `groupby` moves data into the index. Any other index only numbers the rows."""
    missing = set(known_names) - {plain_name(str(name)) for name in frame.columns}
    levels = [name for name in frame.index.names if isinstance(name, str) and plain_name(name) in missing]
    return frame.reset_index(levels) if levels else frame


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[TextRows]:
    seen = 0
    for batch in batches:
        if len(batch):
            yield TextRows(list(map(_without_periods, batch.columns)), np.arange(len(batch)) + seen + 1)
        seen += len(batch)


def _allow_periods(schema: pa.Schema) -> None:
    """Arrow reads the periods in a Parquet file as plain numbers, until pandas has once handed it some."""
    if any(_PERIOD.encode() in (field.metadata or {}).values() for field in schema):
        pa.array(pd.array([], "period[D]"))


def _without_periods(cells: pa.Array) -> pa.Array:
    """Each as its start. pandas hands over `to_period("W")` as the weeks since 1970, which would pass for years."""
    if isinstance(cells.type, pa.ExtensionType) and cells.type.extension_name == _PERIOD:
        return pa.array(cells.to_pandas().dt.start_time)
    return cells
