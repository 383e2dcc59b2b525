"""Products of sparse matrices, pruned row by row and read at given pairs, without forming any product."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel

TIE_TOLERANCE = 1 - 2.0**-16


@dataclass(frozen=True, eq=False)
class Step:
    """The matrix diag(row_scale) · pattern · diag(column_scale). The pattern's stored values are not read."""

    pattern: csr_array
    row_scale: ndarray
    column_scale: ndarray


class Hop(NamedTuple):
    """Multiply by `step`, then keep each row's `top_k` largest entries with ties; 0 keeps all."""

    step: Step
    top_k: int = 0


Path = tuple[Hop, ...]

# Columns of the table of nodes, one node per distinct prefix of the paths.
_DEPTH, _MATRIX, _TOP_K, _OUTPUT, _HAS_CHILDREN, _PULLED, _SCALES_COLUMNS = range(7)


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

        matrices: dict[tuple[Step, bool], int] = {}
        nodes = []
        pending = list(children[()])
        while pending:
            prefix = pending.pop()
            pending.extend(children[prefix])
            step, top_k = prefix[-1]
            # An unpruned last hop is needed at the asked pairs alone, so it is pulled through the transpose.
            pulled = not top_k and not children[prefix]
            matrix = matrices.setdefault((step, pulled), len(matrices))
            output = distinct.index(prefix) if prefix in distinct else -1
            scales_columns = bool((step.column_scale != 1).any())
            nodes.append((len(prefix), matrix, top_k, output, bool(children[prefix]), pulled, scales_columns))
        self._nodes = np.array(nodes, np.int64)
        self._width = max(max(step.pattern.shape) for step, _ in matrices)
        self._matrices = _pack(list(matrices), self._width)

    def read(self, rows: ndarray, starts: ndarray, targets: ndarray) -> ndarray:
        """Each path's value from `rows[i]` to `targets[starts[i]:starts[i + 1]]`, as (paths, targets) float32."""
        values = np.empty((self._outputs, len(targets)), np.float32)
        _propagate(
            rows.astype(np.uint32),
            starts.astype(np.int64),
            targets.astype(np.uint32),
            self._nodes,
            *self._matrices,
            values,
        )
        return values if self._repeats is None else values[self._repeats]


def _pack(matrices: list[tuple[Step, bool]], width: int) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """Lay the matrices side by side in plain arrays, so that one compiled kernel serves any set of paths."""
    indptr = np.zeros((len(matrices), width + 1), np.uint64)
    row_scale, column_scale = np.zeros((2, len(matrices), width), np.float32)
    indices, offset = [], 0
    for number, (step, pulled) in enumerate(matrices):
        pattern = step.pattern.T.tocsr() if pulled else step.pattern
        indptr[number, : len(pattern.indptr)] = pattern.indptr.astype(np.int64) + offset
        row_scale[number, : len(step.row_scale)] = step.row_scale
        column_scale[number, : len(step.column_scale)] = step.column_scale
        indices.append(pattern.indices.astype(np.uint32))
        offset += pattern.nnz
    return indptr, np.concatenate(indices), row_scale, column_scale


@kernel
def _propagate(
    rows: ndarray,
    starts: ndarray,
    targets: ndarray,
    nodes: ndarray,
    indptr: ndarray,
    indices: ndarray,
    row_scale: ndarray,
    column_scale: ndarray,
    out: ndarray,
) -> None:
    width = row_scale.shape[1]
    depths = nodes[:, _DEPTH].max() + 1
    # Nodes come depth first, so one sparse row per depth holds every prefix still needed.
    columns = np.empty((depths, width + 1), np.uint32)
    values = np.empty((depths, width + 1), np.float32)
    sizes = np.ones(depths, np.int64)
    sums = np.zeros(width, np.float64)
    histogram = np.zeros(4096, np.uint32)
    scratch = np.empty(width + 1, np.uint32)
    values[0, 0] = 1
    for run in range(len(rows)):
        columns[0, 0] = rows[run]
        first, last = starts[run], starts[run + 1]
        asked = targets[first:last]
        for node in nodes:
            depth, matrix = node[_DEPTH], node[_MATRIX]
            source, mass = columns[depth - 1, : sizes[depth - 1]], values[depth - 1]
            answer = out[max(node[_OUTPUT], 0), first:last]
            scale = column_scale[matrix]
            if node[_PULLED]:
                _pull(source, mass, indptr[matrix], indices, row_scale[matrix], scale, sums, asked, answer)
                continue
            reached, weights = columns[depth], values[depth]
            size = _push(source, mass, indptr[matrix], indices, row_scale[matrix], sums, reached)
            if node[_SCALES_COLUMNS]:
                for i in range(size):
                    sums[reached[i]] *= scale[reached[i]]
            if node[_OUTPUT] >= 0:
                for i in range(len(asked)):
                    answer[i] = sums[asked[i]]
            for i in range(size):
                column = reached[i]
                weights[i] = sums[column]
                sums[column] = 0
            if 0 < node[_TOP_K] < size:
                kth = _kth_largest(weights[:size], node[_TOP_K], histogram, scratch)
                floor = np.float32(kth * TIE_TOLERANCE)
                if node[_OUTPUT] >= 0:
                    for i in range(len(answer)):
                        answer[i] = answer[i] if answer[i] >= floor else np.float32(0)
                if node[_HAS_CHILDREN]:
                    size = _keep_from(floor, reached, weights[:size])
            sizes[depth] = size


@kernel
def _push(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    row_scale: ndarray,
    sums: ndarray,
    reached: ndarray,
) -> int:
    size = np.uint64(0)
    for i in range(len(source)):
        row = np.uint64(source[i])
        share = np.float64(mass[i] * row_scale[row])
        if share == 0:  # underflow: a zero sum must keep meaning "not reached yet"
            continue
        for entry in range(indptr[row], indptr[row + np.uint64(1)]):
            column = indices[entry]
            before = sums[column]
            # Always write, and advance only for a new column: a branch here would be unpredictable.
            reached[size] = column
            size += np.uint64(before == 0)
            sums[column] = before + share
    return int(np.int64(size))


@kernel
def _pull(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    row_scale: ndarray,
    column_scale: ndarray,
    sums: ndarray,
    asked: ndarray,
    answer: ndarray,
) -> None:
    for i in range(len(source)):
        sums[source[i]] = mass[i] * row_scale[source[i]]
    for i in range(len(asked)):
        column = np.uint64(asked[i])
        total = 0.0
        for entry in range(indptr[column], indptr[column + np.uint64(1)]):
            total += sums[indices[entry]]
        answer[i] = total * column_scale[column]
    for row in source:
        sums[row] = 0


@kernel
def _kth_largest(values: ndarray, k: int, histogram: ndarray, scratch: ndarray) -> float:
    """Radix select: positive floats order as their bits do."""
    bits = values.view(np.uint32)
    for shift, digits in ((19, 4095), (9, 1023), (0, 511)):
        highest = np.uint32(0)
        for i in range(len(bits)):
            digit = np.uint32((bits[i] >> shift) & digits)
            histogram[digit] += 1
            highest = max(highest, digit)
        chosen = np.int64(highest)
        while histogram[chosen] < k:
            k -= histogram[chosen]
            chosen -= 1
        histogram[: digits + 1] = 0
        size = np.uint64(0)
        for i in range(len(bits)):
            pattern = bits[i]
            scratch[size] = pattern
            size += np.uint64((pattern >> shift) & digits == chosen)
        bits = scratch[:size]
    return bits.view(np.float32)[0]


@kernel
def _keep_from(floor: np.float32, columns: ndarray, values: ndarray) -> int:
    size = np.uint64(0)
    for i in range(len(values)):
        value = values[i]
        columns[size] = columns[i]
        values[size] = value
        size += np.uint64(value >= floor)
    return int(np.int64(size))
