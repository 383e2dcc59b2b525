"""Sparse rows projected on dense vectors and compared with some of them, without keeping the projections."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import fast_kernel
from citehop.engine.simd.lanes import LINE, prefetch
from citehop.engine.sparse.frontier import Asked, Frontier

_AHEAD = 4  # vectors that are on their way from memory


def projected_dots(rows: Frontier, vectors: ndarray, asked: Asked) -> tuple[ndarray, ndarray]:
    """With P = `rows @ vectors`: `P @ vectors.T` at the asked targets, and the squared length of each row of P."""
    if rows.width != len(vectors):
        raise ValueError(f"Rows over {rows.width} nodes cannot be projected on {len(vectors)} vectors.")
    return _projected_dots(*rows.rows, np.ascontiguousarray(vectors, np.float32), *asked)


@fast_kernel
def _projected_dots(
    starts: ndarray, nodes: ndarray, values: ndarray, vectors: ndarray, asked: ndarray, targets: ndarray
) -> tuple[ndarray, ndarray]:
    size = vectors.shape[1]
    dots, squares = np.empty(len(targets), np.float32), np.empty(len(starts) - 1, np.float32)
    projected = np.empty(size, np.float32)
    for row in range(len(squares)):
        projected[:] = 0
        for i in range(starts[row], starts[row + 1]):
            for d in range(0, size, LINE):
                prefetch(vectors, np.int64(nodes[min(i + _AHEAD, len(nodes) - 1)]) * size + d)
            node, value = nodes[i], values[i]
            for d in range(size):
                projected[d] += value * vectors[node, d]
        total = np.float32(0)
        for d in range(size):
            total += projected[d] * projected[d]
        squares[row] = total
        for i in range(asked[row], asked[row + 1]):
            for d in range(0, size, LINE):
                prefetch(vectors, np.int64(targets[min(i + _AHEAD, len(targets) - 1)]) * size + d)
            target, total = targets[i], np.float32(0)
            for d in range(size):
                total += projected[d] * vectors[target, d]
            dots[i] = total
    return dots, squares
