"""Queries as the store keeps them: shards of a wide table, in the input's order and with the user's ids."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.readers.inputs import digest_files
from citehop.featurestore.readers.queries import read_queries
from citehop.featurestore.readers.tables import Tabular
from citehop.featurestore.store import Store
from citehop.featurestore.timeaxis import TimeAxis, are_dates
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.progress import progress
from citehop.schemas.tables import Layout

TABLE, SCORES_TABLE = "rank_queries", "rank_scores"


class Queries(NamedTuple):
    """In dense indices, with times on the dataset's axis. Each row of `lists` holds candidates; 0 is padding."""

    source: np.ndarray
    time: np.ndarray
    lists: np.ndarray
    horizon: np.ndarray  # nothing is known from this time on

    def take(self, rows: np.ndarray | slice) -> "Queries":
        return Queries(*(column[rows] for column in self))


@dataclass(frozen=True)
class QueryShards:
    files: Files
    parts: list[str]
    axis: TimeAxis

    def __len__(self) -> int:
        return len(self.parts)

    def read(self, number: int, ids: Vocabularies) -> tuple[Queries, pa.Array]:
        """A shard, and those of its candidates that `ids` lacks."""
        table = self.files.read_table(self.parts[number])
        cells = pa.concat_arrays([chunk for column in table.columns[2:] for chunk in column.chunks])
        candidates, time = ids["paper"].encode(cells), self.axis.of_keys(_checked_times(table, self.axis))
        lists = np.ascontiguousarray(candidates.reshape(-1, len(table)).T)
        strangers = cells.take(np.flatnonzero(candidates == 0)).unique().cast(pa.string())
        return Queries(ids["author"].encode(table["source"]), time, lists, time), strangers


def store_queries(store: Store, source: Tabular, layout: Layout) -> QueryShards:
    """Make `source` the SQL table `rank_queries`. A file that the store holds already is not read again."""
    files, parts = store.files, store.manifest.tables.get(TABLE, [])
    axis = store.time_axis
    is_file = isinstance(source, str | os.PathLike)
    folder = f"pairs/queries-{digest_files([Path(source)], layout) if is_file else 'table'}"
    if not (is_file and parts and parts[0].startswith(folder) and files.are_intact(parts)):
        with store.editing() as draft, files.undoing_on_error():
            draft.tables.pop(SCORES_TABLE, None)
            shards = progress(read_queries(source, layout), "read queries", unit="shards")
            parts = draft.tables[TABLE] = []
            for number, shard in enumerate(shards):
                _checked_times(shard, axis)
                parts.append(files.write_table(f"{folder}/part-{number:05}", shard, durable=False))
    return QueryShards(files, parts, axis)


def _checked_times(shard: pa.Table, axis: TimeAxis) -> np.ndarray:
    times = shard["time"].to_numpy()
    axis.check_keys(times, "A query", are_dates=are_dates(shard))
    return times
