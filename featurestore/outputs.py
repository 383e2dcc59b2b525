"""Writing results for users. A file's extension chooses its format, and it appears whole or not at all.

## Output files

The extension chooses the format: {_FORMATS}. A file appears whole or not at all, and is in UTF-8.

- In CSV and TSV, text that a spreadsheet would run as a formula gets a leading apostrophe. Parquet and JSON keep it as
  it is.
- In Parquet and JSON, a column whose name is taken already gets a number, as in `title_1`.
- On a terminal, a control character in your text is shown as an escape. Files and pipes get it unchanged, in UTF-8
  whatever the code page.
- In JSON, NaN and infinity become `null`. In CSV and TSV, a list or a map is written as JSON.
- An output never replaces a file that the same command reads, a file that the store's data, pair sets or views came
  from, or one of a store's own files. That holds through links, and for any spelling of the path. Any other file is
  replaced. Release 0.1.0 did not record its pair sets' files, so those are guarded once you add them again.
"""

import csv
import io
import json
import math
import os
from collections.abc import Iterable
from decimal import Decimal
from itertools import chain, count
from pathlib import Path
from typing import IO, TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.csv as pa_csv
import pyarrow.parquet as pq

from citehop.featurestore.files import replacing
from citehop.schemas.deferred import allow_nanoseconds, modules
from citehop.schemas.errors import ConfigError
from citehop.schemas.terminal import printable_json

if TYPE_CHECKING:
    import pyarrow.compute as pc
else:  # only CSV needs it
    [pc] = modules("pyarrow", "compute")

FilePath = str | os.PathLike[str]

_FORMATS = (".csv", ".tsv", ".parquet", ".json", ".jsonl")


def check_output(path: FilePath, formats: Iterable[str] = _FORMATS) -> Path:
    """Refuse a path that could not be written, before the work that would fill it."""
    path = Path(path).expanduser()
    if path.suffix.lower() not in formats:
        raise ConfigError(f"{path}: the extension chooses the format; use one of {', '.join(formats)}.")
    if path.is_dir():
        raise ConfigError(f"{path} is a folder. Name a file.")
    if not path.absolute().parent.is_dir():
        raise ConfigError(f"{path}: the folder {path.parent} does not exist.")
    return path


def write_output(path: FilePath, tables: Iterable[pa.Table]) -> None:
    """Write the pieces of one table; there must be at least one."""
    path = check_output(path)
    with replacing(path) as temporary, temporary.open("wb") as sink:
        write_tables(sink, path.suffix.lower()[1:], tables)


def write_tables(sink: IO[bytes], form: str, tables: Iterable[pa.Table]) -> None:
    remaining = iter(tables)
    first = next(remaining)
    allow_nanoseconds(first.schema)
    pieces = chain([first], remaining)
    if form == "parquet":
        _write_parquet(sink, map(_with_distinct_names, pieces))
    elif form in ("json", "jsonl"):
        _write_json(sink, map(_with_distinct_names, pieces), as_lines=form == "jsonl")
    else:
        _write_delimited(sink, first.column_names, pieces, "\t" if form == "tsv" else ",")


def _with_distinct_names(table: pa.Table) -> pa.Table:
    """A second `title` becomes `title_1`. A JSON object would hold only one of the two."""
    taken = set(table.column_names)
    if len(taken) == table.num_columns:
        return table
    names: list[str] = []
    for name in table.column_names:
        if name in names:
            name = next(numbered for number in count(1) if (numbered := f"{name}_{number}") not in taken)
            taken.add(name)
        names.append(name)
    return table.rename_columns(names)


def _write_parquet(sink: IO[bytes], tables: Iterable[pa.Table]) -> None:
    pieces = map(_intervals_as_text, tables)
    first = next(pieces)
    texts = [field.name for field in first.schema if pa.types.is_string(field.type)]
    with pq.ParquetWriter(sink, first.schema, use_dictionary=texts) as writer:
        for table in chain([first], pieces):
            writer.write_table(table)


def _write_json(sink: IO[bytes], tables: Iterable[pa.Table], *, as_lines: bool) -> None:
    rows = (to_json(row) for table in tables for batch in table.to_batches(4096) for row in batch.to_pylist())
    if as_lines:
        sink.writelines(f"{row}\n".encode() for row in rows)
        return
    sink.write(b"[")
    sink.writelines(f"{',' if number else ''}\n{row}".encode() for number, row in enumerate(rows))
    sink.write(b"\n]\n")


def _write_delimited(sink: IO[bytes], names: list[str], tables: Iterable[pa.Table], delimiter: str) -> None:
    header = io.StringIO()
    csv.writer(header, delimiter=delimiter, lineterminator="\n").writerow(_inert(pa.array(names)).to_pylist())
    sink.write(header.getvalue().encode())
    options = pa_csv.WriteOptions(include_header=False, delimiter=delimiter)
    for table in map(_intervals_as_text, tables):
        pa_csv.write_csv(pa.table([_inert(column) for column in table.columns], table.column_names), sink, options)


def _intervals_as_text(table: pa.Table) -> pa.Table:
    """Arrow writes SQL's intervals to neither CSV nor Parquet."""
    for position, field in enumerate(table.schema):
        if pa.types.is_interval(field.type):
            texts = pa.array(map(_fit_for_json, table[position].to_pylist()), pa.string())
            table = table.set_column(position, field.name, texts)
    return table


def to_json(value: Any, indent: int | None = None) -> str:
    """Strict JSON: NaN and infinity become null."""
    return printable_json(json.dumps(_fit_for_json(value), indent=indent, ensure_ascii=False, default=str))


def _fit_for_json(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _fit_for_json(item) for key, item in value.items()}
    if isinstance(value, pa.MonthDayNano):
        return _iso_duration(value)
    if isinstance(value, list | tuple):
        return [_fit_for_json(item) for item in value]
    if isinstance(value, Decimal):
        return int(value) if value == value.to_integral_value() else float(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _iso_duration(interval: pa.MonthDayNano) -> str:
    """Arrow has no text for SQL's intervals."""
    return f"P{interval.months}M{interval.days}DT{Decimal(interval.nanoseconds) / 10**9:f}S"


def _inert(column: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    if pa.types.is_nested(column.type):
        column = pa.array([None if value is None else to_json(value) for value in column.to_pylist()], pa.string())
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if not (pa.types.is_string(column.type) or pa.types.is_large_string(column.type)):
        return column
    is_number = pc.match_substring_regex(column, r"^[-+]\d+(\.\d+)?$")
    return pc.if_else(is_number, column, pc.replace_substring_regex(column, r"^(\s*[=+\-@]|[\t\r])", r"'\1"))
