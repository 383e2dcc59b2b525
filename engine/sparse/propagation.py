"""Products of sparse matrices, pruned row by row and read at given pairs, without forming any product."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray, uint64
from scipy.sparse import csr_array

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.simd.lanes import prefetch
from citehop.engine.simd.packing import GROUP, PACKINGS, RUN, SLACK, copy_run, fill_run, pack_group

TIE_TOLERANCE = 1 - 2.0**-16

_QUEUE = 128  # rows whose entries are laid out together; all of it stays in the first cache
_SMALLEST = np.finfo(np.float32).tiny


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
    return indptr, np.concatenate([*indices, np.zeros(SLACK, np.uint32)]), row_scale, column_scale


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
    columns = np.empty((depths, width + SLACK), np.uint32)
    values = np.empty((depths, width + SLACK), np.float32)
    sizes = np.ones(depths, np.int64)
    sums = np.zeros(width, np.float64)
    scratch = np.empty(width + SLACK, np.int32)
    queue = np.empty(_QUEUE, np.int64), np.empty(_QUEUE, np.int64), np.empty(_QUEUE, np.float32)
    room = _QUEUE * RUN + SLACK
    terms = np.empty(room, np.uint32), np.empty(room, np.float32), np.empty(room, np.float32)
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
            size = _push(source, mass, indptr[matrix], indices, row_scale[matrix], sums, reached, queue, terms)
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
                kth = _kth_largest(weights.view(np.int32), size, node[_TOP_K], scratch)
                floor = np.float32(kth * TIE_TOLERANCE)
                if node[_OUTPUT] >= 0:
                    for i in range(len(answer)):
                        answer[i] = answer[i] if answer[i] >= floor else np.float32(0)
                if node[_HAS_CHILDREN]:
                    size = _keep_from(floor, reached, weights, size)
            sizes[depth] = size


@inner_kernel
def _push(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    row_scale: ndarray,
    sums: ndarray,
    reached: ndarray,
    queue: tuple[ndarray, ndarray, ndarray],
    terms: tuple[ndarray, ndarray, ndarray],
) -> int:
    """Add each source row's share to its columns' sums; list the columns reached, and return their number.

    Rows are short and of any length, so a loop per row would mostly mispredict. Instead a fixed run is copied from
    each queued row into one flat list of terms, and a row with more entries stays queued.
    """
    entry, left, share = queue
    column, term, before = terms
    size = 0
    queued, taken, total = uint64(0), uint64(0), uint64(len(source))
    while taken < total or queued > 0:
        fresh = min(uint64(_QUEUE) - queued, total - taken)
        for i in range(fresh):
            row, slot = uint64(source[taken + i]), queued + i
            start, stop = np.int64(indptr[row]), np.int64(indptr[row + uint64(1)])
            # Never zero, since a zero sum means "not reached yet".
            amount = max(mass[taken + i] * row_scale[row], _SMALLEST)
            entry[slot], left[slot], share[slot] = start, stop - start, amount
            prefetch(indices, start)
        taken += fresh
        count, unfinished = 0, uint64(0)
        for i in range(queued + fresh):
            start, remaining, amount = entry[i], left[i], share[i]
            copy_run(column, count, indices, start)
            fill_run(term, count, amount)
            count += min(remaining, RUN)
            entry[unfinished], left[unfinished], share[unfinished] = start + RUN, remaining - RUN, amount
            unfinished += uint64(remaining > RUN)
        queued = unfinished
        for i in range(uint64(count)):
            at = column[i]
            earlier = sums[at]
            sums[at] = earlier + term[i]
            before[i] = earlier
        size = _pack_between(reached, size, column, before, count, 0, 1)
    return size


@inner_kernel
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
        column = uint64(asked[i])
        total = 0.0
        for entry in range(indptr[column], indptr[column + uint64(1)]):
            total += sums[indices[entry]]
        answer[i] = total * column_scale[column]
    for row in source:
        sums[row] = 0


@inner_kernel
def _kth_largest(bits: ndarray, size: int, k: int, scratch: ndarray) -> np.float32:
    """Bisection on the bits, as which positive floats order. Counting is vectorised, and the field soon shrinks."""
    while True:
        least, most = bits[0], bits[0]
        for i in range(size):
            least, most = min(least, bits[i]), max(most, bits[i])
        low, high = np.int64(least), np.int64(most) + 1
        from_low, from_high = np.int64(size), np.int64(0)
        while high - low > 1 and (from_low - from_high) * 6 > size:
            middle, count = np.int32((low + high) >> 1), np.int32(0)
            for i in range(size):
                count = np.int32(count + np.int32(bits[i] >= middle))
            if count >= k:
                low, from_low = np.int64(middle), np.int64(count)
            else:
                high, from_high = np.int64(middle), np.int64(count)
        if high - low == 1:
            return np.int32(low).view(np.float32)
        size = _pack_between(scratch, 0, bits, bits, size, low, high - low)
        bits, k = scratch, int(k - from_high)


@inner_kernel
def _keep_from(floor: np.float32, columns: ndarray, values: ndarray, size: int) -> int:
    low = np.int64(np.float32(floor).view(np.int32))
    _pack_between(columns, 0, columns, values, size, low, 2**31)
    return _pack_between(values, 0, values, values, size, low, 2**31)


@inner_kernel
def _pack_between(target: ndarray, at: int, items: ndarray, keys: ndarray, size: int, low: Any, span: Any) -> int:
    """Append to target[:at] the items whose key's bits lie in [low, low + span), and return the new length."""
    whole = size - size % GROUP
    for start in range(0, whole, GROUP):
        at = pack_group(target, at, items, keys, start, low, span, -1, PACKINGS)
    return pack_group(target, at, items, keys, whole, low, span, (1 << (size - whole)) - 1, PACKINGS)
