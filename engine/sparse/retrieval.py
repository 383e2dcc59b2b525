"""What retrieval and `circles` make of sparse rows. A call costs what it touches, however wide the matrix is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.scratch import Scratch
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import prefetch_row

CLOSEST = ("cosine_max", "cosine_top3", "cosine_squares", "given_max", "implies_max")
"""The rows that `closest` returns."""

_sums, _touched, _slots = Scratch(np.float64), Scratch(np.uint32), Scratch(np.uint32)


class Vector(NamedTuple):
    """Distinct indices and their values."""

    indices: ndarray
    values: ndarray


def fuse(rows: Sequence[Frontier], weights: ndarray, banned: ndarray) -> tuple[Frontier, ndarray]:
    """Σ weight · √(row / its largest value), outside the `banned` nodes; and each row's largest value there."""
    nodes, values = np.concatenate([row.nodes for row in rows]), np.concatenate([row.values for row in rows])
    starts, width = np.cumsum([0, *(len(row.nodes) for row in rows)]), rows[0].width
    work = _sums(width), _touched(width + 1)
    nodes, values, largest = _fuse(nodes, values, starts, weights.astype(np.float32), banned.astype(np.uint32), *work)
    return Frontier.of(nodes, values, width), largest


def values_at(rows: Sequence[Frontier], asked: ndarray) -> ndarray:
    """Single rows at a few nodes, as (rows, asked). The nodes are marked once, so a long row is only read."""
    distinct, place = np.unique(asked, return_inverse=True)
    found, slots = np.zeros((len(rows), len(distinct) + 1), np.float32), _slots(rows[0].width)
    slots[distinct] = np.arange(1, len(distinct) + 1)
    try:
        for row, own in zip(rows, found, strict=True):
            _pick(row.nodes, row.values, slots, own)
    finally:
        slots[distinct] = 0
    return found[:, place + 1]


def pool_lanes(front: Frontier, values: ndarray, matrix: Matrix, asked: Asked, skipped: ndarray) -> ndarray:
    """Over the entries of each asked row of the matrix, the sums and then the maxima of several lanes of values.

    `values` is (lanes, entries of `front`), and the result (2 × lanes, asked). Row i leaves out the node `skipped[i]`.
    """
    operands = front.starts, front.nodes, values, *matrix.rows[:2], *asked, skipped.astype(np.uint32)
    return _pool_lanes(*operands, _slots(matrix.shape[1]))


def closest(among: Frontier, matrix: Matrix, asked: Asked, skipped: ndarray) -> ndarray:
    """How like the matrix's rows `among` each asked row is, by the columns that they share, as (`CLOSEST`, asked).

    With n shared columns other than `skipped[i]`, a row of degree d and one of `among` of degree e: cosine is
    n / √((d + 1)(e + 1)), given is n / (e + 2) and implies is n / (d + 2).
    """
    out = np.empty((len(asked.targets), len(CLOSEST)), np.float32)
    work = _slots(matrix.shape[1]), _touched(matrix.shape[1] + 1)
    for i, column in enumerate(skipped.tolist()):
        keys, own = slice(*asked.starts[i : i + 2]), among.nodes[among.starts[i] : among.starts[i + 1]]
        _closest(*matrix.rows[:2], matrix.degrees, asked.targets[keys], own, column, *work, out[keys])
    return out.T


@kernel
def _pick(nodes: ndarray, values: ndarray, slots: ndarray, found: ndarray) -> None:
    """Nodes that nobody asked for all land in the slot 0, which spares a branch."""
    for i in range(len(nodes)):
        found[slots[nodes[i]]] = values[i]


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
    starts: ndarray,
    nodes: ndarray,
    values: ndarray,
    indptr: ndarray,
    indices: ndarray,
    asked: ndarray,
    targets: ndarray,
    skipped: ndarray,
    slots: ndarray,
) -> ndarray:
    """`slots` tells by node where its values are, counting from 1."""
    lanes = len(values)
    out = np.empty((2 * lanes, len(targets)), np.float32)
    sums, maxima = np.empty(lanes), np.empty(lanes, np.float32)
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            slots[nodes[i]] = i + 1
        slots[skipped[row]] = 0
        for i in range(asked[row], asked[row + 1]):
            prefetch_row(indptr, indices, targets, i)
            for lane in range(lanes):
                sums[lane] = maxima[lane] = 0
            for entry in range(np.uint64(indptr[targets[i]]), np.uint64(indptr[targets[i] + 1])):
                if slots[indices[entry]]:
                    slot = np.uint64(slots[indices[entry]] - 1)
                    for lane in range(lanes):
                        sums[lane] += values[lane, slot]
                        maxima[lane] = max(maxima[lane], values[lane, slot])
            for lane in range(lanes):
                out[lane, i], out[lanes + lane, i] = sums[lane], maxima[lane]
        for i in range(starts[row], starts[row + 1]):
            slots[nodes[i]] = 0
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
    out: ndarray,
) -> None:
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
                members[heads[column]] = position
                heads[column] += 1

    shared, met = np.zeros(len(among), np.float32), np.empty(len(among) + 1, np.uint32)
    root, inverse = np.empty(len(among), np.float32), np.empty(len(among), np.float32)
    for position in range(len(among)):
        root[position], inverse[position] = (degrees[among[position]] + 1) ** -0.5, 1 / (degrees[among[position]] + 2)
    for i in range(len(rows)):
        prefetch_row(indptr, indices, rows, i)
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
        out[i, 0], out[i, 1], out[i, 2] = first * scale, (first + second + third) * scale, squares * scale * scale
        out[i, 3], out[i, 4] = given, most / (degrees[row] + 2)
    for column in touched[:size]:
        heads[column] = 0
