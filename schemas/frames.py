"""Tables in memory at the library's edge: pandas, Arrow or Polars outside, and Arrow inside."""

import os
from typing import Annotated, Any, Literal, Protocol, TypeAlias, get_args, runtime_checkable

import pyarrow as pa

from citehop.schemas.deferred import DataFrame
from citehop.schemas.errors import ConfigError, InputError, require_extra

TableKind = Literal["pandas", "arrow", "polars"]

# A union would make a type checker refuse every method that the three do not share.
Table: TypeAlias = Annotated[Any, "a pandas, Arrow or Polars table, as `to` says"]


@runtime_checkable
class ArrowStream(Protocol):
    """Whatever hands its rows to Arrow, such as a Polars table or a DuckDB relation."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> Any: ...


TableSource: TypeAlias = str | os.PathLike[str] | DataFrame | pa.Table | ArrowStream
"""What users may give for a table: a file, or a pandas, Arrow or Polars table."""


def check_kind(to: str) -> None:
    """A job calls this first, so that nobody waits for a table that cannot be handed over."""
    if to not in get_args(TableKind):
        raise ConfigError(f"`to` must be 'pandas', 'arrow' or 'polars', not {to!r}.")
    if to == "polars":
        require_extra("polars", "to='polars'")


def check_batch_rows(batch_rows: int | None) -> None:
    if batch_rows is not None and batch_rows < 1:
        raise ConfigError(f"batch_rows must be 1 or more, not {batch_rows}.")


def convert(table: pa.Table, to: TableKind) -> Table:
    check_kind(to)
    if to == "polars":
        import polars

        return polars.from_arrow(table)
    return table.to_pandas() if to == "pandas" else table


def as_source(source: TableSource) -> str | os.PathLike[str] | DataFrame | pa.Table:
    """What the readers take. They look at a table several times, and a stream can be read only once."""
    if isinstance(source, str | os.PathLike | DataFrame):  # a pandas stream would bring the index as a column
        return source
    if not isinstance(source, ArrowStream):
        raise InputError(
            f"A {type(source).__name__} is no table. Give a file's name, or a pandas, Arrow or Polars table; "
            "collect a lazy one first."
        )
    return _read_stream(source)


def is_column(value: object) -> bool:
    """Whether it has one dimension. Such a thing may offer Arrow's stream interface, as a table does."""
    return len(getattr(value, "shape", ())) == 1 or isinstance(value, pa.ChunkedArray | pa.Array)


def _read_stream(stream: ArrowStream) -> pa.Table:
    try:
        table = pa.RecordBatchReader.from_stream(stream).read_all()
    except pa.ArrowException as error:
        raise InputError(f"The {type(stream).__name__} cannot be read as a table ({error}).") from None
    columns = [_plain_column(column) for column in table.columns]
    return pa.table(columns, table.column_names)


def _plain_column(column: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_dictionary(column.type):  # Arrow cannot decode a dictionary of views
        values = _plain_type(column.type.value_type)
        return pa.chunked_array([part.dictionary.cast(values).take(part.indices) for part in column.chunks], values)
    return column.cast(_plain_type(column.type))


def _plain_type(kind: pa.DataType) -> pa.DataType:
    """Polars holds text as views, which few of Arrow's functions take."""
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_plain_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct([field.with_type(_plain_type(field.type)) for field in kind])
    return kind
