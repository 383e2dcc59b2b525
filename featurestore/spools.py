"""Tables that are too long to hold: waiting on disk, and cut into even pieces."""

import tempfile
import weakref
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import IO

import pyarrow as pa

from citehop.featurestore.budgets import window_bytes


class Spool:
    """Tables to be read again, by their numbers. Those that overfill a window of memory wait in a temporary file."""

    def __init__(self, tables: Iterable[pa.Table] = ()) -> None:
        self.rows = 0
        self._room = window_bytes()
        self._tables: list[pa.Table | slice] = []  # or where it lies in the file
        self._file_size = 0
        for table in tables:
            self.add(table)

    def add(self, table: pa.Table) -> int:
        self.rows += len(table)
        self._room -= table.nbytes
        self._tables.append(table if self._room >= 0 else self._write(table))
        return len(self._tables) - 1

    def __getitem__(self, number: int) -> pa.Table:
        held = self._tables[number]
        if not isinstance(held, slice):
            return held
        self._file.seek(held.start)
        return pa.ipc.open_stream(self._file.read(held.stop - held.start)).read_all()

    def __iter__(self) -> Iterator[pa.Table]:
        return map(self.__getitem__, range(len(self._tables)))

    def _write(self, table: pa.Table) -> slice:
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema) as writer:
            writer.write_table(table)
        start = self._file.seek(self._file_size)
        try:
            self._file_size += self._file.write(sink.getvalue())
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, error.strerror, tempfile.gettempdir()) from None
        return slice(start, self._file_size)

    @cached_property
    def _file(self) -> IO[bytes]:
        file = tempfile.TemporaryFile()  # noqa: SIM115 (it lasts as long as the spool)
        weakref.finalize(self, file.close)
        return file


class RowStream:
    """The pieces of one table, from which any number of rows can be taken in turn."""

    def __init__(self, pieces: Iterable[pa.Table]) -> None:
        self._pieces = iter(pieces)
        self._waiting = next(self._pieces)

    def take(self, count: int) -> pa.Table:
        """Fewer at the table's end."""
        while len(self._waiting) < count and (piece := next(self._pieces, None)) is not None:
            self._waiting = pa.concat_tables([self._waiting, piece])
        taken, self._waiting = self._waiting[:count], self._waiting[count:]
        return taken
