"""Dense rows that hop unpruned: one sweep over a matrix's entries moves 32 rows, one in each vector lane."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import kernel
from citehop.engine.simd.bfloats import load_pairs, store_pairs, to_bfloats, to_floats, widened
from citehop.engine.simd.lanes import LINE, add, aligned_empty, multiply, prefetch, splat_line
from citehop.engine.simd.packing import RUN, copy_run
from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier, Pooled, check_hop, pool
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import prefetch_row

LANES = 2 * LINE

_SORTED_RUN = 512
_AHEAD = 48  # entries whose values are on their way from memory
_MOST_WANTED = 0.4  # of the entries. A sweep over them all is quicker than picking out more.


class Buffers:
    """One thread's memory for dense rows: two arrays, used in turn. New ones would cost more than the sweeps do."""

    def __init__(self, nodes: int) -> None:
        self._arrays = [aligned_empty(nodes, LINE).view(np.uint16) for _ in range(2)]

    def take(self, nodes: int) -> ndarray:
        self._arrays.reverse()
        return self.latest(nodes)

    def latest(self, nodes: int) -> ndarray:
        """The end of the array that was taken last. With more nodes than then, the new ones come first."""
        return self._arrays[0][-nodes:]


@dataclass(frozen=True)
class DenseRows:
    """Stored as (nodes, lanes) in bfloat16, so that a node's 32 values are one cache line. Sums are float32.

    They outlast one more hop in their `buffers`; the hop after that overwrites them. A sweep waits on memory, so it
    reads no weight for each entry: its matrices are scaled by column alone.
    """

    values: ndarray
    count: int  # of the rows
    buffers: Buffers

    @classmethod
    def of(cls, front: Frontier, buffers: Buffers) -> "DenseRows":
        if (count := len(front.starts) - 1) > LANES:
            raise ValueError(f"{count} rows do not fit in {LANES} lanes.")
        values = buffers.take(front.width)
        values.fill(0)
        _spread(front.starts, front.nodes, to_bfloats(front.values), values)
        return cls(values, count, buffers)

    def hop(self, matrix: Matrix, wanted: ndarray | None = None) -> "DenseRows":
        """The product. With a mask of the `wanted` columns, the others may hold anything."""
        _check(len(self.values), matrix)
        out = self.buffers.take(matrix.shape[1])
        _sweep(*_layout(matrix, wanted), matrix.column_scale, self.values, out)
        return DenseRows(out, self.count, self.buffers)

    def hop_and_stay(self, matrix: Matrix) -> "DenseRows":
        """The product with [matrix, identity], for which the latest rows need not be copied."""
        _check(len(self.values), matrix)
        out = self.buffers.latest(matrix.shape[1] + len(self.values))
        _sweep(*_layout(matrix), matrix.column_scale, self.values, out)
        return DenseRows(out, self.count, self.buffers)

    def at(self, asked: Asked) -> ndarray:
        places = asked.targets.astype(np.int64) * LANES + asked.rows
        return to_floats(self.values.take(places))

    def columns(self, nodes: ndarray | slice) -> ndarray:
        """Every row's values at these nodes, as (nodes, rows)."""
        return to_floats(self.values[nodes, : self.count])

    def pool(self, matrix: Matrix, asked: Asked) -> Pooled:
        """As `Frontier.pool`."""
        _check(len(self.values), matrix)
        pools = np.empty((3, len(asked.targets)), np.float32)
        indptr, indices, _ = matrix.T.rows
        _pool_dense(self.values.ravel(), indptr, indices, *asked, pools)
        at_hubs = np.flatnonzero(matrix.T.degrees[asked.targets] > HUB_DEGREE)
        for hub in np.unique(asked.targets[at_hubs]):
            of_hub = _pool_hub(self.values, indices[indptr[hub] : indptr[hub + 1]])
            keys = at_hubs[asked.targets[at_hubs] == hub]
            pools[:, keys] = of_hub[:, asked.starts.searchsorted(keys, "right") - 1]
        return Pooled.of(pools, matrix, asked)


def sources_of(matrix: Matrix, wanted: ndarray) -> ndarray:
    """A mask of the rows that have an entry in one of the `wanted` columns."""
    sources = np.zeros(matrix.shape[0], bool)
    _mark_entries(np.flatnonzero(wanted), *matrix.T.rows[:2], sources)
    return sources


def _check(width: int, matrix: Matrix) -> None:
    check_hop(width, matrix)
    if matrix.weighted or len(matrix.row_scale) or not len(matrix.column_scale):
        raise ValueError("Dense rows hop only over a matrix that is scaled by column alone.")


def _layout(matrix: Matrix, wanted: ndarray | None = None) -> tuple[ndarray, ndarray, ndarray]:
    """What a sweep goes through."""
    if wanted is not None:
        columns = np.flatnonzero(wanted)
        if matrix.T.degrees[columns].sum() < _MOST_WANTED * matrix.entries.nnz:
            return _entries_into(matrix, columns)
    return matrix.shared("sweep", lambda: _entries_into(matrix, _by_length(matrix)))


def _by_length(matrix: Matrix) -> ndarray:
    """The columns, with equal lengths together so that branches are predicted."""
    return np.lexsort((matrix.T.degrees, np.arange(matrix.shape[1]) // _SORTED_RUN))


def _entries_into(matrix: Matrix, columns: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """These columns, and their entries one after another."""
    return columns.astype(np.int32), *_joined_rows(columns, *matrix.T.rows[:2])


@kernel
def _joined_rows(rows: ndarray, indptr: ndarray, indices: ndarray) -> tuple[ndarray, ndarray]:
    starts = np.zeros(len(rows) + 1, np.int64)
    for i, row in enumerate(rows):
        starts[i + 1] = starts[i] + indptr[row + 1] - indptr[row]
    joined = np.empty(starts[-1] + RUN, np.uint32)
    for i, row in enumerate(rows):
        prefetch_row(indptr, indices, rows, i)
        for done in range(0, starts[i + 1] - starts[i], RUN):  # the next row overwrites what is copied too much
            copy_run(joined, starts[i] + done, indices, indptr[row] + done)
    return starts, joined[: starts[-1]]


@kernel
def _spread(starts: ndarray, nodes: ndarray, values: ndarray, out: ndarray) -> None:
    for row in range(len(starts) - 1):
        for i in range(uint64(starts[row]), uint64(starts[row + 1])):
            out[nodes[i], row] = values[i]


@kernel
def _mark_entries(rows: ndarray, indptr: ndarray, indices: ndarray, marks: ndarray) -> None:
    for row in rows:
        for entry in range(uint64(indptr[row]), uint64(indptr[row + 1])):
            marks[indices[entry]] = True


@kernel
def _sweep(targets: ndarray, starts: ndarray, sources: ndarray, scale: ndarray, values: ndarray, out: ndarray) -> None:
    last = uint64(len(sources) - 1)
    for i, target in enumerate(targets):
        evens = odds = splat_line(0)
        for entry in range(uint64(starts[i]), uint64(starts[i + 1])):
            prefetch(values, np.int64(sources[min(entry + uint64(_AHEAD), last)]) * LANES)
            even, odd = load_pairs(values, np.int64(sources[entry]) * LANES)
            evens, odds = add(even, evens), add(odd, odds)
        factor = splat_line(scale[target])
        store_pairs(out, target * LANES, multiply(evens, factor), multiply(odds, factor))


@kernel
def _pool_dense(
    values: ndarray, indptr: ndarray, indices: ndarray, asked: ndarray, targets: ndarray, pools: ndarray
) -> None:
    for row in range(len(asked) - 1):
        pool(values[row:], LANES, indptr, indices, targets, asked[row], asked[row + 1], HUB_DEGREE, False, pools)


@kernel
def _pool_hub(values: ndarray, sources: ndarray) -> ndarray:
    """What `pool` gives for one target, for all lanes in one pass. No value is negative."""
    pools = np.zeros((3, LANES), np.float32)
    total, peak, roots = pools[0], pools[1], pools[2]
    for source in sources:
        for lane in range(LANES):
            value = widened(values[source, lane])
            total[lane] += value
            peak[lane] = max(peak[lane], value)
            roots[lane] += np.sqrt(np.sqrt(value))
    return pools
