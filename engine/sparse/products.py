"""Sparse rows times a `Matrix`, a row at a time. The terms of a row meet in a dense array of sums.

The sums are −0 where nothing has arrived. No sum of terms can be −0, so one load also tells whether a column is new.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.lanes import LINE, prefetch
from citehop.engine.simd.packing import RUN, SLACK, copy_run, pack_nonzero_above, pack_same_bits, scale_run
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.pruning import Cut, prune

UNREACHED = -0.0

_QUEUE = 256  # rows whose entries are laid out together, while the last ones are on their way from memory
_LONG_ROW = 32
_AHEAD = 16
_LINES_AHEAD = 8

_columns = Scratch(np.uint32)
_sums = {kind: Scratch(kind, UNREACHED) for kind in (np.float32, np.float64)}
_values = {kind: Scratch(kind) for kind in (np.float32, np.float64)}


class Rows(NamedTuple):
    """Row i holds `values[starts[i]:starts[i + 1]]` at those `nodes`, in no order."""

    starts: ndarray  # int64
    nodes: ndarray  # uint32
    values: ndarray  # float32 or float64, like the weights that they meet


def multiply(rows: Rows, matrix: Matrix, cut: Cut) -> Rows:
    """`rows @ matrix`, with what `cut` keeps of each row. A full row of a weighted matrix must be in order."""
    kind, room = rows.values.dtype.type, matrix.shape[1] + SLACK
    operands = *rows, *matrix.rows, matrix.row_scale, matrix.column_scale, *cut
    work = _sums[kind](room), _columns(room), _values[kind](3 * room)
    return Rows(*_multiply(operands, len(rows.starts) - 1, cut.top_k, *work))


@kernel
def _multiply(
    operands: tuple[Any, ...], count: int, top_k: int, sums: ndarray, columns: ndarray, floats: ndarray
) -> tuple[ndarray, ...]:
    """Runs `_multiply_rows`, with more room for the product whenever it stops."""
    queue = new_queue(floats)
    out = np.zeros(count + 1, np.int64), np.empty(0, np.uint32), np.empty(0, floats.dtype)
    row = size = 0
    while row < count:
        row, size = _multiply_rows(row, sums, columns, floats, queue, out, *operands)
        if row < count:
            # Memory that is never written costs nothing, so leave room for the rows to come.
            written, to_come = out[0][row], (count - 1 - row) * min(2 * (top_k or size), len(sums), 4096)
            room = written + size + max(written, to_come)
            out = out[0], _enlarged(out[1], written, room), _enlarged(out[2], written, room)
            _append(out, row, columns, floats, size)
            row += 1
    return out[0], out[1][: out[0][-1]], out[2][: out[0][-1]]


@inner_kernel
def _multiply_rows(
    first: int,
    sums: ndarray,
    columns: ndarray,
    floats: ndarray,
    queue: tuple[ndarray, ...],
    out: tuple[ndarray, ...],
    starts: ndarray,
    nodes: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray | None,
    row_scale: ndarray,
    column_scale: ndarray,
    top_k: int,
    most: int,
    by_size: bool,
    threshold: float,
) -> tuple[int, int]:
    """Stops at a row that does not fit `out`, and returns it and its size. It is then in `columns` and `floats`."""
    cut, width = Cut(top_k, most, by_size, threshold), len(sums) - SLACK
    values, magnitudes, spare = floats[: len(sums)], floats[len(sums) : 2 * len(sums)], floats[2 * len(sums) :]
    for row in range(first, len(starts) - 1):
        source, amounts = nodes[starts[row] : starts[row + 1]], mass[starts[row] : starts[row + 1]]
        _prefetch_rows(nodes[starts[row + 1] :], min(len(source), _AHEAD), indptr, indices, weights)
        if _reaches_most_columns(source, indptr, width):
            _add_long_rows(source, amounts, indptr, indices, weights, row_scale, sums)
            size = _collect_all(sums, width, column_scale, threshold, columns, values)
        else:
            size = add_rows(source, amounts, indptr, indices, weights, row_scale, sums, columns, queue)
            collect(sums, size, column_scale, columns, values)
            pack_nonzero_above(columns, 0, columns, values, size, threshold)
            size = pack_nonzero_above(values, 0, values, values, size, threshold)
        size = prune(columns, values, size, cut, magnitudes, spare)
        if out[0][row] + size > len(out[1]):
            return row, size
        _append(out, row, columns, values, size)
    return len(starts) - 1, 0


@inner_kernel
def _append(out: tuple[ndarray, ...], row: int, columns: ndarray, values: ndarray, size: int) -> None:
    starts, nodes, kept = out
    written = uint64(starts[row])
    for i in range(uint64(size)):
        nodes[written + i], kept[written + i] = columns[i], values[i]
    starts[row + 1] = starts[row] + size


@kernel
def _enlarged(array: ndarray, used: int, room: int) -> ndarray:
    larger = np.empty(room, array.dtype)
    for i in range(used):
        larger[i] = array[i]
    return larger


@kernel
def new_queue(mass: ndarray) -> tuple[ndarray, ...]:
    """The buffers of `add_rows`, for values of this type."""
    room = _QUEUE * RUN + SLACK
    waiting = np.empty(_QUEUE, np.int64), np.empty(_QUEUE, np.int64), np.empty(_QUEUE, mass.dtype)
    return (*waiting, np.empty(room, np.uint32), np.empty(room, mass.dtype), np.empty(room, mass.dtype))


@inner_kernel
def add_rows(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray | None,
    row_scale: ndarray,
    sums: ndarray,
    reached: ndarray,
    queue: tuple[ndarray, ...],
) -> int:
    """Add the matrix's rows `source`, each times its mass, to the sums. List the columns reached; return their number.

    Rows are short and of any length, so a loop per row would mostly mispredict. Instead a fixed run is copied from
    each queued row into one flat list of terms, and a row with more entries stays queued.
    """
    entry, left, share, column, term, before = queue
    size = 0
    queued, taken, total = uint64(0), uint64(0), uint64(len(source))
    while taken < total or queued > 0:
        fresh = min(uint64(_QUEUE) - queued, total - taken)
        for i in range(fresh):
            row, slot = uint64(source[taken + i]), queued + i
            start, stop = indptr[row], indptr[row + uint64(1)]
            amount = mass[taken + i] * row_scale[row] if len(row_scale) else mass[taken + i]
            entry[slot], left[slot], share[slot] = start, stop - start, amount
            _prefetch_entry(indices, weights, start)
            _prefetch_entry(indices, weights, start + RUN - 1)  # a run mostly spans two cache lines
        taken += fresh
        count, unfinished = 0, uint64(0)
        for i in range(queued + fresh):
            start, remaining, amount = entry[i], left[i], share[i]
            copy_run(column, count, indices, start)
            scale_run(term, count, weights, start, amount)
            count += min(remaining, RUN)
            _prefetch_entry(indices, weights, start + min(remaining, RUN) + RUN - 1)
            entry[unfinished], left[unfinished], share[unfinished] = start + RUN, remaining - RUN, amount
            unfinished += uint64(remaining > RUN)
        queued = unfinished
        for i in range(uint64(count)):
            at = column[i]
            earlier = sums[at]
            sums[at] = earlier + term[i]
            before[i] = earlier
        size = pack_same_bits(reached, size, column, before, count, UNREACHED)
    return size


@inner_kernel
def collect(sums: ndarray, size: int, column_scale: ndarray, columns: ndarray, values: ndarray) -> None:
    """Move the sums of the listed columns into `values`."""
    for i in range(size):
        column = columns[i]
        values[i] = sums[column] * column_scale[column] if len(column_scale) else sums[column]
        sums[column] = UNREACHED


@inner_kernel
def prefetch_row(indptr: ndarray, indices: ndarray, rows: ndarray, i: int) -> None:
    """In a loop that is at `rows[i]`, start to fetch the entries of a later row, and where one after that begins."""
    prefetch(indptr, rows[min(i + _AHEAD, len(rows) - 1)])
    start = indptr[rows[min(i + _AHEAD // 2, len(rows) - 1)]]
    prefetch(indices, start)
    prefetch(indices, start + LINE)


@inner_kernel
def _prefetch_rows(coming: ndarray, count: int, indptr: ndarray, indices: ndarray, weights: ndarray | None) -> None:
    """Start to fetch the next `count` rows, and where later ones begin. A short row would else wait for each."""
    for row in coming[:count]:
        _prefetch_entry(indices, weights, indptr[row])
    for row in coming[_AHEAD : _AHEAD + count]:
        prefetch(indptr, row)


@inner_kernel
def _prefetch_entry(indices: ndarray, weights: ndarray | None, entry: int) -> None:
    prefetch(indices, entry)
    if weights is not None:
        prefetch(weights, entry)


@inner_kernel
def _reaches_most_columns(source: ndarray, indptr: ndarray, width: int) -> bool:
    """Whether the rows are so long that scanning all sums is cheaper than listing those that are reached."""
    for step in (len(source) // 32 + 1, 1):  # a sample mostly says no, but one hub can make it say yes
        terms = 0
        for i in range(0, len(source), step):
            terms += step * (indptr[source[i] + 1] - indptr[source[i]])
        if terms <= max(_LONG_ROW * len(source), width // 2):
            return False
    return True


@inner_kernel
def _add_long_rows(
    source: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray | None,
    row_scale: ndarray,
    sums: ndarray,
) -> None:
    for i, row in enumerate(source):
        prefetch(indptr, source[min(i + _AHEAD, len(source) - 1)])
        coming = indptr[source[min(i + 2, len(source) - 1)]]
        for line in range(_LINES_AHEAD):  # the processor itself fetches ahead only once a row is well under way
            prefetch(indices, coming + line * LINE)
        amount = mass[i] * row_scale[row] if len(row_scale) else mass[i]
        first, last = uint64(indptr[row]), uint64(indptr[row + 1])
        if weights is not None and last - first == len(sums) - SLACK:  # a full row, which vector instructions add
            for column in range(last - first):
                sums[column] += amount * weights[first + column]
            continue
        for entry in range(first, last):
            sums[indices[entry]] += amount if weights is None else amount * weights[entry]


@inner_kernel
def _collect_all(
    sums: ndarray, width: int, column_scale: ndarray, threshold: float, columns: ndarray, values: ndarray
) -> int:
    for column in range(len(column_scale)):
        sums[column] *= column_scale[column]
    pack_nonzero_above(columns, 0, None, sums, width, threshold)
    size = pack_nonzero_above(values, 0, sums, sums, width, threshold)
    for column in range(width):
        sums[column] = UNREACHED
    return size
