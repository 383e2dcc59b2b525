"""DuckDB as a workbench: sorting and grouping that spills to disk, and quoting for its SQL."""

import glob
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from citehop.engine.threads import thread_count
from citehop.featurestore.budgets import budget_bytes
from citehop.featurestore.files import TEMPORARY_SUFFIX
from citehop.schemas.deferred import duckdb
from citehop.schemas.errors import LimitError

if TYPE_CHECKING:
    Connection = duckdb.DuckDBPyConnection
else:
    Connection = Any  # naming the class would import DuckDB

_LEAST_MEMORY, _MOST_MEMORY = 3 << 26, 1 << 31


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


def literal(text: object) -> str:
    return "'" + str(text).replace("'", "''") + "'"


def parquet_source(paths: list[Path], *, by_name: bool = False) -> str:
    """SQL that reads exactly these files, whatever their paths hold. `by_name` lets their columns differ."""
    # Hive partitioning would turn a folder named `year=2024` into a column.
    escaped = (literal(glob.escape(str(path))) for path in paths)
    return f"read_parquet([{', '.join(escaped)}], hive_partitioning = false, union_by_name = {by_name})"


def connect(**settings: str) -> Connection:
    connection = duckdb.connect(config={"threads": thread_count(), "autoinstall_known_extensions": False, **settings})
    connection.execute("SET enable_progress_bar = false")
    # Both would otherwise be the machine's. GLOBAL reaches the connection's cursors too.
    connection.execute("SET GLOBAL TimeZone = 'UTC'; SET GLOBAL Calendar = 'gregorian'")
    return connection


def all_integers(connection: Connection, ids: str) -> bool:
    """Whether every value of the one-column query `ids` survives the round trip through BIGINT."""
    spoilers = f"SELECT 1 FROM ({ids}) t(id) WHERE try_cast(id AS BIGINT)::TEXT IS DISTINCT FROM id::TEXT LIMIT 1"
    return not connection.execute(spoilers).fetchall()


@contextmanager
def workbench(root: Path | None = None) -> Iterator[tuple[Connection, Path]]:
    """A connection and a scratch folder inside the store, or else among temporary files; both are gone afterwards."""
    memory = min(max(budget_bytes() // 4, _LEAST_MEMORY), _MOST_MEMORY)
    try:
        with (
            tempfile.TemporaryDirectory(TEMPORARY_SUFFIX, ".", root) as folder,
            connect(
                temp_directory=folder,
                memory_limit=f"{memory}B",
                threads=str(min(thread_count(), memory // _LEAST_MEMORY * 2)),
            ) as connection,
        ):
            yield connection, Path(folder)
    except duckdb.OutOfMemoryException as error:
        raise LimitError(f"Sorting ran out of memory or disk ({str(error).splitlines()[0]}). Raise --memory.") from None
    except duckdb.IOException as error:
        raise OSError(str(error)) from None
