"""Sparse vectors through sparse matrices, for one request at a time.

A call costs what it touches, however wide the matrix is, and ignores the matrix's stored values.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel, unsigned
from citehop.engine.scratch import Scratch

CLOSEST = ("cosine_max", "cosine_top3", "cosine_squares", "given_max", "implies_max")
"""The rows that `closest` returns."""

_sums, _touched = Scratch(np.float64), Scratch(np.uint32)


class Pattern:
    """Where a matrix has entries, in the one layout that the kernels are compiled for."""

    def __init__(self, matrix: csr_array) -> None:
        self.arrays = unsigned(matrix)
        self.width = int(matrix.shape[1])
        self.degrees = np.diff(matrix.indptr).astype(np.float32)


class Vector(NamedTuple):
    """Distinct indices, in no order, and their positive float32 values."""

    indices: ndarray
    values: ndarray

    def top(self, count: int) -> "Vector":
        """The `count` largest entries, and all that tie with the last."""
        if len(self.values) <= count:
            return self
        kept = np.flatnonzero(self.values >= np.partition(self.values, -count)[-count])
        return Vector(self.indices[kept], self.values[kept])


def spread(vector: Vector, matrix: Pattern) -> Vector:
    """vector · matrix."""
    return Vector(*_spread(_indices(vector.indices), _floats(vector.values), *matrix.arrays, *_work(matrix.width)))


def fuse(vectors: Sequence[Vector], weights: ndarray, banned: ndarray, width: int) -> tuple[Vector, ndarray]:
    """Σ weight · √(vector / its largest value), outside the `banned` indices; and each vector's largest value there."""
    indices, values = (np.concatenate(parts) for parts in zip(*vectors, strict=True))
    starts = np.cumsum([0, *(len(vector.indices) for vector in vectors)])
    *fused, largest = _fuse(
        _indices(indices), _floats(values), starts, _floats(weights), _indices(banned), *_work(width)
    )
    return Vector(*fused), largest


def look_up(vector: Vector, indices: ndarray, width: int) -> ndarray:
    """The vector's values at `indices`, 0 where it has none."""
    return _look_up(_indices(vector.indices), _floats(vector.values), _indices(indices), _sums(width))


def collect(matrix: Pattern, rows: ndarray, columns: ndarray, values: ndarray) -> ndarray:
    """Over each row's entries, the sums and then the maxima of `values`, which holds some lanes for each of `columns`.

    `values` is (columns, lanes), and the result (2 × lanes, rows).
    """
    return _collect(*matrix.arrays, _indices(rows), _indices(columns), _floats(values), _sums(matrix.width))


def closest(matrix: Pattern, rows: ndarray, among: ndarray, skipped: int) -> ndarray:
    """How like the rows `among` each of `rows` is, by the columns that they share, as (`CLOSEST`, rows).

    With n shared columns other than `skipped`, a row of degree d and one of `among` of degree e: cosine is
    n / √((d + 1)(e + 1)), given is n / (e + 2) and implies is n / (d + 2).
    """
    return _closest(*matrix.arrays, matrix.degrees, _indices(rows), _indices(among), skipped, *_work(matrix.width))


def _indices(array: ndarray) -> ndarray:
    return np.require(array, np.uint32, ["C", "W"])


def _floats(array: ndarray) -> ndarray:
    return np.require(array, np.float32, ["C", "W"])


def _work(width: int) -> tuple[ndarray, ndarray]:
    """A dense accumulator, and room to list what was touched."""
    return _sums(width), _touched(width + 1)


@kernel
def _spread(
    rows: ndarray, weights: ndarray, indptr: ndarray, indices: ndarray, sums: ndarray, touched: ndarray
) -> tuple[ndarray, ndarray]:
    size = np.uint64(0)
    for i in range(len(rows)):
        row, weight = np.uint64(rows[i]), np.float64(weights[i])
        if not weight > 0:  # a zero sum must keep meaning "not touched yet"
            continue
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            column = indices[entry]
            before = sums[column]
            touched[size] = column
            size += np.uint64(before == 0)
            sums[column] = before + weight
    return _drain(sums, touched[:size])


@kernel
def _drain(sums: ndarray, touched: ndarray) -> tuple[ndarray, ndarray]:
    values = np.empty(len(touched), np.float32)
    for i in range(len(touched)):
        values[i] = sums[touched[i]]
        sums[touched[i]] = 0
    return touched.copy(), values


@kernel
def _fuse(
    indices: ndarray,
    values: ndarray,
    starts: ndarray,
    weights: ndarray,
    banned: ndarray,
    sums: ndarray,
    touched: ndarray,
) -> tuple[ndarray, ndarray, ndarray]:
    for column in banned:
        sums[column] = -np.inf
    largest = np.zeros(len(weights), np.float32)
    size = np.uint64(0)
    for part in range(len(weights)):
        columns, own = indices[starts[part] : starts[part + 1]], values[starts[part] : starts[part + 1]]
        for i in range(len(columns)):
            if own[i] > largest[part] and sums[columns[i]] >= 0:
                largest[part] = own[i]
        if not (largest[part] > 0 and weights[part] > 0):
            continue
        scale = weights[part] / np.sqrt(largest[part])
        for i in range(len(columns)):
            before = sums[columns[i]]
            touched[size] = columns[i]
            size += np.uint64((before == 0) & (own[i] > 0))
            sums[columns[i]] = before + np.float64(scale) * np.sqrt(own[i])
    for column in banned:
        sums[column] = 0
    fused = _drain(sums, touched[:size])
    return fused[0], fused[1], largest


@kernel
def _look_up(indices: ndarray, values: ndarray, asked: ndarray, dense: ndarray) -> ndarray:
    for i in range(len(indices)):
        dense[indices[i]] = values[i]
    found = np.empty(len(asked), np.float32)
    for i in range(len(asked)):
        found[i] = dense[asked[i]]
    for column in indices:
        dense[column] = 0
    return found


@kernel
def _collect(
    indptr: ndarray, indices: ndarray, rows: ndarray, columns: ndarray, values: ndarray, slots: ndarray
) -> ndarray:
    lanes = values.shape[1]
    for i in range(len(columns)):
        slots[columns[i]] = i + 1
    out = np.empty((2 * lanes, len(rows)), np.float32)
    sums, maxima = np.empty(lanes), np.empty(lanes, np.float32)
    for i in range(len(rows)):
        row = np.uint64(rows[i])
        for lane in range(lanes):
            sums[lane] = maxima[lane] = 0
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            if slots[indices[entry]]:
                slot = np.uint64(slots[indices[entry]] - 1)
                for lane in range(lanes):
                    sums[lane] += values[slot, lane]
                    maxima[lane] = max(maxima[lane], values[slot, lane])
        for lane in range(lanes):
            out[lane, i], out[lanes + lane, i] = sums[lane], maxima[lane]
    for column in columns:
        slots[column] = 0
    return out


@kernel
def _closest(
    indptr: ndarray,
    indices: ndarray,
    degrees: ndarray,
    rows: ndarray,
    among: ndarray,
    skipped: int,
    heads: ndarray,
    touched: ndarray,
) -> ndarray:
    # The transpose of the rows `among`: a column's members end at `heads[column]`, after a count of them.
    size, total = 0, 0
    for row in among:
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            column = indices[entry]
            if column != skipped:
                touched[size] = column
                size += heads[column] == 0
                heads[column] += 1
                total += 1
    members = np.empty(total + size, np.uint32)
    start = 0
    for column in touched[:size]:
        count = int(heads[column])
        members[start + count] = count
        heads[column] = start
        start += count + 1
    for position in range(len(among)):
        row = among[position]
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            column = indices[entry]
            if column != skipped:
                members[int(heads[column])] = position
                heads[column] += 1

    out = np.zeros((len(CLOSEST), len(rows)), np.float32)
    shared, met = np.zeros(len(among), np.float32), np.empty(len(among) + 1, np.uint32)
    root, inverse = np.empty(len(among), np.float32), np.empty(len(among), np.float32)
    for position in range(len(among)):
        root[position], inverse[position] = (degrees[among[position]] + 1) ** -0.5, 1 / (degrees[among[position]] + 2)
    for i in range(len(rows)):
        row, found = rows[i], np.uint64(0)
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            end = np.uint64(heads[indices[entry]])
            if end:
                for at in range(end - np.uint64(members[end]), end):
                    member = members[at]
                    met[found] = member
                    found += np.uint64(shared[member] == 0)
                    shared[member] += 1
        first = second = third = given = most = np.float32(0)
        squares = 0.0
        for member in met[:found]:
            n = shared[member]
            shared[member] = 0
            cosine = n * root[member]
            squares += cosine * cosine
            third = max(third, min(second, cosine))
            second = max(second, min(first, cosine))
            first = max(first, cosine)
            given, most = max(given, n * inverse[member]), max(most, n)
        scale = (degrees[row] + 1) ** -0.5
        out[0, i], out[1, i], out[2, i] = first * scale, (first + second + third) * scale, squares * scale * scale
        out[3, i], out[4, i] = given, most / (degrees[row] + 2)
    for column in touched[:size]:
        heads[column] = 0
    return out
