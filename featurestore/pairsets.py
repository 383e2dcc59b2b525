"""Pair sets: users' rows, sorted by key and cut into blocks of authors.

## Pair sets

A pair set is named rows of `author` and `paper`, with any of `label`, `weight`, `time` and `query`. It is read as [Edge
lists] are, and a third column with no name is the label. The set remembers the order and the repeats of its rows.

Its features are computed on a *snapshot* of the graph:

- An **unlabelled** set sees the whole graph. A pair that is already a read has features that show it, so do not train
  on those.
- A **labelled** set sees the graph without its pairs, whether their label is 1 or 0. Where reads come from a
  bibliography, the papers that make those reads are gone, with their references and authorships.
- A **timed** row sees the graph as of its own time: see [Periods]. With labels, the set's pairs also leave any reads
  that have no dates.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.files import PIECE_ROWS, Files, hash_table
from citehop.featurestore.scratch import Connection, all_integers, parquet_source, workbench
from citehop.featurestore.timeaxis import TimeAxis, are_dates, load_axis
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Dataset, PairSet, Snapshot

# A block ends at either bound: rows decide its memory, and authors, weighed by their reads, the engine's work.
BLOCK_ROWS = 65_536
BLOCK_AUTHORS = 512

Workload = Callable[[pa.ChunkedArray], np.ndarray]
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
    parts, hashes, distinct = [], [], 0
    with workbench(files.root) as (db, folder):
        rows, earliest = _spool(folder / "rows", chain([first], remaining), first.schema, axis, name)
        source = parquet_source([folder / "rows"])
        typed = f"SELECT * REPLACE ({_id_casts(db, source, first.schema, ids)}) FROM {source}"
        ordered = db.sql(f'FROM ({typed}) ORDER BY {", ".join(key_columns)}, "row"').to_arrow_reader(BLOCK_ROWS)
        unbroken = key_columns[:-1] if "time" in columns else key_columns  # a candidate list stays in one block
        for table in _blocks(ordered, unbroken, _work_of_authors(files, dataset, ids["author"])):
            keys = _index(table, key_columns).keys
            parts.append(files.write_table("pairs/part", table))
            hashes.append(hash_table(keys))
            distinct += len(keys)
    pa.default_memory_pool().release_unused()  # what follows is mostly numpy's, which cannot reuse it
    if snapshot is None:
        snapshot = Snapshot(without=(name,) if "label" in columns else (), before=earliest)
    return PairSet(
        parts=parts,
        keys=fingerprint(key_columns, hashes),
        key_columns=key_columns,
        columns=columns,
        rows=rows,
        distinct=distinct,
        snapshot=snapshot,
    )


def _spool(
    path: Path, batches: Iterable[pa.Table], schema: pa.Schema, axis: TimeAxis | None, name: str
) -> tuple[int, float | None]:
    """Write the rows with their numbers, for sorting. Returns their count and, given an `axis`, their earliest time."""
    rows = 0
    earliest = []  # of each batch: its place on the axis, and the time as it was written
    numbered = schema.insert(0, pa.field("row", pa.int64()))
    with pq.ParquetWriter(path, numbered, use_dictionary=False, compression="lz4") as spool:
        for batch in batches:
            if axis:
                times = batch["time"].to_numpy()
                axis.check_keys(times, f"The pair set {name!r}", are_dates=are_dates(batch))
                placed = axis.of_keys(times)
                earliest.append((placed.min(), times[placed == placed.min()].min()))
            spool.write_table(batch.add_column(0, "row", pa.array(np.arange(rows, rows + len(batch)))))
            rows += len(batch)
    return rows, float(min(earliest)[1]) if earliest else None


def _id_casts(db: Connection, source: str, schema: pa.Schema, ids: Vocabularies) -> str:
    """SQL that makes a column of ids integers if both the dataset's and all of these are, and text otherwise."""
    casts = []
    for column in ("author", "paper", "query"):
        if column not in schema.names:
            continue
        may_be_integers = column == "query" or pa.types.is_integer(ids[column].ids.type)
        are_integers = may_be_integers and (
            pa.types.is_integer(schema.field(column).type) or all_integers(db, f"SELECT {column} FROM {source}")
        )
        casts.append(f"{column}::{'BIGINT' if are_integers else 'TEXT'} AS {column}")
    return ", ".join(casts)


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


def _work_of_authors(files: Files, dataset: Dataset, authors: Vocabulary) -> Workload:
    """An author with n times the mean reads counts as √n authors, since paths are pruned; nobody as less than one."""
    work = np.ones(len(authors))
    if "reads" in dataset.tables:
        reads = np.zeros(len(authors), np.int64)
        for piece in files.read_pieces(dataset.tables["reads"], ["author"], PIECE_ROWS):
            readers = piece["author"].value_counts()
            reads[authors.encode(readers.field("values"))] += readers.field("counts").to_numpy()
        work = np.maximum(reads / reads[reads > 0].mean(), 1) ** 0.5
    return lambda some: work[authors.encode(some)]


def _blocks(ordered: Iterable[pa.RecordBatch], unbroken: tuple[str, ...], work: Workload) -> Iterator[pa.Table]:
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


def _first_cut(rows: pa.Table, unbroken: tuple[str, ...], work: Workload) -> int:
    """Where the first block ends, or 0 if that cannot be told yet."""
    author_starts = np.flatnonzero(_starts(rows, ["author"]))
    key_starts = np.flatnonzero(_starts(rows, {*unbroken, "paper"}))
    row_limit = key_starts[BLOCK_ROWS] if len(key_starts) > BLOCK_ROWS else len(rows)

    # The bound on work may come first.
    work_so_far = work(rows["author"].take(author_starts[:BLOCK_AUTHORS])).cumsum()
    authors_that_fit = max(int(work_so_far.searchsorted(BLOCK_AUTHORS, "right")), 1)
    if len(author_starts) > authors_that_fit and author_starts[authors_that_fit] <= row_limit:
        return int(author_starts[authors_that_fit])
    if row_limit == len(rows):  # neither bound is reached yet
        return 0

    # The bound on rows comes first: cut before the author who crosses it.
    crossing_author = author_starts[author_starts <= row_limit][-1]
    if crossing_author > 0:
        return int(crossing_author)

    # That is the first author, who is cut at the next place that allows it.
    run_starts = np.flatnonzero(_starts(rows, unbroken))
    later_runs = run_starts[run_starts >= row_limit]
    return int(later_runs[0]) if len(later_runs) else 0
