"""Features of a pair set whose groups, cross-fitted or periods of time, each see another snapshot.

The keys are read and dealt once. One snapshot is in memory at a time, and its keys' values wait on disk as pieces,
which are then merged part by part. There may be thousands, so a piece is one column: each feature's values in turn.
"""

import shutil
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property, partial

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import nullable
from citehop.featurestore.pairsets import read_part
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner, stored_inputs
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import Block
from citehop.schemas.progress import progress

_PIECES = "pieces"


class GroupedFeatures:
    """Computes views of one pair set, group by group."""

    def __init__(self, store: Store, catalog: Catalog, pairs: str, executor: str, device: str) -> None:
        self._store, self._catalog, self._pairs, self._executor, self._device = store, catalog, pairs, executor, device
        # view → for each part, the file of each group that has keys in it
        self.pieces: dict[str, list[dict[int, str]]] = {}

    def write_pieces(self, columns: Mapping[str, list[str]], folders: Mapping[str, str]) -> None:
        """Compute these columns of each view, under its folder. Pieces that exist are not made again."""
        snapshots = self._store.groups(self._pairs).snapshots
        dealing = fingerprint(snapshots)
        uses = {use for view in columns for use in self._catalog.record(view).uses}
        self.pieces |= {view: [{} for _ in self._dealt] for view in columns}
        for group, snapshot in enumerate(progress(snapshots, "snapshots", unit="groups")):
            runner = ViewRunner.for_pairs(self._store, self._pairs, self._device, snapshot)
            numbers = [number for number, (_, group_of_key) in enumerate(self._dealt) if group in group_of_key]
            for view, names in columns.items():
                folder = f"{folders[view]}/{_PIECES}/{fingerprint(names, dealing)}-{group}"
                make_task = partial(self._piece_task, runner, uses, view, names, group, numbers)
                files = write_parts(self._store.files, folder, len(numbers), make_task, view, self._executor)
                for number, file in zip(numbers, files, strict=True):
                    self.pieces[view][number][group] = file

    def merging_task(self, view: str, names: list[str]) -> Task:
        files, pair_set, pieces = self._store.files, self._store.manifest.pairs[self._pairs], self.pieces[view]
        groups = [group_of_key for _, group_of_key in self._dealt]

        def task(number: int) -> pa.Table:
            keys = read_part(files, pair_set, number).keys
            own = (files.read_table(file)["values"].to_numpy() for file in pieces[number].values())
            by_group = np.hstack([values.reshape(len(names), -1) for values in own])
            place_of_key = np.empty(len(keys), np.int64)
            place_of_key[np.argsort(groups[number], kind="stable")] = np.arange(len(keys))
            columns = (nullable(values.take(place_of_key)) for values in by_group)
            return pa.table([*keys.columns, *columns], [*keys.column_names, *names])

        return task

    @cached_property
    def _dealt(self) -> list[tuple[Block, ndarray]]:
        """Each part's keys, and the group of each key."""
        store = self._store
        pair_set, groups = store.manifest.pairs[self._pairs], store.groups(self._pairs)
        ids, axis = store.ids, store.time_axis

        def deal(number: int) -> tuple[Block, ndarray]:
            block = read_part(store.files, pair_set, number).block(ids, axis)
            return block, groups.of_keys(block).astype(np.int16)

        return list(map_in_threads(deal, range(len(pair_set.parts))))

    def _piece_task(
        self, runner: ViewRunner, uses: set[str], name: str, names: list[str], group: int, numbers: list[int]
    ) -> Task:
        runner.graph(uses)  # loaded once for all the views, which then share its matrices
        view = self._catalog.view(name)
        produce, inputs_of = runner.prepare(view, names), stored_inputs(self._store, self._pairs, view)
        masks = [self._dealt[number][1] == group for number in numbers]
        blocks = [self._dealt[number][0].where(mask) for number, mask in zip(numbers, masks, strict=True)]

        def task(piece: int) -> pa.Table:
            inputs = {column: values[masks[piece]] for column, values in inputs_of(numbers[piece]).items()}
            columns = produce(replace(blocks[piece], features=inputs))
            return pa.table({"values": np.concatenate([columns[own] for own in names])})

        return task


def remove_pieces(store: Store, folder: str) -> None:
    shutil.rmtree(store.path / folder / _PIECES, ignore_errors=True)
