"""Tables with a row for each node, made whole for a job over many keys and row by row for a question about a few."""

import threading
from collections.abc import Callable

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import pair_dots
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.spmm import spmm

RowIndex = ndarray | slice

_WORTH_THE_WHOLE = 0.25  # of a table's rows, computed a few at a time
_MAKING = threading.RLock()  # not one for each table, which could then not be sent to Ray


class NodeTable:
    """`compute` gives any rows, each the same whatever others are asked for with it.

    With `few_keys`, the whole table is made only once so many rows have been asked for that it would have paid.
    """

    def __init__(self, size: int, compute: Callable[[RowIndex], ndarray], few_keys: bool) -> None:
        self._size, self._compute = size, compute
        self._whole = None if few_keys else compute(slice(0, size))
        self._computed = 0

    def holding(self, nodes: ndarray) -> tuple[ndarray, ndarray]:
        """Some array that has the rows of these nodes, and their places in it."""
        if self._whole is None:
            distinct, places = np.unique(nodes, return_inverse=True)
            self._computed += len(distinct)
            if self._computed <= _WORTH_THE_WHOLE * self._size:
                return self._compute(distinct), places.astype(nodes.dtype)
        return self._every_row(), nodes

    def __getitem__(self, nodes: RowIndex) -> ndarray:
        if isinstance(nodes, slice):
            return self._every_row()[nodes]
        table, places = self.holding(nodes)
        return table[places]

    def _every_row(self) -> ndarray:
        with _MAKING:
            if self._whole is None:
                self._whole = self._compute(slice(0, self._size))
            return self._whole


def row_dots(left: NodeTable, right: NodeTable | ndarray, rows: ndarray, columns: ndarray) -> ndarray:
    """As `pair_dots`."""
    own, rows = left.holding(rows)
    other, columns = right.holding(columns) if isinstance(right, NodeTable) else (right, columns)
    return pair_dots(own, other, rows, columns)


class Neighbours:
    """Of the rows of a matrix of ones, from the row `first` on."""

    def __init__(self, matrix: Matrix, first: int = 0) -> None:
        self._step, self._first = matrix.normalised(), first

    def shares(self, rows: RowIndex) -> csr_array:
        """For each of these rows, 1 spread evenly over its columns."""
        if isinstance(rows, slice):
            return self._step.to_scipy(slice(self._first + rows.start, self._first + rows.stop))
        return self._step.to_scipy(self._first + rows)

    def means(self, rows: RowIndex, vectors: NodeTable | ndarray) -> ndarray:
        """For each of these rows, the mean of its columns' vectors."""
        shares = self.shares(rows)
        if isinstance(vectors, ndarray) or isinstance(rows, slice):
            return spmm(shares, vectors[:])
        table, places = vectors.holding(shares.indices)
        return spmm(csr_array((shares.data, places, shares.indptr), shape=(len(rows), len(table))), table)
