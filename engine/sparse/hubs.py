"""Exact pruned hops through hubs, at a cost that does not grow with the hubs.

A paper that all others cite gives each of them the same small value. To write those values out would cost the whole
catalogue for every author. Since they tie, pruning may keep them all, and the next hop would then cost every edge.

So the columns that lie in the same hubs form a *crowd*, and a hub's row names its crowds instead of their members.
A hop's result is a sparse row plus some *backgrounds*: dense rows, made once, each times an amount.

- A crowd's own background is the same at all its members, but for the column scale.
- A crowd that survives the cut goes on as one node. In the next hop its background is its members' rows, summed.

Backgrounds are added at the columns that the sparse row has. Other columns are listed from each background's largest
value downward, until none that is left could pass the cut (Fagin's threshold algorithm).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import inner_kernel
from citehop.engine.simd.packing import pack_above
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import UNREACHED
from citehop.engine.sparse.pruning import cut_floor, tie_floor

CROWDS = 4
"""The most that a matrix has. The members of smaller ones stay in their hubs' rows."""

SLOTS = 2 * CROWDS
"""Nodes past the real ones. A hop's own crowds arrive in the first half, and those of the hop before in the second."""

# A background is as large as the catalogue, and is worth that only for a crowd of this size and share.
_SMALLEST_CROWD, _SMALLEST_SHARE = 5000, 1 / 32
_MOST_HUBS = 16


class Crowds(NamedTuple):
    hubs: ndarray  # rows of the matrix, ascending
    members: ndarray  # a mask over the columns for each crowd


class Backgrounds(NamedTuple):
    """Each array has a row for each background."""

    values: ndarray
    order: ndarray  # the columns, from the largest value downward
    sizes: ndarray  # the number of values above 0
    is_flat: ndarray  # whether those are all the same

    @classmethod
    def of(cls, rows: list[ndarray], width: int) -> "Backgrounds":
        values, order = np.zeros((len(rows), width), np.float32), np.zeros((len(rows), width), np.uint32)
        for number, row in enumerate(rows):
            values[number, : len(row)] = row
            order[number] = np.argsort(-values[number], kind="stable")
        is_flat = ((values == 0) | (values == 1)).all(axis=1)
        return cls(values, order, np.count_nonzero(values, axis=1).astype(np.int64), is_flat)


def find_crowds(matrix: Matrix) -> Crowds:
    """The largest sets of columns that lie in the same hubs. A weighted matrix has none."""
    (indptr, indices, _), width = matrix.rows, matrix.shape[1]
    smallest = max(_SMALLEST_CROWD, _SMALLEST_SHARE * width)
    hubs = np.flatnonzero(matrix.degrees >= smallest)
    hubs = np.sort(hubs[np.argsort(-matrix.degrees[hubs], kind="stable")[:_MOST_HUBS]])
    if matrix.weighted or not len(hubs):
        return Crowds(hubs[:0], np.zeros((0, width), bool))
    in_hubs = np.zeros(width, np.uint16)  # a bit for each hub
    for bit, hub in enumerate(hubs):
        in_hubs[indices[indptr[hub] : indptr[hub + 1]]] |= 1 << bit
    sizes = np.bincount(in_hubs[in_hubs > 0])
    largest = np.argsort(-sizes, kind="stable")[:CROWDS]
    return Crowds(hubs, in_hubs == largest[sizes[largest] >= smallest, None])


def own_backgrounds(crowds: Crowds, matrix: Matrix) -> list[ndarray]:
    return list(crowds.members * matrix.column_scale if len(matrix.column_scale) else crowds.members)


def carried_backgrounds(crowds: Crowds, next_matrix: Matrix) -> list[ndarray]:
    return [members.astype(np.float64) @ next_matrix.to_scipy() for members in crowds.members]


def naming_crowds(matrix: Matrix, crowds: Crowds | None, first_slot: int) -> tuple[ndarray, list[ndarray]]:
    """The rows' lengths, and their entries in pieces, where a hub has a slot in the place of each crowd's members.

    After the real rows comes one for each crowd of the hop before, which leads to that crowd's slot.
    """
    indptr, indices, _ = matrix.rows
    lengths = np.zeros(first_slot + SLOTS, np.int64)
    lengths[: len(indptr) - 1], lengths[first_slot : first_slot + CROWDS] = np.diff(indptr), 1
    pieces, copied = [], 0
    hubs, members = crowds or (np.zeros(0, int), np.zeros(0, bool))
    for hub in hubs:
        columns = indices[indptr[hub] : indptr[hub + 1]]
        is_member = members[:, columns]
        row = np.r_[columns[~is_member.any(axis=0)], first_slot + np.flatnonzero(is_member.any(axis=1))]
        pieces += [indices[copied : indptr[hub]], row]
        lengths[hub], copied = len(row), indptr[hub + 1]
    return lengths, [*pieces, indices[copied : indptr[-1]], first_slot + np.arange(CROWDS, SLOTS)]


# In the kernels, `shown` has the number of each slot's background, and `amounts` what multiplies it.


@inner_kernel
def take_amounts(sums: ndarray, first_slot: int, amounts: ndarray) -> bool:
    """Move the slots' sums to `amounts`, and tell whether there are any. A slot stays in the row with the value 0."""
    found = False
    for slot in range(SLOTS):
        amounts[slot] = sums[first_slot + slot]
        sums[first_slot + slot] = UNREACHED
        found |= amounts[slot] > 0
    return found


@inner_kernel
def add_backgrounds(
    backgrounds: Backgrounds, shown: ndarray, amounts: ndarray, columns: ndarray, values: ndarray
) -> None:
    for slot in range(SLOTS):
        if amounts[slot] > 0:
            _add(backgrounds.values[shown[slot]], amounts[slot], columns, values)


@inner_kernel
def list_contenders(
    backgrounds: Backgrounds,
    shown: ndarray,
    amounts: ndarray,
    columns: ndarray,
    values: ndarray,
    size: int,
    top_k: int,
    marks: ndarray,
    spare: ndarray,
) -> tuple[int, np.float32]:
    """Add to a row of `size` the columns that backgrounds alone may lift past the cut. Return its size and the cut.

    Of a flat background, `top_k` members tell where the cut is. The others pass it or fail together.
    """
    deepest = 0
    for slot in range(SLOTS):
        if amounts[slot] > 0:
            deepest = max(deepest, top_k if backgrounds.is_flat[shown[slot]] else backgrounds.sizes[shown[slot]])
    floor, depth = cut_floor(values, size, top_k, spare), 0
    while depth < deepest and _largest_below(backgrounds, shown, amounts, depth) >= tie_floor(float(floor)):
        listed, deeper = size, max(2 * depth, top_k)
        for column in columns[:size]:
            marks[column] = 1
        for slot in range(SLOTS):
            if amounts[slot] > 0:
                for column in backgrounds.order[shown[slot], depth : min(deeper, backgrounds.sizes[shown[slot]])]:
                    columns[size], values[size] = column, 0
                    size += marks[column] == UNREACHED
                    marks[column] = 1
        for column in columns[:size]:
            marks[column] = UNREACHED
        add_backgrounds(backgrounds, shown, amounts, columns[listed:size], values[listed:size])
        floor, depth = cut_floor(values, size, top_k, spare), deeper
    return size, floor


@inner_kernel
def carry_crowds(
    backgrounds: Backgrounds,
    shown: ndarray,
    amounts: ndarray,
    columns: ndarray,
    values: ndarray,
    size: int,
    floor: np.float32,
    first_slot: int,
) -> int:
    """Add to a pruned row, as one node, each flat crowd that passes the cut. Its listed members keep their excess."""
    for slot in range(CROWDS):
        if amounts[slot] > 0 and amounts[slot] >= floor and backgrounds.is_flat[shown[slot]]:
            _add(backgrounds.values[shown[slot]], -amounts[slot], columns[:size], values)
            columns[size], values[size] = first_slot + slot, amounts[slot]
            size += 1
    return _without_zeros(columns, values, size)


@inner_kernel
def _without_zeros(columns: ndarray, values: ndarray, size: int) -> int:
    pack_above(columns, 0, columns, values, size, 0)
    return pack_above(values, 0, values, values, size, 0)


@inner_kernel
def _add(background: ndarray, amount: float, columns: ndarray, values: ndarray) -> None:
    for i in range(len(columns)):
        values[i] += amount * background[columns[i]]


@inner_kernel
def _largest_below(backgrounds: Backgrounds, shown: ndarray, amounts: ndarray, depth: int) -> float:
    """A bound on the value of a column that is among the first `depth` of no background."""
    own = carried = 0.0
    for slot in range(SLOTS):
        if amounts[slot] > 0 and depth < backgrounds.sizes[shown[slot]]:
            value = amounts[slot] * backgrounds.values[shown[slot], backgrounds.order[shown[slot], depth]]
            if slot < CROWDS:
                own = max(own, value)  # a column is in one crowd at most
            else:
                carried += value
    return own + carried
