"""Products of chosen rows of two dense matrices. Each value is the same whatever else is asked for with it."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import fast_kernel, kernel
from citehop.engine.simd.lanes import LINE, WIDTH, fma, load, padded, prefetch, splat, store, totals
from citehop.engine.threads import for_ranges

GEOMETRY = ("dot", "cos", "hadamard", "absdiff", "l2")

_AHEAD = 4  # pairs whose rows are on their way from memory


def pair_dots(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
    """`left[rows[i]] · right[columns[i]]` for each i."""
    left, right, rows, columns = _checked(left, right, rows, columns)
    out = np.empty(len(rows), np.float32)
    for_ranges(lambda a, b: _pair_dots(left, right, rows[a:b], columns[a:b], out[a:b]), len(rows), 1 << 16)
    return out


def cross_dots(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
    """`left[rows] @ right[columns].T`. BLAS would round a value differently from one shape to the next."""
    left, right, rows, columns = _checked(left, right, rows, columns)
    if left.shape[1] % WIDTH:
        left, right = padded(left[rows]), padded(right[columns])
        rows, columns = np.arange(len(rows)), np.arange(len(columns))
    out = np.empty((len(rows), len(columns)), np.float32)
    fill_cross_dots(left, right, rows, columns, out)
    return out


def pair_geometry(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray) -> dict[str, ndarray]:
    """For x, the first half of `left[rows[i]]`, and y, the second half of `right[columns[i]]`: `GEOMETRY`.

    That is x·y, their cosine, the means of |x∘y| and |x−y|, and ‖x−y‖.
    """
    left, right, rows, columns = _checked(left, right, rows, columns)
    out = np.empty((len(GEOMETRY), len(rows)), np.float32)
    _pair_geometry(left, right, rows, columns, out)
    return dict(zip(GEOMETRY, out, strict=True))


def _checked(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray) -> tuple[ndarray, ...]:
    if left.shape[1] != right.shape[1]:
        raise ValueError(f"Vectors of {left.shape[1]} and {right.shape[1]} numbers cannot be multiplied.")
    for matrix, chosen in ((left, rows), (right, columns)):
        if len(chosen) and not 0 <= chosen.min() <= chosen.max() < len(matrix):
            raise IndexError(f"An index is outside the {len(matrix)} vectors.")
    matrices = (np.ascontiguousarray(matrix, np.float32) for matrix in (left, right))
    return *matrices, rows.astype(np.int64), columns.astype(np.int64)


@fast_kernel
def _pair_dots(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray, out: ndarray) -> None:
    size = left.shape[1]
    for i in range(len(rows)):
        ahead = columns[min(i + _AHEAD, len(rows) - 1)] * size
        for d in range(0, size, LINE):
            prefetch(right, ahead + d)
        row, column, total = np.uint64(rows[i]), np.uint64(columns[i]), np.float32(0)
        for d in range(size):
            total += left[row, d] * right[column, d]
        out[i] = total


@kernel
def fill_cross_dots(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray, out: ndarray) -> None:
    """`cross_dots` for kernels, on `padded` vectors. `out` may be larger than the product."""
    size, n, m = left.shape[1], len(rows), len(columns)
    tile = np.empty(WIDTH, np.float32)
    band = max(32_768 // size, 1) * 2  # columns that stay in the second-level cache
    for first in range(0, m, band):
        for i in range(0, n, 4):
            i1, i2, i3 = min(i + 1, n - 1), min(i + 2, n - 1), min(i + 3, n - 1)
            r0, r1, r2, r3 = rows[i] * size, rows[i1] * size, rows[i2] * size, rows[i3] * size
            for j in range(first, min(first + band, m), 2):
                j1 = min(j + 1, m - 1)
                c0, c1 = columns[j] * size, columns[j1] * size
                a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = splat(0)
                for d in range(0, size, WIDTH):
                    a, b = load(right, c0 + d), load(right, c1 + d)
                    x = load(left, r0 + d)
                    a0, b0 = fma(x, a, a0), fma(x, b, b0)
                    x = load(left, r1 + d)
                    a1, b1 = fma(x, a, a1), fma(x, b, b1)
                    x = load(left, r2 + d)
                    a2, b2 = fma(x, a, a2), fma(x, b, b2)
                    x = load(left, r3 + d)
                    a3, b3 = fma(x, a, a3), fma(x, b, b3)
                store(tile, 0, totals((a0, b0, a1, b1, a2, b2, a3, b3)))
                out[i, j], out[i, j1], out[i1, j], out[i1, j1] = tile[0], tile[1], tile[2], tile[3]
                out[i2, j], out[i2, j1], out[i3, j], out[i3, j1] = tile[4], tile[5], tile[6], tile[7]


@fast_kernel
def _pair_geometry(left: ndarray, right: ndarray, rows: ndarray, columns: ndarray, out: ndarray) -> None:
    half = left.shape[1] // 2
    for i in range(len(rows)):
        ahead = (2 * columns[min(i + _AHEAD, len(rows) - 1)] + 1) * half
        for d in range(0, half, LINE):
            prefetch(right, ahead + d)
        row, column = np.uint64(rows[i]), np.uint64(columns[i])
        xy = xx = yy = products = gaps = squares = np.float32(0)
        for d in range(half):
            x, y = left[row, d], right[column, np.uint64(half + d)]
            xy += x * y
            xx += x * x
            yy += y * y
            products += abs(x * y)
            gaps += abs(x - y)
            squares += (x - y) * (x - y)
        out[0, i] = xy
        out[1, i] = xy / np.sqrt(xx * yy) if xx * yy > 0 else 0
        out[2, i], out[3, i], out[4, i] = products / half, gaps / half, np.sqrt(squares)
