"""Mass spread from many rows over weighted links, with any arithmetic between the hops.

A `Frontier` is sparse and pruned, so a hop costs a row the same on a graph of any size. `Lanes` are dense and exact:
one pass over a link's entries moves 16 rows. In both, a row's values never depend on the rows beside it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.lanes import WIDTH, aligned_empty, fma, load, prefetch, splat, store
from citehop.engine.simd.packing import RUN
from citehop.engine.sparse.pruning import MAX_FAN, pruned_product

LANES = 2 * WIDTH

_SORTED_RUN = 4096
_AHEAD = 8  # targets whose entries are on their way from memory

_dense = Scratch(np.float32)


class Packed(NamedTuple):
    """CSR arrays, in the one set of types that the kernels are compiled for."""

    indptr: ndarray
    indices: ndarray
    values: ndarray

    @classmethod
    def of(cls, matrix: csr_array) -> "Packed":
        return cls(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))


class Gathered(NamedTuple):
    """Over the nodes that link to a target."""

    total: ndarray  # Σ weight × value: the hop's value at the target
    peak: ndarray  # the largest value
    breadth: ndarray  # the mean of the values' fourth roots, which is high only if most of them are


class Asked(NamedTuple):
    """Row i is read at `targets[starts[i]:starts[i + 1]]`."""

    starts: ndarray
    targets: ndarray

    @classmethod
    def of(cls, starts: ndarray, targets: ndarray) -> "Asked":
        return cls(starts.astype(np.int64), targets.astype(np.uint32))

    @property
    def rows(self) -> ndarray:
        return np.repeat(np.arange(len(self.starts) - 1), np.diff(self.starts))


def thinned(matrix: csr_array, most: int = MAX_FAN) -> csr_array:
    """The matrix with each row's `most` heaviest entries; among equals, a fixed scatter of columns decides."""
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= most:
        return matrix
    kept = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(lengths > most):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        scatter = matrix.indices[span].astype(np.uint32) * np.uint32(2654435761)
        kept[span.start + np.lexsort((scatter, -matrix.data[span]))[most:]] = False
    indptr = np.r_[0, np.minimum(lengths, most).cumsum()]
    return csr_array((matrix.data[kept], matrix.indices[kept], indptr), shape=matrix.shape)


class Link:
    """A weighted matrix to hop over. Each layout is built when it is first used."""

    def __init__(self, matrix: csr_array) -> None:
        self.matrix = csr_array(matrix, dtype=np.float32)
        self.sources, self.targets = matrix.shape

    @cached_property
    def outgoing(self) -> Packed:
        indptr, *entries = Packed.of(thinned(self.matrix))
        return Packed(indptr, *(np.pad(column, (0, RUN)) for column in entries))  # a hop copies whole runs

    @cached_property
    def incoming(self) -> Packed:
        return Packed.of(thinned(self.matrix.T.tocsr()))

    @cached_property
    def swept(self) -> tuple[ndarray, Packed]:
        """The targets and all their incoming entries, with equal lengths together so that branches are predicted.

        A sweep waits on memory, so it reads one weight for each target and not one for each entry.
        """
        incoming = self.matrix.T.tocsr()
        order = np.lexsort((np.diff(incoming.indptr), np.arange(self.targets) // _SORTED_RUN))
        entries = Packed.of(incoming[order])
        weights = np.r_[entries.values, np.float32(0)][entries.indptr[:-1]]
        if not np.array_equal(weights.repeat(np.diff(entries.indptr)), entries.values):
            raise ValueError("Lanes hop only over a link whose entries into one target weigh the same.")
        return order, entries._replace(values=weights)


@dataclass(frozen=True)
class Frontier:
    """Sparse rows. A hop keeps at most `top_k` entries a row, the largest in size, and never cuts through a tie."""

    rows: Packed
    width: int
    top_k: int

    @classmethod
    def start(cls, seeds: Link, rows: ndarray, top_k: int) -> "Frontier":
        """These rows of `seeds`."""
        units = Packed(np.arange(len(rows) + 1), rows.astype(np.uint32), np.ones(len(rows), np.float32))
        return replace(cls(units, seeds.sources, MAX_FAN).hop(seeds), top_k=top_k)

    def __len__(self) -> int:
        return len(self.rows.indptr) - 1

    @property
    def owners(self) -> ndarray:
        """The row of each entry."""
        return np.repeat(np.arange(len(self)), np.diff(self.rows.indptr))

    def hop(self, link: Link, top_k: int | None = None) -> "Frontier":
        """The product with `link`. A `top_k` given here holds for later hops too."""
        _check(self.width, link)
        top_k = top_k or self.top_k
        return Frontier(Packed(*pruned_product(self.rows, link.outgoing, link.targets, top_k)), link.targets, top_k)

    def hop_into_lanes(self, link: Link, buffers: "Buffers") -> "Lanes":
        """The hop with nothing pruned. From a few entries it is far cheaper than a sweep."""
        _check(self.width, link)
        if len(self) > LANES:
            raise ValueError(f"{len(self)} rows do not fit in {LANES} lanes.")
        values = buffers.take(link.targets, WIDTH if len(self) <= WIDTH else LANES)
        values.fill(0)
        _scatter(*self.rows, *link.outgoing, values)
        return Lanes(values, buffers)

    def with_values(self, values: ndarray) -> "Frontier":
        return replace(self, rows=self.rows._replace(values=values.astype(np.float32, copy=False)))

    def map(self, function: Callable[[ndarray], ndarray]) -> "Frontier":
        return self.with_values(function(self.rows.values))

    def without(self, columns: ndarray) -> "Frontier":
        """With row i's entry in `columns[i]` set to 0."""
        own = np.repeat(columns.astype(np.uint32), np.diff(self.rows.indptr))
        return self.with_values(np.where(self.rows.indices == own, 0, self.rows.values))

    def reduce(self, function: np.ufunc) -> ndarray:
        """Each row's sum or maximum, say; 0 for an empty row."""
        filled, result = np.diff(self.rows.indptr) > 0, np.zeros(len(self), np.float32)
        result[filled] = function.reduceat(self.rows.values, self.rows.indptr[:-1][filled], dtype=np.float64)
        return result

    def at(self, asked: Asked) -> ndarray:
        values = np.empty(len(asked.targets), np.float32)
        _read_rows(*self.rows, _dense(self.width), *asked, values)
        return values

    def gather(self, link: Link, asked: Asked) -> Gathered:
        """One more hop, unpruned, at the asked targets alone."""
        _check(self.width, link)
        out = np.empty((3, len(asked.targets)), np.float32)
        _gather_rows(*self.rows, _dense(self.width), *link.incoming, *asked, out)
        return Gathered(*out)


class Buffers:
    """One thread's memory for lanes: two arrays, used in turn. New ones would cost more than the sweeps do."""

    def __init__(self, nodes: int) -> None:
        self._arrays = [aligned_empty(nodes, LANES).ravel() for _ in range(2)]

    def take(self, nodes: int, lanes: int) -> ndarray:
        self._arrays.reverse()
        return self._arrays[0][: nodes * lanes].reshape(nodes, lanes)


@dataclass(frozen=True)
class Lanes:
    """Dense rows, stored as (nodes, lanes) so that a node's 16 values are one cache line.

    They outlast one more hop in their `buffers`; the hop after that overwrites them.
    """

    values: ndarray
    buffers: Buffers

    def hop(self, link: Link) -> "Lanes":
        _check(len(self.values), link)
        out = self.buffers.take(link.targets, self.values.shape[1])
        order, incoming = link.swept
        _sweep(order, *incoming, self.values, out)
        return Lanes(out, self.buffers)

    def at(self, asked: Asked) -> ndarray:
        return self.values[asked.targets, asked.rows]

    def gather(self, link: Link, asked: Asked) -> Gathered:
        """One more hop, at the asked targets alone."""
        _check(len(self.values), link)
        out = np.empty((3, len(asked.targets)), np.float32)
        _gather_lanes(self.values.ravel(), self.values.shape[1], *link.incoming, *asked, out)
        return Gathered(*out)


def _check(width: int, link: Link) -> None:
    if width != link.sources:
        raise ValueError(f"Rows over {width} nodes cannot hop over a link from {link.sources}.")


@kernel
def _sweep(order: ndarray, indptr: ndarray, indices: ndarray, weights: ndarray, values: ndarray, out: ndarray) -> None:
    lanes = values.shape[1]
    for i in range(len(order)):
        low = high = splat(0)
        weight = splat(weights[i])
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            at = np.int64(indices[entry]) * lanes
            low = fma(weight, load(values, at), low)
            if lanes == LANES:
                high = fma(weight, load(values, at + WIDTH), high)
        store(out, order[i] * lanes, low)
        if lanes == LANES:
            store(out, order[i] * lanes + WIDTH, high)


@kernel
def _scatter(
    starts: ndarray, nodes: ndarray, mass: ndarray, indptr: ndarray, indices: ndarray, weights: ndarray, out: ndarray
) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            for entry in range(indptr[nodes[i]], indptr[nodes[i] + 1]):
                out[indices[entry], row] += mass[i] * weights[entry]


@kernel
def _read_rows(
    starts: ndarray, nodes: ndarray, mass: ndarray, dense: ndarray, asked: ndarray, targets: ndarray, out: ndarray
) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            dense[nodes[i]] = mass[i]
        for i in range(asked[row], asked[row + 1]):
            out[i] = dense[targets[i]]
        for i in range(starts[row], starts[row + 1]):
            dense[nodes[i]] = 0


@kernel
def _gather_rows(
    starts: ndarray,
    nodes: ndarray,
    mass: ndarray,
    dense: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    asked: ndarray,
    targets: ndarray,
    out: ndarray,
) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            dense[nodes[i]] = mass[i]
        _gather(dense, len(dense[:1]), indptr, indices, weights, targets, asked[row], asked[row + 1], out)
        for i in range(starts[row], starts[row + 1]):
            dense[nodes[i]] = 0


@kernel
def _gather_lanes(
    values: ndarray,
    lanes: int,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    asked: ndarray,
    targets: ndarray,
    out: ndarray,
) -> None:
    for row in range(len(asked) - 1):
        _gather(values[row:], lanes, indptr, indices, weights, targets, asked[row], asked[row + 1], out)


@kernel
def _gather(
    values: ndarray,
    stride: int,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    targets: ndarray,
    first: int,
    last: int,
    out: ndarray,
) -> None:
    for i in range(first, last):
        prefetch(indptr, targets[min(i + 2 * _AHEAD, len(targets) - 1)])
        soon = indptr[targets[min(i + _AHEAD, len(targets) - 1)]]
        prefetch(indices, soon)
        prefetch(weights, soon)
        begin, end = indptr[targets[i]], indptr[targets[i] + 1]
        total = peak = roots = np.float32(0)
        for entry in range(np.uint64(begin), np.uint64(end)):
            value = values[np.uint64(indices[entry] * stride)]
            total += weights[entry] * value
            peak = max(peak, value)
            roots += np.sqrt(np.sqrt(abs(value)))
        out[0, i], out[1, i], out[2, i] = total, peak, roots / np.float32(max(end - begin, 1))
