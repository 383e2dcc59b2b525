"""Immutable files, each named after a hash of its bytes and written whole or not at all.

## Faults

After any of these, run the same command again. It redoes only what is missing, and ends as an undisturbed run does.

| fault | what happens |
|---|---|
| the process is killed | Finished parts stay, and nothing half-written is served. `gc` removes temporary files |
| Ctrl-C | The command exits 130 at once, and removes its unfinished outputs |
| the disk is full | The command exits 2 and names the file |
| the store is read-only | `sql`, `status`, `verify` and exports of fresh features work. Writers exit 2 |
| the install folder is read-only | Kernels are cached in `NUMBA_CACHE_DIR` or the user's cache folder, if they can be |
| a second writer starts | It says so and waits |
| a job writes during a read | The reader sees the old version or the new, whole |
| a file is damaged or missing | `verify` names it, and the job that made it rebuilds it |
| on Windows, a file is open | A writer tries for four seconds and then names it. `gc` leaves it for next time |

A damaged source or pair set needs its original file. Jobs and `Store.features` check each file's hash as they read it.
SQL does not, so run `verify` on a store that you doubt.
"""

import io
import os
import sys
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from citehop.schemas.errors import DamagedFileError
from citehop.schemas.manifest import KEY_COLUMNS, content_hash

Result = TypeVar("Result")

MANIFEST = "manifest.json"
LOCK = "write.lock"
FOLDERS = (
    *("sources", "dataset", "matrices", "versions", "pairs"),
    *("features", "fitted", "models", "scores", "runs", "answers"),
)
TEMPORARY_SUFFIX = ".citehop-tmp"
# Small enough that SQL for one author decodes little else.
ROW_GROUP_ROWS = 16_384
PIECE_ROWS = 1 << 19  # of a narrow table that is too long to hold

_IS_WINDOWS = sys.platform == "win32"
_PAUSES = [0.001 * 2**attempt for attempt in range(12)]  # seconds; four in all

unfinished: set[Path] = set()
"""Temporary files and folders being written, for a process that is about to end at once to remove."""


def when_free(action: Callable[[], Result]) -> Result:
    """Windows refuses to rename over a file that is open, and to open one in mid-rename. Both soon pass."""
    for pause in _PAUSES if _IS_WINDOWS else ():
        try:
            return action()
        except PermissionError:
            time.sleep(pause)
    return action()


def remove_file(path: Path) -> bool:
    """Whether the file is gone. Windows keeps one that a program has open; it is left for a later `gc`."""
    try:
        path.unlink(missing_ok=True)
    except PermissionError:
        if not _IS_WINDOWS:
            raise
        return False
    return True


@contextmanager
def _temporary_beside(path: Path) -> Iterator[Path]:
    """A path in the same folder, which is gone afterwards. An error of the disk is reported as one of `path`."""
    temporary = path.with_name(f".{uuid.uuid4().hex}{TEMPORARY_SUFFIX}")
    unfinished.add(temporary)
    try:
        yield temporary
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from None
    finally:
        remove_file(temporary)
        unfinished.discard(temporary)


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """A temporary path that becomes `path` if the body succeeds. `durable` also outlasts a power cut."""
    with _temporary_beside(path) as temporary:
        yield temporary
        if durable:
            with temporary.open("rb+") as file:
                os.fsync(file.fileno())
        when_free(lambda: temporary.replace(path))


def hash_file(path: Path) -> str:
    digest = xxhash.xxh3_64()
    with path.open("rb") as file:
        while chunk := file.read(1 << 20):
            digest.update(chunk)
    return digest.hexdigest()


def hash_table(table: pa.Table) -> str:
    """A hash of the values of some flat columns, however they lie in memory."""
    digest = xxhash.xxh3_64()
    for column in table.columns:
        if pa.types.is_string(column.type):
            for start in range(0, len(column), ROW_GROUP_ROWS):
                texts = column[start : start + ROW_GROUP_ROWS].to_pylist()
                digest.update("\0".join(["", *texts] if start else texts).encode())
        else:
            digest.update(np.ascontiguousarray(column.to_numpy()).data)
    return digest.hexdigest()


def _write_parquet(sink: Path | pa.NativeFile, pieces: Iterable[pa.Table]) -> None:
    remaining = iter(pieces)
    rows = next(remaining)
    with pq.ParquetWriter(
        sink,
        rows.schema,
        compression="lz4",
        # Dictionaries and statistics of floats cost more time than all the rest of writing.
        use_dictionary=["author"],
        write_statistics=[name for name in rows.column_names if name in (*KEY_COLUMNS, "citing", "row")],
    ) as writer:
        for piece in filter(len, remaining):
            # Only whole row groups are written, so that the file does not depend on where the pieces end.
            if whole := len(rows) - len(rows) % ROW_GROUP_ROWS:
                writer.write_table(rows[:whole], ROW_GROUP_ROWS)
            rows = pa.concat_tables([rows[whole:], piece])
        writer.write_table(rows, ROW_GROUP_ROWS)


class Files:
    """The files under a store's folder. Names are relative, so the folder can be moved."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.added: list[str] = []  # the files that were not there until they were written through this object
        self._held: dict[str, pa.Buffer] = {}

    def hold(self, names: Iterable[str]) -> None:
        """Keep these tables and texts readable through this object, even once `gc` has removed them.

        They are mapped and not read, which takes neither memory nor one of the few files that a process may open.
        """
        for name in names:
            with suppress(FileNotFoundError), pa.memory_map(str(self.root / name)) as file:
                self._held[name] = file.read_buffer()

    @contextmanager
    def undoing_on_error(self) -> Iterator[None]:
        """If the body fails, remove the files that it added."""
        start = len(self.added)
        try:
            yield
        except BaseException:
            for name in self.added[start:]:
                remove_file(self.root / name)
            raise

    def write_bytes(self, stem: str, suffix: str, *chunks: bytes | memoryview, durable: bool = True) -> str:
        digest = xxhash.xxh3_64()
        for chunk in chunks:
            digest.update(chunk)
        name = f"{stem}-{digest.hexdigest()}{suffix}"
        if not self.is_intact(name):
            with self._adding(name, durable) as temporary, temporary.open("wb") as file:
                file.writelines(chunks)
        return name

    def write_table(self, stem: str, table: pa.Table, *, durable: bool = True) -> str:
        sink = pa.BufferOutputStream()
        _write_parquet(sink, [table])
        return self.write_bytes(stem, ".parquet", memoryview(sink.getvalue()), durable=durable)

    def write_pieces(self, stem: str, pieces: Iterable[pa.Table]) -> str:
        """One table from one or more pieces, of which only one is held at a time."""
        with _temporary_beside(self.root / Path(stem).parent) as written:
            _write_parquet(written, pieces)
            name = f"{stem}-{hash_file(written)}.parquet"
            if not self.is_intact(name):
                with self._adding(name, durable=True) as temporary:
                    written.rename(temporary)
        return name

    def _adding(self, name: str, durable: bool) -> AbstractContextManager[Path]:
        if not (self.root / name).exists():
            self.added.append(name)
        (self.root / name).parent.mkdir(parents=True, exist_ok=True)
        return replacing(self.root / name, durable=durable)

    def write_array(self, stem: str, array: np.ndarray, *, durable: bool = True) -> str:
        sink = io.BytesIO()
        if array.ndim and array.size and array.dtype.kind in "iuf" and array.flags.c_contiguous:  # needs no copy
            np.lib.format.write_array_header_1_0(sink, np.lib.format.header_data_from_array_1_0(array))
            return self.write_bytes(stem, ".npy", sink.getbuffer(), array.data.cast("B"), durable=durable)
        np.save(sink, array, allow_pickle=False)
        return self.write_bytes(stem, ".npy", sink.getbuffer(), durable=durable)

    def read_bytes(self, name: str) -> bytes:
        try:
            data = (self.root / name).read_bytes()
        except FileNotFoundError:
            if name not in self._held:
                raise self._damaged(name, "is missing") from None
            data = self._held[name].to_pybytes()
        if xxhash.xxh3_64_hexdigest(data) != content_hash(name):
            raise self._damaged(name, "is not what was written")
        return data

    def read_table(self, name: str, columns: list[str] | None = None) -> pa.Table:
        return pq.ParquetFile(pa.BufferReader(self.read_bytes(name))).read(columns, use_threads=False)

    def read_pieces(self, name: str, columns: list[str] | None, rows: int = ROW_GROUP_ROWS) -> Iterator[pa.Table]:
        """About `rows` at a time."""
        source = pa.BufferReader(self.read_bytes(name)) if self._is_read_from_memory(name) else self.checked_path(name)
        with pq.ParquetFile(source) as file:
            groups, step = range(file.num_row_groups), max(rows // ROW_GROUP_ROWS, 1)
            for first in groups[::step]:
                yield file.read_row_groups(groups[first : first + step], columns, use_threads=False)

    def _is_read_from_memory(self, name: str) -> bool:
        return name in self._held and not (self.root / name).exists()

    def open_table(self, name: str) -> pq.ParquetFile:
        """For reading columns later. While it is open, `gc` cannot take it away."""
        return pq.ParquetFile(pa.OSFile(str(self.checked_path(name))))

    def read_array(self, name: str) -> np.ndarray:
        return np.load(self.checked_path(name), allow_pickle=False)

    def map_array(self, name: str) -> np.ndarray:
        """The file's pages are shared with every other process that maps it, and outlast `gc`.

        A page is copied if it is written to. To numba, a read-only array is another type, with kernels of its own.
        """
        return np.asarray(np.load(self.checked_path(name), mmap_mode="c", allow_pickle=False))

    def checked_path(self, name: str) -> Path:
        """The path of an intact file, for readers that open it themselves."""
        if not self.is_intact(name):
            raise self._damaged(name, "is missing or is not what was written")
        return self.root / name

    def is_intact(self, name: str) -> bool:
        return (self.root / name).is_file() and hash_file(self.root / name) == content_hash(name)

    def are_intact(self, names: Iterable[str]) -> bool:
        return all(map(self.is_intact, names))

    def size(self, names: list[str]) -> int:
        return sum(path.stat().st_size for name in names if (path := self.root / name).is_file())

    def _damaged(self, name: str, how: str) -> DamagedFileError:
        return DamagedFileError(f"{self.root / name} {how}. Run the job that made it again to rebuild it.")
