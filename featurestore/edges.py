"""The dataset's edges in indices and on the time axis, from which snapshots are cut."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.relations import canonical
from citehop.featurestore.timeaxis import TimeAxis
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.manifest import Dataset
from citehop.schemas.tables import ENDS


class Edges(NamedTuple):
    source: ndarray
    target: ndarray
    repeats: ndarray
    time: ndarray  # NaN where unknown

    def where(self, kept: ndarray) -> "Edges":
        return Edges(*(column[kept] for column in self))


KeptEdges = dict[tuple[str, str, TimeAxis], Edges]
"""Loaded edges, by their table, the ids and the axis, from which any number of snapshots can be cut."""


class GivenEdges:
    """The edges that were given and not derived, with their times placed on an axis. They are read when asked for."""

    def __init__(
        self, files: Files, dataset: Dataset, ids: Vocabularies, axis: TimeAxis, kept: KeptEdges | None = None
    ) -> None:
        self._files, self._dataset, self._ids, self._axis = files, dataset, ids, axis
        self._kept = {} if kept is None else kept

    def of(self, relation: str) -> Edges:
        key = (
            self._dataset.tables.get(self._dataset.table_of_given(relation), ""),
            self._dataset.inputs["ids"],
            self._axis,
        )
        if key not in self._kept:
            self._kept[key] = self._read(relation, with_times=True)
        return self._kept[key]

    def are_dated(self, *relations: str) -> bool:
        if self._dataset.times == ():  # which tells without reading them
            return False
        return any(not np.isnan(self.of(name).time).all() for name in relations)

    def are_cut_by_time(self, relation: str) -> bool:
        """A relation with no dates at all stays. An undated edge among dated ones may lie in the future, so it goes."""
        return self.are_dated(relation) or (relation in self._dataset.derived and self.are_dated("wrote", "cites"))

    def matrix(self, relation: str, before: float | None = None) -> csr_array:
        """Of all of a relation's edges, or of those before a place on the axis."""
        if before is None:
            return _matrix(relation, self._read(relation, with_times=False), self._ids)
        edges = self.of(relation)
        return _matrix(relation, edges.where(edges.time < before), self._ids)

    def _read(self, relation: str, *, with_times: bool) -> Edges:
        """Piece by piece, since users' ids are several times the size of their indices."""
        table = self._dataset.table_of_given(relation)
        size = self._dataset.rows.get(table, 0)
        times = np.empty(size) if with_times else np.broadcast_to(np.nan, size)
        edges = Edges(np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size, np.float32), times)
        if not size:
            return edges
        columns = [*ENDS[relation], "count", "time"] if with_times else [*ENDS[relation], "count"]
        # Looking up text ids starts with a table of them all, so a piece must be large enough to pay for that.
        piece_rows = max(PIECE_ROWS, *(len(side) // 2 for side in self._ids.values()))
        start = 0
        for piece in self._files.read_pieces(self._dataset.tables[table], columns, piece_rows):
            rows = slice(start, start + len(piece))
            for indices, (column, side) in zip(edges, ENDS[relation].items(), strict=False):
                indices[rows] = self._ids[side].encode(piece[column])
            edges.repeats[rows] = piece["count"].to_numpy()
            if with_times:
                edges.time[rows] = piece["time"].to_numpy()
            start = rows.stop
        return edges._replace(time=self._axis.of_edges(edges.time)) if with_times else edges


def load_years(files: Files, dataset: Dataset) -> ndarray:
    years = files.read_table(dataset.tables["papers"], ["year"])["year"]
    return np.r_[np.nan, years.to_numpy()].astype(np.float32)


def placed(bound: float | None, axis: TimeAxis) -> float | None:
    return None if bound is None else axis.of_key(bound)


def _matrix(relation: str, edges: Edges, ids: Vocabularies) -> csr_array:
    """Sorted, with repeats added up and no loops. Co-authors are linked both ways."""
    source_side, target_side = ENDS[relation].values()
    shape = (len(ids[source_side]), len(ids[target_side]))
    if not len(edges.source):
        return csr_array(shape, dtype=np.float32)
    repeats = edges.repeats
    has_loops = source_side == target_side and (edges.source == edges.target).any()
    if has_loops:
        repeats = repeats * (edges.source != edges.target)
    matrix = csr_array((repeats, (edges.source, edges.target)), shape=shape)
    return canonical(matrix + matrix.T if relation == "coauthors" else matrix)
