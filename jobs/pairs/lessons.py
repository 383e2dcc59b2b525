"""What a stacker learns about strangers: nothing from their own rows, and the rest from masked copies of others."""

from collections.abc import Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.featurestore.groups import Periods, times_of_rows
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys, ViewRunner
from citehop.jobs.pairs.labelled import rows_from, sources_of, training_table
from citehop.models.stacker import Lessons, time_slices
from citehop.models.strangers import (
    Masked,
    capped_for_no_reads,
    even_across_sets,
    known_nodes,
    linked_nodes,
    mask_rows,
    masked_weights,
    neutral_weights,
)
from citehop.schemas.errors import InputError, MissingExtraError, StaleError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import log
from citehop.schemas.training import TrainConfig

# A model scores on the latest graph, so rows that saw a much smaller one count for little.
_FULLNESS_POWER = 3
_FULL_ENOUGH = 0.8
_BLOCKS = 4  # of masked rows, so that threads share them


class Standing(NamedTuple):
    """Per row of a training table."""

    is_stranger: ndarray  # its snapshot knows nothing of its author or of its paper
    weights: ndarray  # to train with
    degrees: ndarray  # in its snapshot, its author's reads and its paper's readers, shaped (2, rows)


def standing_of(store: Store, catalog: Catalog, selection: Selection, rows: pa.Table) -> Standing:
    labels, weights = rows["label"].to_numpy(), rows["weight"].to_numpy()
    is_stranger, is_unlinked = np.zeros((2, len(rows)), bool)
    author, paper = encode_pairs(store.ids, rows)
    degrees = np.zeros((2, len(rows)), np.float32)
    reads, readers = degrees  # which are filled through these
    graph_sizes = set()
    for snapshot, own in snapshots_of_rows(store, rows):
        graph = store.graph(snapshot, ["described"])
        graph_sizes.add(graph.reads.nnz)
        is_stranger[own] = ~known_nodes(graph).hold(author[own], paper[own])
        is_unlinked[own] = ~linked_nodes(graph).papers[paper[own]]
        reads[own], readers[own] = row_degrees(graph.reads)[author[own]], column_degrees(graph.reads)[paper[own]]
    if sees_events(catalog, selection):
        return Standing(np.zeros(len(rows), bool), weights, degrees)
    weights = neutral_weights(labels, weights * _fullness(store, rows) ** _FULLNESS_POWER, is_stranger, is_unlinked)
    sources = [store.manifest.pairs[source] for source in sources_of(rows)]
    # Holdouts draw their negatives fairly, and in time a paper with no readers yet may really be the likelier one.
    if not any(source.drawn or source.snapshot.before is not None for source in sources):
        if len(sources) > 1 and len(graph_sizes) > 1:
            weights = _hiding_the_set(rows, weights)
        weights = capped_for_no_reads(labels, weights, reads)
        weights[~is_unlinked] = capped_for_no_reads(labels[~is_unlinked], weights[~is_unlinked], readers[~is_unlinked])
    return Standing(is_stranger, weights, degrees)


def _hiding_the_set(rows: pa.Table, weights: ndarray) -> ndarray:
    """Trees can tell a row's set from the graph that it sees, so its set must say nothing of its label."""
    labels, sets = rows["label"].to_numpy(), rows["pairs"].combine_chunks().dictionary_encode()
    set_of_row = sets.indices.to_numpy()
    for number, name in enumerate(sets.dictionary.to_pylist()):
        if len(found := np.unique(labels[set_of_row == number])) == 1:
            raise InputError(
                f"Every row of the pair set {name!r} has the label {found[0]}. Each set sees a graph without its own "
                "pairs, so that graph would give the label away. Put the positives and the negatives in one pair set."
            )
    return even_across_sets(labels, weights, set_of_row)


class MaskedRows:
    """Masked copies of rows of the first pair set that a stacker trains on, on one of that set's snapshots."""

    def __init__(
        self, store: Store, catalog: Catalog, selection: Selection, source: str, seed: int, device: str
    ) -> None:
        self._store, self._selection, self._source, self._seed = store, selection, source, seed
        self._groups = store.groups(source)
        self._snapshot = self._groups.snapshots[self._groups.typical]
        self._runner = ViewRunner.for_pairs(store, source, device, self._snapshot)
        self.keys = None if sees_events(catalog, selection) else SideKeys(self._runner, catalog, self._blocks)

    def lessons(self, labels: ndarray, weights: ndarray) -> Lessons | None:
        """`labels` and `weights` are those of the training table, which begins with that pair set."""
        if self.keys is None or not self.keys.blocks:
            return None
        try:
            features = self.keys.features(self._selection)
        except (StaleError, MissingExtraError) as error:
            log.info("The model learns from stored rows alone, and so nothing about unknown ids. %s", error)
            return None
        _, key_of_row = self._distinct
        return Lessons(self._masked.origin, features.T[key_of_row], masked_weights(self._masked, labels, weights))

    @cached_property
    def _masked(self) -> Masked:
        store, graph = self._store, self._runner.graph()
        rows, _ = training_table(store, {}, [self._source])
        author, paper = encode_pairs(store.ids, rows)
        usable = self._groups.may_see_typical(rows, store.ids) & known_nodes(graph).hold(author, paper)
        return mask_rows(graph, author, paper, usable, np.random.default_rng([self._seed, 2]))

    @cached_property
    def _distinct(self) -> tuple[ndarray, ndarray]:
        pairs = np.stack([self._masked.author, self._masked.paper]).astype(np.int32)
        keys, key_of_row = np.unique(pairs, axis=1, return_inverse=True)
        return keys, key_of_row.ravel()

    def _blocks(self) -> list[Block]:
        keys, before = self._distinct[0], self._snapshot.before
        pieces = (np.ascontiguousarray(piece) for piece in np.array_split(keys, _BLOCKS, axis=1) if piece.size)
        return [
            Block(author, paper, None if before is None else np.full(len(author), before)) for author, paper in pieces
        ]


def slices_of(store: Store, rows: pa.Table, config: TrainConfig) -> ndarray | None:
    """Per row, its stretch of time in a validation by time. None if there is none, or all rows are of one time."""
    if config.split != "time":
        return None
    times = np.empty(len(rows))
    for source in sources_of(rows):
        pair_set, is_of_source = store.manifest.pairs[source], rows_from(source, rows)
        is_timed = "time" in pair_set.key_columns
        given = times_of_rows(store.files, pair_set) if is_timed else np.array([pair_set.snapshot.before])
        times[is_of_source] = store.time_axis.of_keys(given)
    slices = time_slices(times, config.folds)
    return slices if slices.any() else None


def early_rows(store: Store, catalog: Catalog, selection: Selection, rows: pa.Table) -> ndarray:
    """A mask of the rows whose period saw so small a graph that their scores say little of those on the latest one."""
    return (_fullness(store, rows) < _FULL_ENOUGH) & (not sees_events(catalog, selection))


def _fullness(store: Store, rows: pa.Table) -> ndarray:
    """Per row, the size of its period's graph as a share of the latest period's. 1 in a set without periods."""
    fullness = np.ones(len(rows))
    for source in sources_of(rows):
        if "time" not in store.manifest.pairs[source].key_columns:
            continue
        groups = store.groups(source)
        if isinstance(groups, Periods):
            is_of_source = rows_from(source, rows)
            fullness[is_of_source] = groups.fullness[groups.of_rows(rows.filter(is_of_source), store.ids)]
    return fullness


def sees_events(catalog: Catalog, selection: Selection) -> bool:
    """Point-in-time views know a node from its first event on, so the snapshot does not say who is a stranger."""
    return any("events" in catalog.record(view).uses for view in catalog.with_dependencies(selection))


def snapshots_of_rows(store: Store, rows: pa.Table) -> Iterator[tuple[Snapshot, ndarray]]:
    """Each snapshot that some of the rows see, and a mask of those rows."""
    for source in sources_of(rows):
        groups = store.groups(source)
        is_of_source, group = rows_from(source, rows), np.full(len(rows), -1)
        group[is_of_source] = groups.of_rows(rows.filter(is_of_source), store.ids)
        for number, snapshot in enumerate(groups.snapshots):
            yield snapshot, group == number
