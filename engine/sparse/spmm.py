"""A sparse matrix times a dense one."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel
from citehop.engine.simd.lanes import LINE, WIDTH, aligned_zeros, fma, load, multiply, prefetch, splat, store
from citehop.engine.threads import map_in_threads, thread_count

_AHEAD = 12  # entries whose dense rows are on their way from memory
_LINES_AHEAD = 48  # the same, where a row is a single cache line
_BAND = 8 * WIDTH  # columns summed in registers
_WORK_PER_THREAD = 1 << 21


def spmm(
    matrix: csr_array,
    dense: ndarray,
    *,
    scale: float = 1,
    plus: ndarray | None = None,
    times: float = 1,
    out: ndarray | None = None,
) -> ndarray:
    """`scale * matrix @ dense + times * plus`, the same on any number of threads. `out` must not be `dense`."""
    dense = np.ascontiguousarray(dense, np.float32)
    shape = (matrix.shape[0], dense.shape[1])
    out = aligned_zeros(*shape) if out is None else out
    added = dense[:0] if plus is None else np.ascontiguousarray(plus, np.float32)
    if matrix.shape[1] != len(dense) or out.shape != shape or (plus is not None and added.shape != shape):
        raise ValueError(f"The shapes do not fit a product of {matrix.shape} and {dense.shape}.")
    weights = matrix.data.astype(np.float32, copy=False)
    factors = np.float32(scale), np.float32(times)
    work = (matrix.nnz + shape[0]) * shape[1]
    pieces = min(work // _WORK_PER_THREAD + 1, max(4 * thread_count(), work >> 28))
    product = _spmm_of_lines if shape[1] == LINE else _spmm
    if pieces == 1:
        product(matrix.indptr, matrix.indices, weights, dense, added, factors, 0, shape[0], out)
        return out
    # A row costs about as much to write as four entries cost to read.
    cost = matrix.indptr + 4 * np.arange(shape[0] + 1)
    bounds = np.searchsorted(cost, np.arange(pieces + 1) * cost[-1] // pieces)

    def multiply_rows(piece: int) -> None:
        first, last = bounds[piece : piece + 2]
        product(matrix.indptr, matrix.indices, weights, dense, added, factors, first, last, out)

    list(map_in_threads(multiply_rows, range(pieces)))
    return out


@kernel
def _spmm_of_lines(
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    dense: ndarray,
    plus: ndarray,
    factors: tuple[np.float32, np.float32],
    first: int,
    last: int,
    out: ndarray,
) -> None:
    """What `_spmm` gives, where a dense row is one cache line."""
    final, scale, times = np.uint64(len(indices) - 1), splat(factors[0]), splat(factors[1])
    for row in range(first, last):
        low = high = splat(0)
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            prefetch(dense, indices[min(entry + np.uint64(_LINES_AHEAD), final)] * LINE)
            at, weight = indices[entry] * LINE, splat(weights[entry])
            low, high = fma(weight, load(dense, at), low), fma(weight, load(dense, at + WIDTH), high)
        at = row * LINE
        for total in (low, high):
            store(out, at, fma(scale, total, multiply(times, load(plus, at)) if len(plus) else splat(0)))
            at += WIDTH


@kernel
def _spmm(
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    dense: ndarray,
    plus: ndarray,
    factors: tuple[np.float32, np.float32],
    first: int,
    last: int,
    out: ndarray,
) -> None:
    size, final = dense.shape[1], len(indices) - 1
    banded, laned = size - size % _BAND, size - size % WIDTH
    scale, times = splat(factors[0]), splat(factors[1])
    for row in range(first, last):
        begin, end = indptr[row], indptr[row + 1]
        for d in range(0, banded, _BAND):
            a0 = a1 = a2 = a3 = a4 = a5 = a6 = a7 = splat(0)
            for entry in range(begin, end):
                ahead = indices[np.uint64(min(entry + _AHEAD, final))] * size + d
                for line in range(0, _BAND, LINE):
                    prefetch(dense, ahead + line)
                at, weight = indices[np.uint64(entry)] * size + d, splat(weights[np.uint64(entry)])
                a0, a1 = fma(weight, load(dense, at), a0), fma(weight, load(dense, at + 8), a1)
                a2, a3 = fma(weight, load(dense, at + 16), a2), fma(weight, load(dense, at + 24), a3)
                a4, a5 = fma(weight, load(dense, at + 32), a4), fma(weight, load(dense, at + 40), a5)
                a6, a7 = fma(weight, load(dense, at + 48), a6), fma(weight, load(dense, at + 56), a7)
            at = row * size + d
            for total in (a0, a1, a2, a3, a4, a5, a6, a7):
                store(out, at, fma(scale, total, multiply(times, load(plus, at)) if len(plus) else splat(0)))
                at += WIDTH
        for d in range(banded, laned, WIDTH):
            at, total = row * size + d, splat(0)
            for entry in range(begin, end):
                total = fma(splat(weights[entry]), load(dense, indices[entry] * size + d), total)
            store(out, at, fma(scale, total, multiply(times, load(plus, at)) if len(plus) else splat(0)))
        for d in range(laned, size):
            single = np.float32(0)
            for entry in range(begin, end):
                single += weights[entry] * dense[indices[entry], d]
            out[row, d] = factors[0] * single + (factors[1] * plus[row, d] if len(plus) else 0)
