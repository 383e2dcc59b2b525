"""Adding chosen rows of one dense matrix to chosen rows of another, with no gathered copy between."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import fast_kernel
from citehop.engine.simd.lanes import LINE, prefetch

_AHEAD = 8  # rows that are on their way from memory


def add_rows(target: ndarray, into: ndarray, source: ndarray, taken: ndarray, weights: ndarray | float) -> None:
    """`target[into[i]] += weights[i] * source[taken[i]]` for each i in turn. Both are C-contiguous float32."""
    if target.shape[1] != source.shape[1] or len(into) != len(taken):
        raise ValueError(f"{len(taken)} rows of {source.shape} cannot be added to {len(into)} of {target.shape}.")
    for matrix, chosen in ((target, into), (source, taken)):
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(matrix):
            raise IndexError(f"An index is outside the {len(matrix)} rows.")
    each_weight = np.full(len(into), weights, np.float32)
    _add_rows(target, into.astype(np.int64, copy=False), source, taken.astype(np.int64, copy=False), each_weight)


@fast_kernel
def _add_rows(target: ndarray, into: ndarray, source: ndarray, taken: ndarray, weights: ndarray) -> None:
    size = target.shape[1]
    for i in range(len(into)):
        ahead = min(i + _AHEAD, len(into) - 1)
        for d in range(0, size, LINE):
            prefetch(target, into[ahead] * size + d)
            prefetch(source, taken[ahead] * size + d)
        row, other, weight = np.uint64(into[i]), np.uint64(taken[i]), weights[i]
        for d in range(size):
            target[row, d] += weight * source[other, d]
