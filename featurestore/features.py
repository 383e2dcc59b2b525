"""Reading stored features, part by part or in the input's row order.

## Stored features

Every feature is a float32. A missing value is NULL in the store and NaN in exports. A value depends on the snapshot and
the pair alone, and an author or paper that the dataset lacks counts as a node with no edges.

Where a set names single columns, the views `counts`, `highorder`, `peers` and `support`, and those of the kinds `paths`
and `attributes`, compute and store just those. They add others when a later job or query names them, and such a query
waits for any other writer. `SELECT *` shows the columns that are stored, and `materialize VIEW` always gives the whole
view. Other views keep all their columns, and so does a view on which another `depends`.

Features become *stale* when their data, their parameters or their view's code changes, as it may in an upgrade. The
command that made them makes them again. Until then, only `--stale` reads them. A stale model keeps its trees, its rows
in `oof` and its figures in `runs`.
"""

import tempfile
from bisect import bisect_left
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.engine.threads import map_in_threads, thread_count, use_threads
from citehop.featurestore.budgets import require_disk, require_room, window_bytes
from citehop.featurestore.files import Files
from citehop.featurestore.pairsets import BLOCK_ROWS, Part, read_part
from citehop.featurestore.spools import Spool
from citehop.schemas.errors import PartlyStoredError, StaleError
from citehop.schemas.manifest import KEY_COLUMNS, Manifest, PairSet

Selection = Mapping[str, Sequence[str]]
"""Columns by view, in order."""

_VALUES = "values"
_BYTES_OF_KEYS = 64  # of a row's own columns, while they are put in order


def column_names(selection: Selection) -> list[str]:
    return [column for columns in selection.values() for column in columns]


def nullable(values: np.ndarray) -> pa.Array:
    """NaN as null, since SQL takes NaN for a number above all others."""
    return pa.array(values, from_pandas=bool(len(values) and np.isnan(values.max())))


def stored_selection(files: Files, manifest: Manifest, pairs: str, feature_set: str) -> Selection:
    """A view's or set's columns as they were last stored, fresh or not, if they still belong to the pair set's rows."""
    pair_set, selection = manifest.pair_set(pairs), dict(manifest.feature_set(feature_set))
    for view, columns in selection.items():
        stored = manifest.features.get(pairs, {}).get(view)
        if stored is None:
            continue
        if manifest.is_fresh(pairs, view):
            selection[view] = manifest.stored_columns(pairs, view) if view == feature_set else columns
            continue
        names = pq.read_schema(files.checked_path(stored.parts[0])).names
        if not _has_keys_of(files, stored.parts, names, pair_set):
            raise StaleError(
                f"View {view!r} was made for other rows than {pairs!r} holds now. "
                f"`citehop sql --stale` reads it with its own keys, as the table {pairs}.{view}."
            )
        held = [name for name in names if name not in KEY_COLUMNS]
        selection[view] = held if view == feature_set else [column for column in columns if column in held]
    return selection


def _has_keys_of(files: Files, parts: list[str], names: list[str], pair_set: PairSet) -> bool:
    keys = [name for name in names if name in KEY_COLUMNS]
    return len(parts) == len(pair_set.parts) and all(
        files.read_table(part, keys).equals(read_part(files, pair_set, number).keys)
        for number, part in enumerate(parts)
    )


class FeatureReader:
    """Some columns of one pair set, as one version of the manifest has them. Stale views are refused unless `stale`."""

    def __init__(
        self, files: Files, manifest: Manifest, pairs: str, selection: Selection, *, stale: bool = False
    ) -> None:
        self.pair_set = manifest.pair_set(pairs)
        self.names = column_names(selection)
        for view in selection:
            remedy = f"Run `citehop materialize {view} --pairs {pairs}`."
            if view not in manifest.features.get(pairs, {}):
                raise StaleError(f"View {view!r} of {pairs!r} is not materialized. {remedy}")
            is_fresh = manifest.is_fresh(pairs, view)
            if not (stale or is_fresh):
                raise StaleError(
                    f"View {view!r} of {pairs!r} is stale; `Store.features` reads it as it is with stale=True. {remedy}"
                )
            if is_fresh and not manifest.holds(pairs, {view: selection[view]}):
                raise PartlyStoredError(pairs, view)
        self._files = files
        self._views = [(manifest.features[pairs][view].parts, list(names)) for view, names in selection.items()]

    def __len__(self) -> int:
        return len(self.pair_set.parts)

    def part(self, number: int) -> tuple[Part, np.ndarray]:
        """A part and its features, shaped (columns, distinct keys)."""
        part = read_part(self._files, self.pair_set, number)
        values = np.empty((len(self.names), len(part.keys)), np.float32)
        columns = (
            column for parts, names in self._views for column in self._files.read_table(parts[number], names).columns
        )
        for row, column in zip(values, columns, strict=True):
            np.concatenate([chunk.to_numpy(zero_copy_only=False) for chunk in column.chunks], out=row)
        return part, values

    def of_pair(self, author: int | str, paper: int | str) -> np.ndarray | None:
        """One pair's features, shaped (columns, 1); None if the set lacks it, or is timed."""

        def last_key(part: str) -> tuple[int | str, int | str]:
            rows = self._files.read_table(part, ["author", "paper"])
            return rows["author"][-1].as_py(), rows["paper"][-1].as_py()

        if self.pair_set.key_columns != ("author", "paper"):
            return None
        # The set's ids are of the types that they had when it was added.
        author_type, paper_type = map(type, last_key(self.pair_set.parts[0]))
        if (author_type is int and isinstance(author, str)) or (paper_type is int and isinstance(paper, str)):
            return None
        key = author_type(author), paper_type(paper)
        number = bisect_left(self.pair_set.parts, key, key=last_key, hi=len(self) - 1)
        part, values = self.part(number)
        found = pc.and_(pc.equal(part.keys["author"], key[0]), pc.equal(part.keys["paper"], key[1])).to_numpy()
        return values[:, found] if found.any() else None

    def in_row_order(self) -> tuple[pa.Table, np.ndarray]:
        """The pair set's own columns, and its features shaped (rows, columns)."""
        filled = np.empty((self.pair_set.rows, len(self.names)), np.float32)

        def place(number: int) -> pa.Table:
            part, by_key = self.part(number)
            filled[part.rows["row"].to_numpy()] = part.by_row(by_key).T
            return part.rows

        return self._own_columns(pa.concat_tables(map_in_threads(place, range(len(self))))), filled

    def table(self) -> pa.Table:
        purpose = "Holding these features at once, and not in a file or in batches,"
        require_room(2 * self._row_bytes * self.pair_set.rows, purpose)
        return pa.concat_tables(self._slices(*self.in_row_order(), 16_384))

    def batches(self, batch_rows: int) -> Iterator[pa.Table]:
        """The table in pieces. All is read now, and a long one waits in a temporary file rather than in memory."""
        window_rows = max(window_bytes() // self._row_bytes // batch_rows, 1) * batch_rows
        if self.pair_set.rows <= window_rows:
            return self._slices(*self.in_row_order(), batch_rows)
        require_disk(Path(tempfile.gettempdir()), 4 * len(self.names) * self.pair_set.rows)
        # A part has rows from all over the input, so it is dealt to the windows, and each is then put in order alone.
        spool = Spool()
        windows: list[list[int]] = [[] for _ in range(0, self.pair_set.rows, window_rows)]
        with use_threads(self._threads(BLOCK_ROWS)):
            for rows in map_in_threads(self._sorted_by_row, range(len(self))):
                window, starts = np.unique(rows["row"].to_numpy() // window_rows, return_index=True)
                for number, (start, stop) in zip(window, pairwise([*starts, len(rows)]), strict=True):
                    windows[number].append(spool.add(rows[start:stop]))

        def batches_of(number: int) -> Iterator[pa.Table]:
            first = number * window_rows
            filled = np.empty((min(window_rows, self.pair_set.rows - first), len(self.names)), np.float32)
            own = []
            for rows in map(spool.__getitem__, windows[number]):
                values = pc.list_flatten(rows[_VALUES]).to_numpy()
                filled[rows["row"].to_numpy() - first] = values.reshape(len(rows), -1)
                own.append(rows.drop_columns(_VALUES).take(np.arange(len(rows))))  # a copy, so that the values can go
            return self._slices(self._own_columns(pa.concat_tables(own), first), filled, batch_rows)

        return chain.from_iterable(map(batches_of, range(len(windows))))

    @property
    def _row_bytes(self) -> int:
        return _BYTES_OF_KEYS + 4 * len(self.names)

    def _threads(self, rows: int) -> int:
        """As many as there is room for, if each has pieces of this many rows in hand."""
        return max(min(thread_count(), window_bytes() // (rows * self._row_bytes)), 1)

    def _sorted_by_row(self, number: int) -> pa.Table:
        """A part's rows, with their features as one column of lists."""
        part, by_key = self.part(number)
        order = np.argsort(part.rows["row"].to_numpy())
        values = by_key.T[part.key_of_row[order]]
        lists = pa.FixedSizeListArray.from_arrays(values.ravel(), len(self.names))
        return part.rows.take(order).append_column(_VALUES, lists)

    def _own_columns(self, rows: pa.Table, first: int = 0) -> pa.Table:
        """In order, of all the rows from `first` up to some other."""
        order = np.empty(len(rows), np.int64)
        order[rows["row"].to_numpy() - first] = np.arange(len(rows))
        return rows.select(self.pair_set.columns).take(order)

    def _slices(self, rows: pa.Table, values: np.ndarray, size: int) -> Iterator[pa.Table]:
        def cut(start: int) -> pa.Table:
            own = rows[start : start + size]
            return pa.table([*own.columns, *values[start : start + size].T.copy()], [*own.column_names, *self.names])

        starts = range(0, len(rows), size)
        return map_in_threads(cut, starts) if self._threads(size) == thread_count() else map(cut, starts)
