"""Dense rows that hop exactly: one sweep over a matrix's entries moves 16 rows, one in each vector lane."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.simd.lanes import WIDTH, add, aligned_empty, load, maximum, multiply, splat, square_root, store
from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier, Pooled, check_hop, pool
from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix

LANES = 2 * WIDTH

_SORTED_RUN = 4096


class Buffers:
    """One thread's memory for dense rows: two arrays, used in turn. New ones would cost more than the sweeps do."""

    def __init__(self, nodes: int) -> None:
        self._arrays = [aligned_empty(nodes, LANES).ravel() for _ in range(2)]

    def take(self, nodes: int, lanes: int) -> ndarray:
        self._arrays.reverse()
        return self._arrays[0][: nodes * lanes].reshape(nodes, lanes)


@dataclass(frozen=True)
class DenseRows:
    """Stored as (nodes, lanes), so that a node's 16 values are one cache line.

    They outlast one more hop in their `buffers`; the hop after that overwrites them. A sweep waits on memory, so it
    reads no weight for each entry: its matrices are scaled by column alone.
    """

    values: ndarray
    buffers: Buffers

    @classmethod
    def product(cls, front: Frontier, matrix: Matrix, buffers: Buffers) -> "DenseRows":
        """The first hop. From a few entries it is far cheaper than a sweep."""
        _check(front.width, matrix)
        if (rows := len(front.starts) - 1) > LANES:
            raise ValueError(f"{rows} rows do not fit in {LANES} lanes.")
        values = buffers.take(matrix.shape[1], WIDTH if rows <= WIDTH else LANES)
        values.fill(0)
        nodes, place = np.unique(front.nodes, return_inverse=True)
        mass = np.zeros((len(nodes), values.shape[1]), np.float32)
        mass[place, front.each(np.arange(rows))] = front.values
        _scatter(nodes, mass, *matrix.rows[:2], matrix.column_scale, values)
        return cls(values, buffers)

    def hop(self, matrix: Matrix) -> "DenseRows":
        _check(len(self.values), matrix)
        out = self.buffers.take(matrix.shape[1], self.values.shape[1])
        order, indptr, indices = matrix.shared("sweep", lambda: _by_length(matrix))
        _sweep(order, indptr, indices, matrix.column_scale, self.values, out)
        return DenseRows(out, self.buffers)

    def at(self, asked: Asked) -> ndarray:
        return self.values[asked.targets, asked.rows]

    def pool(self, matrix: Matrix, asked: Asked) -> Pooled:
        """As `Frontier.pool`."""
        _check(len(self.values), matrix)
        pools = np.empty((3, len(asked.targets)), np.float32)
        (indptr, indices, _), lanes = matrix.T.rows, self.values.shape[1]
        _pool_dense(self.values.ravel(), lanes, indptr, indices, *asked, pools)
        at_hubs, of_hub = np.flatnonzero(matrix.T.degrees[asked.targets] > HUB_DEGREE), np.empty((3, lanes), np.float32)
        for hub in np.unique(asked.targets[at_hubs]):
            _pool_hub(self.values, indices[indptr[hub] : indptr[hub + 1]], of_hub)
            keys = at_hubs[asked.targets[at_hubs] == hub]
            pools[:, keys] = of_hub[:, asked.starts.searchsorted(keys, "right") - 1]
        return Pooled.of(pools, matrix, asked)


def _check(width: int, matrix: Matrix) -> None:
    check_hop(width, matrix)
    if matrix.weighted or len(matrix.row_scale) or not len(matrix.column_scale):
        raise ValueError("Dense rows hop only over a matrix that is scaled by column alone.")


def _by_length(matrix: Matrix) -> tuple[ndarray, ndarray, ndarray]:
    """The columns and their entries, with equal lengths together so that branches are predicted."""
    order = np.lexsort((matrix.T.degrees, np.arange(matrix.shape[1]) // _SORTED_RUN))
    return order, *KernelCsr.of(matrix.entries.T.tocsr()[order])[:2]


@kernel
def _sweep(order: ndarray, indptr: ndarray, indices: ndarray, scale: ndarray, values: ndarray, out: ndarray) -> None:
    lanes = values.shape[1]
    for i, target in enumerate(order):
        low = high = splat(0)
        for entry in range(np.uint64(indptr[i]), np.uint64(indptr[i + 1])):
            at = np.int64(indices[entry]) * lanes
            low = add(load(values, at), low)
            if lanes == LANES:
                high = add(load(values, at + WIDTH), high)
        store(out, target * lanes, multiply(low, splat(scale[target])))
        if lanes == LANES:
            store(out, target * lanes + WIDTH, multiply(high, splat(scale[target])))


@kernel
def _scatter(nodes: ndarray, mass: ndarray, indptr: ndarray, indices: ndarray, scale: ndarray, out: ndarray) -> None:
    lanes = out.shape[1]
    for i, node in enumerate(nodes):
        for target in indices[indptr[node] : indptr[node + 1]]:
            for lane in range(0, lanes, WIDTH):
                term = multiply(load(mass, i * lanes + lane), splat(scale[target]))
                store(out, target * lanes + lane, add(load(out, target * lanes + lane), term))


@kernel
def _pool_dense(
    values: ndarray, lanes: int, indptr: ndarray, indices: ndarray, asked: ndarray, targets: ndarray, pools: ndarray
) -> None:
    for row in range(len(asked) - 1):
        pool(values[row:], lanes, indptr, indices, targets, asked[row], asked[row + 1], HUB_DEGREE, False, pools)


@kernel
def _pool_hub(values: ndarray, sources: ndarray, pools: ndarray) -> None:
    """What `pool` gives for one target, for all lanes in one pass. No value is negative."""
    lanes = values.shape[1]
    for lane in range(0, lanes, WIDTH):
        total = peak = roots = splat(0)
        for source in sources:
            value = load(values, source * lanes + lane)
            total, peak, roots = add(total, value), maximum(peak, value), add(roots, square_root(square_root(value)))
        store(pools, lane, total)
        store(pools, lanes + lane, peak)
        store(pools, 2 * lanes + lane, roots)
