"""Kernels on one person's sparse rows. A call costs what it touches, however wide the matrix is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.scratch import Scratch
from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.matrix import Matrix

CLOSEST = ("cosine_max", "cosine_top3", "cosine_squares", "given_max", "implies_max")
"""The rows that `closest` returns."""

_sums, _touched = Scratch(np.float64), Scratch(np.uint32)


class Vector(NamedTuple):
    """Distinct indices and their values."""

    indices: ndarray
    values: ndarray


def fuse(rows: Sequence[Frontier], weights: ndarray, banned: ndarray) -> tuple[Frontier, ndarray]:
    """Σ weight · √(row / its largest value), outside the `banned` nodes; and each row's largest value there."""
    nodes, values = np.concatenate([row.nodes for row in rows]), np.concatenate([row.values for row in rows])
    starts, width = np.cumsum([0, *(len(row.nodes) for row in rows)]), rows[0].width
    nodes, values, largest = _fuse(nodes, values, starts, _floats(weights), _indices(banned), *_work(width))
    return Frontier.of(nodes, values, width), largest


def pool_lanes(matrix: Matrix, rows: ndarray, columns: ndarray, values: ndarray) -> ndarray:
    """Over each row's entries, the sums and then the maxima of `values`, which holds some lanes for each of `columns`.

    `values` is (columns, lanes), and the result (2 × lanes, rows). The matrix's values are not read.
    """
    return _pool_lanes(*matrix.rows[:2], _indices(rows), _indices(columns), _floats(values), _sums(matrix.shape[1]))


def closest(matrix: Matrix, rows: ndarray, among: ndarray, skipped: int) -> ndarray:
    """How like the rows `among` each of `rows` is, by the columns that they share, as (`CLOSEST`, rows).

    With n shared columns other than `skipped`, a row of degree d and one of `among` of degree e: cosine is
    n / √((d + 1)(e + 1)), given is n / (e + 2) and implies is n / (d + 2).
    """
    return _closest(*matrix.rows[:2], matrix.degrees, _indices(rows), _indices(among), skipped, *_work(matrix.shape[1]))


def _indices(array: ndarray) -> ndarray:
    return np.require(array, np.uint32, ["C", "W"])


def _floats(array: ndarray) -> ndarray:
    return np.require(array, np.float32, ["C", "W"])


def _work(width: int) -> tuple[ndarray, ndarray]:
    """A dense accumulator, and room to list what was touched."""
    return _sums(width), _touched(width + 1)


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
    fused = np.empty(size, np.float32)
    for i in range(size):
        fused[i] = sums[touched[i]]
        sums[touched[i]] = 0
    return touched[:size].copy(), fused, largest


@kernel
def _pool_lanes(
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
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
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
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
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
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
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
        for entry in range(np.uint64(indptr[row]), np.uint64(indptr[row + np.uint64(1)])):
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
