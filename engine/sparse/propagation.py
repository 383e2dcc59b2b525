"""The fast path for many paths at once: pruned products that are read at given pairs, without forming any product."""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.packing import SLACK, pack_from
from citehop.engine.sparse.hubs import (
    CROWDS,
    SLOTS,
    Backgrounds,
    Crowds,
    add_backgrounds,
    carried_backgrounds,
    carry_crowds,
    find_crowds,
    list_contenders,
    naming_crowds,
    own_backgrounds,
    take_amounts,
)
from citehop.engine.sparse.matrix import UNSCALED, Matrix
from citehop.engine.sparse.products import UNREACHED, add_rows, collect, new_queue, prefetch_row
from citehop.engine.sparse.pruning import cut_floor

_sums = Scratch(np.float64, UNREACHED)


class Hop(NamedTuple):
    """Multiply by a matrix with no negative entry, and keep each row's `top_k` largest with all ties; 0 keeps all."""

    matrix: Matrix
    top_k: int = 0


Path = tuple[Hop, ...]

# Columns of the table of nodes, one node per distinct prefix of the paths. The last ones name each slot's background.
_DEPTH, _MATRIX, _TOP_K, _OUTPUT, _HAS_CHILDREN, _PULLED, _SHOWN = range(7)
_MATRICES_TO_A_KERNEL = 16


class _Layout(NamedTuple):
    """A matrix as a hop reads it."""

    matrix: Matrix
    pulled: bool  # through its transpose
    names_crowds: bool  # in the rows of its hubs; see `hubs.py`

    @property
    def read(self) -> Matrix:
        return self.matrix.T if self.pulled else self.matrix


class Propagation:
    """A set of paths, prepared for reading. Shared prefixes are computed once.

    Rows travel one at a time through every hop, so memory is O(columns) per caller. Terms are rounded to
    float32 and summed in float64, which makes a sum the same in whatever order its terms come.
    """

    def __init__(self, paths: Sequence[Path]) -> None:
        children: dict[Path, dict[Path, None]] = {(): {}}
        for path in paths:
            for length in range(1, len(path) + 1):
                children[path[: length - 1]][path[:length]] = None
                children.setdefault(path[:length], {})
        distinct = list(dict.fromkeys(paths))
        self._repeats = None if len(distinct) == len(paths) else [distinct.index(path) for path in paths]
        self._outputs = len(distinct)

        layouts = {prefix: _layout(prefix, distinct) for prefix in children if prefix}
        numbers = {layout: number for number, layout in enumerate(dict.fromkeys(layouts.values()))}
        crowds = {layout: find_crowds(layout.matrix) for layout in numbers if layout.names_crowds}
        backgrounds, shown = _backgrounds(layouts, crowds)
        nodes = []
        pending = list(children[()])
        while pending:
            prefix = pending.pop()
            pending.extend(children[prefix])
            top_k, layout = prefix[-1].top_k, layouts[prefix]
            output = distinct.index(prefix) if prefix in distinct else -1
            kind = bool(children[prefix]), layout.pulled
            nodes.append((len(prefix), numbers[layout], top_k, output, *kind, *shown[prefix]))
        self._nodes = np.array(nodes, np.int64)
        first_slot = max(max(layout.matrix.shape) for layout in numbers)
        self._matrices, self._width = _Operands.of(list(numbers), crowds, first_slot), first_slot + SLOTS
        self._backgrounds = Backgrounds.of(backgrounds, self._width)

    def read(self, rows: ndarray, starts: ndarray, targets: ndarray) -> ndarray:
        """Each path's value from `rows[i]` to `targets[starts[i]:starts[i + 1]]`, as (paths, targets) float32."""
        values = np.empty((self._outputs, len(targets)), np.float32)
        rows, starts, targets = rows.astype(np.uint32), starts.astype(np.int64), targets.astype(np.uint32)
        _propagate(rows, starts, targets, self._nodes, *self._matrices, self._backgrounds, _sums(self._width), values)
        return values if self._repeats is None else values[self._repeats]


def _layout(prefix: Path, paths: Sequence[Path]) -> _Layout:
    """How the last hop of a prefix reads its matrix."""
    later = [hop for path in paths if path[: len(prefix)] == prefix for hop in path[len(prefix) :]]
    matrix, top_k = prefix[-1]
    # An unpruned last hop is needed at the asked pairs alone, so it is pulled.
    pulled = not top_k and not later
    return _Layout(matrix, pulled, all(hop.top_k for hop in [prefix[-1], *later]))


def _backgrounds(
    layouts: dict[Path, _Layout], crowds: dict[_Layout, Crowds]
) -> tuple[list[ndarray], dict[Path, ndarray]]:
    """The distinct backgrounds, and for each prefix the number of the one in each slot."""
    rows: list[ndarray] = []

    @cache
    def numbers(layout: _Layout | None, next_matrix: Matrix | None = None) -> ndarray:
        first = len(rows)
        if layout in crowds and next_matrix is None:
            rows.extend(own_backgrounds(crowds[layout], layout.matrix))
        elif layout in crowds and next_matrix is not None:
            rows.extend(carried_backgrounds(crowds[layout], next_matrix))
        return first + np.arange(CROWDS)  # nothing arrives in the slots that are left over

    shown = {
        prefix: np.r_[numbers(layout), numbers(layouts.get(prefix[:-1]), layout.matrix)]
        for prefix, layout in layouts.items()
    }
    return rows, shown


class _Operands(NamedTuple):
    """The matrices' own arrays. The tuples are padded, so that one compiled kernel serves most sets of paths."""

    indptr: tuple[ndarray, ...]
    indices: tuple[ndarray, ...]
    weights: tuple[ndarray | None, ...]
    row_scale: tuple[ndarray, ...]
    column_scale: tuple[ndarray, ...]

    @classmethod
    def of(cls, layouts: list[_Layout], crowds: dict[_Layout, Crowds], first_slot: int) -> "_Operands":
        has_slots = any(len(own.members) for own in crowds.values())
        is_weighted = any(layout.matrix.weighted for layout in layouts)
        pointers = np.result_type(*(layout.read.rows.indptr for layout in layouts))
        operands = []
        for layout in layouts:
            indptr, indices, weights = layout.read.rows
            scales = [layout.matrix.row_scale, layout.matrix.column_scale]
            if has_slots:  # only then are the arrays copied
                lengths, pieces = naming_crowds(layout.read, crowds.get(layout), first_slot)
                indptr = np.r_[0, lengths.cumsum()]
                indices = np.concatenate([*pieces, np.zeros(SLACK, np.uint32)], dtype=np.uint32, casting="unsafe")
                scales = [_with_ones(scale, first_slot + SLOTS) if len(scale) else scale for scale in scales]
                weights = None if weights is None else weights[:-SLACK]
            if is_weighted:
                weights = _with_ones(UNSCALED if weights is None else weights, len(indices))
            operands.append((indptr.astype(pointers, copy=False), indices, weights, *scales))
        operands += operands[:1] * (-len(operands) % _MATRICES_TO_A_KERNEL)
        return cls(*zip(*operands, strict=True))

    def __reduce__(self) -> tuple[Callable[..., "_Operands"], tuple[Any, ...]]:
        return _read_only_operands, tuple(self)


def _read_only_operands(*columns: tuple[Any, ...]) -> _Operands:
    """Ray hands over most arrays read-only, and a kernel can choose from a tuple only if all have one type."""

    def read_only(array: ndarray | None) -> ndarray | None:
        return None if array is None else np.lib.stride_tricks.as_strided(array, writeable=False)

    operands: list[Any] = [tuple(map(read_only, column)) for column in columns]
    return _Operands(*operands)


def _with_ones(values: ndarray, size: int) -> ndarray:
    if len(values) == size:
        return values.astype(np.float32, copy=False)
    return np.concatenate([values, np.ones(size - len(values), np.float32)], dtype=np.float32)


@kernel
def _propagate(
    rows: ndarray,
    starts: ndarray,
    targets: ndarray,
    nodes: ndarray,
    indptrs: tuple[ndarray, ...],
    all_indices: tuple[ndarray, ...],
    all_weights: tuple[ndarray | None, ...],
    row_scales: tuple[ndarray, ...],
    column_scales: tuple[ndarray, ...],
    backgrounds: Backgrounds,
    sums: ndarray,
    out: ndarray,
) -> None:
    width = len(sums)
    first_slot, amounts = width - SLOTS, np.zeros(SLOTS, np.float32)
    depths = nodes[:, _DEPTH].max() + 1
    # Nodes come depth first, so one sparse row per depth holds every prefix still needed.
    columns = np.empty((depths, width + SLACK), np.uint32)
    values = np.empty((depths, width + SLACK), np.float32)
    sizes = np.ones(depths, np.int64)
    spare = np.empty(width + SLACK, np.float32)
    queue = new_queue(spare)
    values[0, 0] = 1
    for run in range(len(rows)):
        columns[0, 0] = rows[run]
        first, last = starts[run], starts[run + 1]
        asked = targets[first:last]
        for node in nodes:
            depth, matrix = node[_DEPTH], node[_MATRIX]
            source, mass = columns[depth - 1, : sizes[depth - 1]], values[depth - 1]
            answer = out[max(node[_OUTPUT], 0), first:last]
            indptr, indices, weights = indptrs[matrix], all_indices[matrix], all_weights[matrix]
            row_scale, scale = row_scales[matrix], column_scales[matrix]
            if node[_PULLED]:
                _pull(source, mass, indptr, indices, weights, row_scale, scale, sums, asked, answer)
                continue
            reached, found, shown, top_k = columns[depth], values[depth], node[_SHOWN:], node[_TOP_K]
            size = add_rows(source, mass, indptr, indices, weights, row_scale, sums, reached, queue)
            meets_hubs = take_amounts(sums, first_slot, amounts)
            if node[_OUTPUT] >= 0:
                for i in range(len(asked)):
                    answer[i] = abs(sums[asked[i]] * scale[asked[i]] if len(scale) else sums[asked[i]])
                add_backgrounds(backgrounds, shown, amounts, asked, answer)
            collect(sums, size, scale, reached, found)
            if meets_hubs:
                add_backgrounds(backgrounds, shown, amounts, reached[:size], found)
                size, floor = list_contenders(backgrounds, shown, amounts, reached, found, size, top_k, sums, spare)
            else:
                floor = cut_floor(found, size, top_k, spare)
            if node[_OUTPUT] >= 0:
                for i in range(len(answer)):
                    answer[i] = answer[i] if answer[i] >= floor else np.float32(0)
            if node[_HAS_CHILDREN] and floor > 0:
                pack_from(reached, 0, reached, found, size, floor)
                size = pack_from(found, 0, found, found, size, floor)
            if node[_HAS_CHILDREN] and meets_hubs:
                size = carry_crowds(backgrounds, shown, amounts, reached, found, size, floor, first_slot)
            sizes[depth] = size


@inner_kernel
def _pull(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray | None,
    row_scale: ndarray,
    column_scale: ndarray,
    sums: ndarray,
    asked: ndarray,
    answer: ndarray,
) -> None:
    for i in range(len(source)):
        sums[source[i]] = mass[i] * row_scale[source[i]] if len(row_scale) else mass[i]
    for i in range(len(asked)):
        prefetch_row(indptr, indices, asked, i)
        column = uint64(asked[i])
        total = 0.0
        for entry in range(uint64(indptr[column]), uint64(indptr[column + uint64(1)])):
            total += sums[indices[entry]] if weights is None else sums[indices[entry]] * weights[entry]
        answer[i] = total * column_scale[column] if len(column_scale) else total
    for row in source:
        sums[row] = UNREACHED
