"""Sparse rows that hop from matrix to matrix, with any arithmetic between the hops.

A row's values never depend on the rows beside it.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64
from scipy.sparse import csr_array

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import zeroed_floats
from citehop.engine.simd.bfloats import widened
from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import Rows, multiply, prefetch_row
from citehop.engine.sparse.pruning import Cut, pruned
from citehop.schemas.graph import Block

HUB_DEGREE = 2000
"""A node with more entries than this is a hub."""


class Asked(NamedTuple):
    """Row i is read at `targets[starts[i]:starts[i + 1]]`."""

    starts: ndarray
    targets: ndarray

    @classmethod
    def of(cls, starts: ndarray, targets: ndarray) -> "Asked":
        return cls(starts.astype(np.int64), targets.astype(np.uint32))

    @property
    def rows(self) -> ndarray:
        return np.arange(len(self.starts) - 1).repeat(self.starts[1:] - self.starts[:-1])


def in_batches(block: Block, size: int) -> Iterator[tuple[ndarray, Asked, slice]]:
    """That many of a block's authors at a time, what they are asked, and where those keys are. There is always one."""
    for first in range(0, max(len(block.authors), 1), size):
        starts = block.starts[first : first + size + 1]
        keys = slice(starts[0], starts[-1])
        yield block.authors[first : first + size], Asked.of(starts - starts[0], block.paper[keys]), keys


class Pooled(NamedTuple):
    """Of the values at the nodes that lead to a target, each times its row's scale."""

    total: ndarray  # their sum times the column's scale: the product's value at the target
    peak: ndarray  # the largest
    breadth: ndarray  # the mean of their fourth roots, which is high only if most of them are

    @classmethod
    def of(cls, pools: ndarray, matrix: Matrix, asked: Asked) -> "Pooled":
        """From what `pool` wrote."""
        total, peak, roots = pools
        if len(matrix.column_scale):
            total *= matrix.column_scale[asked.targets]
        return cls(total, peak, roots / np.maximum(matrix.T.degrees[asked.targets], 1))


class Frontier(NamedTuple):
    """Sparse float32 rows over `width` nodes. A hop keeps each row's `top_k` entries that are largest in size."""

    starts: ndarray
    nodes: ndarray
    values: ndarray
    width: int
    top_k: int = 0  # 0 keeps all
    bounded: bool = False

    @classmethod
    def start(cls, matrix: Matrix, rows: ndarray, top_k: int = 0) -> "Frontier":
        """These rows of the matrix. With a `top_k` they are `bounded`: a hop then costs the same on any graph.

        Such a hop leaves a hub by its `HUB_DEGREE` heaviest entries, or `top_k` if that is more. Where ties would
        keep more than twice `top_k` entries it keeps exactly `top_k`, and the lowest nodes win the tie.
        """
        if len(rows) and not 0 <= rows.min() <= rows.max() < matrix.shape[0]:
            raise IndexError(f"An index is outside the {matrix.shape[0]} rows.")
        starts, nodes, values = _take_rows(rows.astype(np.int64), *matrix.rows, matrix.row_scale, matrix.column_scale)
        return cls(starts, nodes, values, matrix.shape[1], top_k, top_k > 0)

    @classmethod
    def of(cls, nodes: ndarray, values: ndarray, width: int) -> "Frontier":
        """A single row."""
        return cls(np.array([0, len(nodes)]), nodes.astype(np.uint32), values.astype(np.float32), width)

    @classmethod
    def ones(cls, rows: Sequence[ndarray], width: int) -> "Frontier":
        """A 1 at each of the distinct nodes of each row."""
        nodes = np.concatenate([np.zeros(0, np.uint32), *rows], dtype=np.uint32, casting="unsafe")
        return cls(np.array([0, *accumulate(map(len, rows))]), nodes, np.ones(len(nodes), np.float32), width)

    def row(self, number: int) -> "Frontier":
        """One of the rows, without a copy."""
        first, last = self.starts[number : number + 2].tolist()
        return Frontier(np.array([0, last - first]), self.nodes[first:last], self.values[first:last], self.width)

    @property
    def rows(self) -> Rows:
        return Rows(self.starts, self.nodes, self.values)

    def hop(self, matrix: Matrix, top_k: int | None = None) -> "Frontier":
        """The pruned product. A `top_k` given here holds for later hops too."""
        check_hop(self.width, matrix)
        top_k = self.top_k if top_k is None else top_k
        if self.bounded:
            matrix = matrix.thinned(max(HUB_DEGREE, top_k))
        cut = _cut(top_k, self.bounded)
        return Frontier(*multiply(self.rows, matrix, cut), matrix.shape[1], top_k, self.bounded)

    def top(self, top_k: int) -> "Frontier":
        """A single row's largest values, with ties."""
        return Frontier.of(*pruned(self.nodes, self.values, top_k), self.width)

    def with_values(self, values: ndarray) -> "Frontier":
        values = values.astype(np.float32, copy=False)
        return Frontier(self.starts, self.nodes, values, self.width, self.top_k, self.bounded)

    def map(self, function: Callable[[ndarray], ndarray]) -> "Frontier":
        return self.with_values(function(self.values))

    def plus(self, other: "Frontier") -> "Frontier":
        """Each row followed by the other's. A node may then be listed twice, which a hop adds up."""
        rows = np.arange(len(self.starts) - 1)
        order = np.concatenate([self.each(rows), other.each(rows)]).argsort(kind="stable")
        nodes = np.concatenate([self.nodes, other.nodes])[order]
        values = np.concatenate([self.values, other.values])[order]
        return self._replace(starts=self.starts + other.starts, nodes=nodes, values=values)

    def each(self, by_row: ndarray) -> ndarray:
        """For every entry, its row's item."""
        return by_row.repeat(self.starts[1:] - self.starts[:-1])

    def without(self, nodes: ndarray) -> "Frontier":
        """With row i's value at `nodes[i]` set to 0."""
        return self.with_values(self.values * (self.nodes != self.each(nodes.astype(np.uint32))))

    def reduce(self, function: np.ufunc) -> ndarray:
        """Each row's sum or maximum, say; 0 for an empty row."""
        if function is np.add:
            return _sum_rows(self.starts, self.values)
        filled, result = self.starts[1:] > self.starts[:-1], np.zeros(len(self.starts) - 1, np.float32)
        result[filled] = function.reduceat(self.values, self.starts[:-1][filled], dtype=np.float64)
        return result

    def at(self, asked: Asked) -> ndarray:
        return read_rows(*self.rows, zeroed_floats(self.width), *asked)

    def pull(self, matrix: Matrix, asked: Asked) -> ndarray:
        """The exact product, at the asked targets alone."""
        total = self._pools(matrix, asked, totals_only=True)[0]
        return total * matrix.column_scale.take(asked.targets) if len(matrix.column_scale) else total

    def pool(self, matrix: Matrix, asked: Asked) -> Pooled:
        """That product, and what else can be said of its terms. The matrix must not be weighted."""
        return Pooled.of(self._pools(matrix, asked, totals_only=False), matrix, asked)

    def _pools(self, matrix: Matrix, asked: Asked, totals_only: bool) -> ndarray:
        check_hop(self.width, matrix)
        pools = np.zeros((3, len(asked.targets)), np.float32)
        hubs: tuple[ndarray, ndarray, ndarray] = matrix.shared("hubs", lambda: _into_hubs(matrix))
        dense = zeroed_floats(self.width)
        _pool_rows(*self.rows, matrix.row_scale, dense, *matrix.T.rows[:2], *hubs, *asked, totals_only, pools)
        return pools


@cache
def _cut(top_k: int, bounded: bool) -> Cut:
    return Cut(top_k, most=2 * top_k if bounded else 0, by_size=True)


def check_hop(width: int, matrix: Matrix) -> None:
    if width != matrix.shape[0]:
        raise ValueError(f"Rows over {width} nodes cannot hop over a matrix of {matrix.shape[0]} rows.")


def _into_hubs(matrix: Matrix) -> tuple[ndarray, ndarray, ndarray]:
    """The columns that are hubs, and the `indptr` and `indices` of the matrix with those columns alone."""
    hubs = np.flatnonzero(matrix.T.degrees > HUB_DEGREE).astype(np.uint32)
    return hubs, *KernelCsr.of(matrix.entries[:, hubs].tocsr() if len(hubs) else csr_array((1, 1)))[:2]


@kernel
def _take_rows(
    rows: ndarray, indptr: ndarray, indices: ndarray, weights: ndarray | None, row_scale: ndarray, column_scale: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    starts = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        starts[i + 1] = starts[i] + indptr[row + 1] - indptr[row]
    nodes, values = np.empty(starts[-1], np.uint32), np.empty(starts[-1], np.float32)
    for i, row in enumerate(rows):
        for entry in range(indptr[row], indptr[row + 1]):
            value = np.float32(1) if weights is None else np.float32(weights[entry])
            if len(row_scale):
                value *= row_scale[row]
            if len(column_scale):
                value *= column_scale[indices[entry]]
            at = starts[i] + entry - indptr[row]
            nodes[at], values[at] = indices[entry], value
    return starts, nodes, values


@kernel
def _sum_rows(starts: ndarray, values: ndarray) -> ndarray:
    sums = np.empty(len(starts) - 1, np.float32)
    for row in range(len(sums)):
        total = 0.0
        for i in range(starts[row], starts[row + 1]):
            total += values[i]
        sums[row] = total
    return sums


@kernel
def read_rows(
    starts: ndarray, nodes: ndarray, values: ndarray, dense: ndarray, asked: ndarray, targets: ndarray
) -> ndarray:
    """The rows' values at the asked targets. `dense` is zeros, as wide as the rows."""
    found = np.empty(len(targets), values.dtype)
    for row in range(len(starts) - 1):
        first, last = uint64(starts[row]), uint64(starts[row + 1])
        for i in range(first, last):
            dense[nodes[i]] = values[i]
        for i in range(uint64(asked[row]), uint64(asked[row + 1])):
            found[i] = dense[targets[i]]
        for i in range(first, last):
            dense[nodes[i]] = 0
    return found


@kernel
def _pool_rows(
    starts: ndarray,
    nodes: ndarray,
    values: ndarray,
    row_scale: ndarray,
    dense: ndarray,
    indptr: ndarray,
    indices: ndarray,
    hubs: ndarray,
    hub_indptr: ndarray,
    hub_indices: ndarray,
    asked: ndarray,
    targets: ndarray,
    totals_only: bool,
    pools: ndarray,
) -> None:
    """A hub has too many entries to look through for every row, so the row's nodes push their values to it."""
    at_hubs = np.zeros((len(hubs), 3))
    for row in range(len(starts) - 1):
        own, first, last = nodes[starts[row] : starts[row + 1]], asked[row], asked[row + 1]
        own_values = values[starts[row] : starts[row + 1]]
        for i in range(len(own)):
            node = own[i]
            dense[node] = own_values[i] * (row_scale[node] if len(row_scale) else np.float32(1))
        if pool(dense, 1, indptr, indices, targets, first, last, HUB_DEGREE, totals_only, pools):
            at_hubs[:] = 0
            for node in own:
                value, root = dense[node], np.float32(0) if totals_only else np.sqrt(np.sqrt(abs(dense[node])))
                for hub in hub_indices[hub_indptr[node] : hub_indptr[node + 1]]:
                    at_hubs[hub, 0] += value
                    at_hubs[hub, 1] = max(at_hubs[hub, 1], value)
                    at_hubs[hub, 2] += root
            for i in range(first, last):
                if indptr[targets[i] + 1] - indptr[targets[i]] > HUB_DEGREE:
                    pools[0, i], pools[1, i], pools[2, i] = at_hubs[np.searchsorted(hubs, targets[i])]
        for node in own:
            dense[node] = 0


@inner_kernel
def pool(
    values: ndarray,
    stride: int,
    indptr: ndarray,
    indices: ndarray,
    targets: ndarray,
    first: int,
    last: int,
    most: int,
    totals_only: bool,
    pools: ndarray,
) -> bool:
    """For targets[first:last], the sum, the maximum and the sum of fourth roots of the values that lead to each.

    A target with more than `most` entries is skipped. Returns whether any was.
    """
    skipped = False
    for i in range(first, last):
        prefetch_row(indptr, indices, targets, i)
        begin, end = indptr[targets[i]], indptr[targets[i] + 1]
        if end - begin > most:
            skipped = True
            continue
        total = peak = roots = np.float32(0)
        for entry in range(uint64(begin), uint64(end)):
            value = widened(values[uint64(indices[entry] * stride)])
            total += value
            if not totals_only:
                peak = max(peak, value)
                roots += np.sqrt(np.sqrt(abs(value)))
        pools[0, i], pools[1, i], pools[2, i] = total, peak, roots
    return skipped
