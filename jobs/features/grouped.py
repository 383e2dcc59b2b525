"""Features of a pair set whose groups, cross-fitted or periods of time, each see another snapshot.

One snapshot is in memory at a time. Its rows' values wait on disk as pieces, which are then merged part by part.
"""

import shutil
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import nullable
from citehop.featurestore.pairsets import read_part
from citehop.featurestore.snapshots import Groups
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.schemas.graph import Block
from citehop.schemas.progress import progress

_PIECES = "groups"

MakeTask = Callable[[ViewRunner, str, Callable[[Block], np.ndarray]], Task]
"""From a runner, a view and a mask of the keys that are wanted, to the task that computes their values."""


def write_pieces(
    store: Store,
    pairs: str,
    groups: Groups,
    folders: Mapping[str, str],
    make_task: MakeTask,
    executor: str,
    device: str,
) -> dict[str, list[list[str]]]:
    """For each view of `folders`, the pieces by group and then by part. Pieces that exist are not made again."""
    count = len(store.manifest.pairs[pairs].parts)
    pieces: dict[str, list[list[str]]] = {view: [] for view in folders}
    for group, snapshot in enumerate(progress(groups.snapshots, "cross-fit", unit="groups")):
        runner = ViewRunner.for_pairs(store, pairs, device, snapshot)
        for view, folder in folders.items():
            task = partial(make_task, runner, view, partial(_is_of_group, groups, group))
            own = write_parts(store.files, f"{folder}/{_PIECES}/{group}", count, task, view, executor)
            pieces[view].append(own)
    return pieces


def merging_task(store: Store, pairs: str, groups: Groups, columns: list[str], pieces: list[list[str]]) -> Task:
    files, ids, axis, pair_set = store.files, store.ids, store.time_axis, store.manifest.pairs[pairs]

    def task(number: int) -> pa.Table:
        part = read_part(files, pair_set, number)
        block = part.block(ids, axis)
        group_of_key = groups.of_keys(block)
        values = np.empty((len(columns), len(block)), np.float32)
        for group, parts in enumerate(pieces):
            piece = files.read_table(parts[number], columns)
            values[:, group_of_key == group] = [column.to_numpy() for column in piece.columns]
        return pa.table([*part.keys.columns, *map(nullable, values)], [*part.keys.column_names, *columns])

    return task


def remove_pieces(store: Store, folder: str) -> None:
    shutil.rmtree(store.path / folder / _PIECES, ignore_errors=True)


def _is_of_group(groups: Groups, group: int, block: Block) -> np.ndarray:
    return groups.of_keys(block) == group
