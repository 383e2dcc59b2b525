"""Pair sets: users' rows, sorted by key and cut into blocks of authors."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.files import Files, hash_table
from citehop.featurestore.scratch import all_integers, parquet_source, workbench
from citehop.featurestore.timeaxis import TimeAxis, are_dates, load_axis
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Dataset, PairSet, Snapshot

# A block ends at either bound: rows decide its memory, and authors, weighed by their reads, the engine's work.
BLOCK_ROWS = 65_536
BLOCK_AUTHORS = 512

Work = Callable[[pa.ChunkedArray], np.ndarray]
"""What each of these authors adds to a block."""


@dataclass(frozen=True)
class Part:
    """One part of a pair set."""

    rows: pa.Table  # with `row`, the position in the input
    keys: pa.Table  # distinct
    key_of_row: np.ndarray

    def block(self, ids: Vocabularies, axis: TimeAxis | None = None) -> Block:
        """The keys in dense indices, with their times placed on the dataset's `axis`, which only timed keys need."""
        extras = {name: self.keys[name].to_numpy() for name in ("time", "query") if name in self.keys.column_names}
        if "time" in extras:
            assert axis is not None
            placed = axis.of_keys(extras["time"])
            if not np.array_equal(placed, extras["time"]):
                # Two dates may fall in one year, and their candidates are still two lists.
                extras = {"time": placed, "query": _starts(self.keys, self.keys.column_names[:-1]).cumsum()}
        return Block(ids["author"].encode(self.keys["author"]), ids["paper"].encode(self.keys["paper"]), **extras)

    def by_row(self, values: np.ndarray) -> np.ndarray:
        """Values whose last axis follows the keys, repeated to follow the rows."""
        return values if len(self.keys) == len(self.rows) else values.take(self.key_of_row, axis=-1)


def read_part(files: Files, pair_set: PairSet, number: int) -> Part:
    return _index(files.read_table(pair_set.parts[number]), pair_set.key_columns)


def write_pair_set(
    files: Files,
    dataset: Dataset,
    name: str,
    batches: Iterable[pa.Table],
    ids: Vocabularies,
    snapshot: Snapshot | None = None,
) -> PairSet:
    """Store rows of author and paper, and any of time, query, label and weight.

    Unless `snapshot` is given, a labelled set sees the graph without its pairs, and a timed set sees
    the relations before its first time.
    """
    remaining = iter(batches)
    first = next(remaining, None)
    if first is None or not len(first):
        raise InputError(f"The pair set {name!r} would be empty: its input has no rows.")
    columns = tuple(first.column_names)
    key_columns: tuple[str, ...] = ("author", "paper")
    if "time" in columns:
        key_columns = ("author", "time", "query", "paper") if "query" in columns else ("author", "time", "paper")
    axis = load_axis(files, dataset) if "time" in columns and snapshot is None else None
    parts, hashes, distinct, earliest = [], [], 0, (np.inf, np.inf)  # its place on the axis, and as it is written
    with workbench(files.root) as (db, folder):
        rows = 0
        with pq.ParquetWriter(
            folder / "rows",
            first.schema.insert(0, pa.field("row", pa.int64())),
            use_dictionary=False,
            compression="lz4",
        ) as spool:
            for batch in chain([first], remaining):
                if axis:
                    times = batch["time"].to_numpy()
                    axis.check_keys(times, f"The pair set {name!r}", are_dates=are_dates(batch))
                    placed = axis.of_keys(times)
                    earliest = min(earliest, (placed.min(), times[placed == placed.min()].min()))
                spool.write_table(batch.add_column(0, "row", pa.array(np.arange(rows, rows + len(batch)))))
                rows += len(batch)
        source = parquet_source([folder / "rows"])
        casts = []
        for column in ("author", "paper", "query"):
            if column in columns:
                numeric = column == "query" or pa.types.is_integer(ids[column].ids.type)
                numeric = numeric and (
                    pa.types.is_integer(first[column].type) or all_integers(db, f"SELECT {column} FROM {source}")
                )
                casts.append(f"{column}::{'BIGINT' if numeric else 'TEXT'} AS {column}")
        typed = f"SELECT * REPLACE ({', '.join(casts)}) FROM {source}"
        ordered = db.sql(f'FROM ({typed}) ORDER BY {", ".join(key_columns)}, "row"').to_arrow_reader(BLOCK_ROWS)
        unbroken = key_columns[:-1] if "time" in columns else key_columns
        for table in _blocks(ordered, unbroken, _work_of_authors(files, dataset, ids["author"])):
            keys = _index(table, key_columns).keys
            parts.append(files.write_table("pairs/part", table))
            hashes.append(hash_table(keys))
            distinct += len(keys)
    if snapshot is None:
        snapshot = Snapshot(
            without=(name,) if "label" in columns else (), before=float(earliest[1]) if "time" in columns else None
        )
    return PairSet(
        parts=parts,
        keys=fingerprint(key_columns, hashes),
        key_columns=key_columns,
        columns=columns,
        rows=rows,
        distinct=distinct,
        snapshot=snapshot,
    )


def _starts(table: pa.Table, columns: Iterable[str]) -> np.ndarray:
    """Whether each row differs from the one before in any of `columns`."""
    starts = np.zeros(len(table), bool)
    starts[0] = True
    for name in columns:
        starts[1:] |= pc.not_equal(table[name][1:], table[name][:-1]).to_numpy()
    return starts


def _index(rows: pa.Table, key_columns: tuple[str, ...]) -> Part:
    starts = _starts(rows, key_columns)
    return Part(rows, rows.select(key_columns).filter(starts), starts.cumsum() - 1)


def _work_of_authors(files: Files, dataset: Dataset, authors: Vocabulary) -> Work:
    """An author with n times the mean reads counts as √n authors, since paths are pruned; nobody as less than one."""
    readers = files.read_table(dataset.tables["reads"], ["author"])["author"].value_counts()
    work = np.ones(len(authors))
    reads = readers.field("counts").to_numpy()
    work[authors.encode(readers.field("values"))] = np.maximum(reads / reads.mean(), 1) ** 0.5
    return lambda some: work[authors.encode(some)]


def _blocks(ordered: Iterable[pa.RecordBatch], unbroken: tuple[str, ...], work: Work) -> Iterator[pa.Table]:
    """Cut sorted rows between authors. Only an author who overfills a block is cut, between runs of `unbroken`.

    Cuts count distinct keys, so repeating a row moves none of them.
    """
    pending = None
    for batch in ordered:
        table = pa.Table.from_batches([batch])
        pending = table if pending is None else pa.concat_tables([pending, table])
        while cut := _first_cut(pending, unbroken, work):
            yield pending[:cut].combine_chunks()
            pending = pending[cut:]
    if pending is not None:
        yield pending.combine_chunks()


def _first_cut(rows: pa.Table, unbroken: tuple[str, ...], work: Work) -> int:
    """Where the first block ends, or 0 if that cannot be told yet."""
    authors = np.flatnonzero(_starts(rows, ["author"]))
    keys = np.flatnonzero(_starts(rows, {*unbroken, "paper"}))
    full = keys[BLOCK_ROWS] if len(keys) > BLOCK_ROWS else len(rows)
    total = work(rows["author"].take(authors[:BLOCK_AUTHORS])).cumsum()
    fitting = max(int(total.searchsorted(BLOCK_AUTHORS, "right")), 1)
    if len(authors) > fitting and authors[fitting] <= full:
        return int(authors[fitting])
    if full == len(rows):
        return 0
    if cut := authors[authors <= full][-1]:
        return int(cut)
    runs = np.flatnonzero(_starts(rows, unbroken))
    return int(runs[runs >= full][0]) if runs[-1] >= full else 0
