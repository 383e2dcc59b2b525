"""The fast path for many paths at once: pruned products that are read at given pairs, without forming any product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.packing import SLACK, pack_from
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import UNREACHED, add_rows, collect, new_queue, prefetch_row
from citehop.engine.sparse.pruning import kth_largest, tie_floor

_sums = Scratch(np.float64, UNREACHED)


class Hop(NamedTuple):
    """Multiply by a matrix with no negative entry, and keep each row's `top_k` largest with all ties; 0 keeps all."""

    matrix: Matrix
    top_k: int = 0


Path = tuple[Hop, ...]

# Columns of the table of nodes, one node per distinct prefix of the paths.
_DEPTH, _MATRIX, _TOP_K, _OUTPUT, _HAS_CHILDREN, _PULLED, _SCALED_COLUMNS = range(7)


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

        matrices: dict[tuple[Matrix, bool], int] = {}
        nodes = []
        pending = list(children[()])
        while pending:
            prefix = pending.pop()
            pending.extend(children[prefix])
            matrix, top_k = prefix[-1]
            # An unpruned last hop is needed at the asked pairs alone, so it is pulled through the transpose.
            pulled = not top_k and not children[prefix]
            number = matrices.setdefault((matrix, pulled), len(matrices))
            output = distinct.index(prefix) if prefix in distinct else -1
            nodes.append((len(prefix), number, top_k, output, bool(children[prefix]), pulled, len(matrix.column_scale)))
        self._nodes = np.array(nodes, np.int64)
        self._matrices = _side_by_side(list(matrices))

    def read(self, rows: ndarray, starts: ndarray, targets: ndarray) -> ndarray:
        """Each path's value from `rows[i]` to `targets[starts[i]:starts[i + 1]]`, as (paths, targets) float32."""
        values = np.empty((self._outputs, len(targets)), np.float32)
        rows, starts, targets = rows.astype(np.uint32), starts.astype(np.int64), targets.astype(np.uint32)
        width = self._matrices[-1].shape[1]
        _propagate(rows, starts, targets, self._nodes, *self._matrices, _sums(width), values)
        return values if self._repeats is None else values[self._repeats]


def _side_by_side(matrices: list[tuple[Matrix, bool]]) -> tuple[ndarray, ndarray, ndarray | None, ndarray, ndarray]:
    """The matrices in plain arrays, so that one compiled kernel serves any set of paths, and another weighted ones."""
    is_weighted = any(matrix.weighted for matrix, _ in matrices)
    width = max(max(matrix.shape) for matrix, _ in matrices)
    indptr = np.zeros((len(matrices), width + 1), np.int64)
    row_scale, column_scale = np.ones((2, len(matrices), width), np.float32)
    indices, weights, offset = [], [], 0
    for number, (matrix, pulled) in enumerate(matrices):
        layout = (matrix.T if pulled else matrix).rows
        indptr[number, : len(layout.indptr)] = layout.indptr + offset
        row_scale[number, : len(matrix.row_scale)] = matrix.row_scale
        column_scale[number, : len(matrix.column_scale)] = matrix.column_scale
        indices.append(layout.indices)
        if is_weighted:
            weights.append(np.ones(len(layout.indices)) if layout.weights is None else layout.weights)
        offset += len(layout.indices)
    all_weights = np.concatenate(weights, dtype=np.float32) if is_weighted else None
    return indptr, np.concatenate(indices), all_weights, row_scale, column_scale


@kernel
def _propagate(
    rows: ndarray,
    starts: ndarray,
    targets: ndarray,
    nodes: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray | None,
    row_scale: ndarray,
    column_scale: ndarray,
    sums: ndarray,
    out: ndarray,
) -> None:
    width = row_scale.shape[1]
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
            scale = column_scale[matrix, : node[_SCALED_COLUMNS]]
            if node[_PULLED]:
                _pull(source, mass, indptr[matrix], indices, weights, row_scale[matrix], scale, sums, asked, answer)
                continue
            reached, amounts = columns[depth], values[depth]
            size = add_rows(source, mass, indptr[matrix], indices, weights, row_scale[matrix], sums, reached, queue)
            if node[_OUTPUT] >= 0:
                for i in range(len(asked)):
                    answer[i] = abs(sums[asked[i]] * scale[asked[i]] if len(scale) else sums[asked[i]])
            collect(sums, size, scale, reached, amounts)
            if 0 < node[_TOP_K] < size:
                floor = np.float32(tie_floor(kth_largest(amounts, size, node[_TOP_K], spare)))
                if node[_OUTPUT] >= 0:
                    for i in range(len(answer)):
                        answer[i] = answer[i] if answer[i] >= floor else np.float32(0)
                if node[_HAS_CHILDREN]:
                    pack_from(reached, 0, reached, amounts, size, floor)
                    size = pack_from(amounts, 0, amounts, amounts, size, floor)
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
        sums[source[i]] = mass[i] * row_scale[source[i]]
    for i in range(len(asked)):
        prefetch_row(indptr, indices, asked, i)
        column = uint64(asked[i])
        total = 0.0
        for entry in range(uint64(indptr[column]), uint64(indptr[column + uint64(1)])):
            total += sums[indices[entry]] if weights is None else sums[indices[entry]] * weights[entry]
        answer[i] = total * column_scale[column] if len(column_scale) else total
    for row in source:
        sums[row] = UNREACHED
