"""Tables of each node's nearest others, and how many of those a row holds."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import fast_kernel, kernel
from citehop.engine.scratch import zeroed_floats
from citehop.engine.simd.lanes import LINE, prefetch
from citehop.engine.sparse.frontier import Asked, Frontier

HELD = ("nearest_share", "share", "sharp_share", "by_rank", "first", "total")
"""The rows that `held_neighbours` returns."""
NEAREST = 8

_AHEAD = 8  # targets whose rows are on their way from memory


def largest_in_order(rows: Frontier, count: int) -> tuple[ndarray, ndarray]:
    """The nodes and values of each row's `count` largest positive entries, as (rows, count), with zeros at the end.

    The lowest node wins a tie.
    """
    shape = len(rows.starts) - 1, count
    nodes, values = np.zeros(shape, np.uint32), np.zeros(shape, np.float32)
    _insert_in_order(*rows.rows, nodes, values)
    return nodes, values


def held_neighbours(held: Frontier, nodes: ndarray, values: ndarray, asked: Asked) -> ndarray:
    """For each asked row of such a table, how much of it the asking row of `held` has, as (`HELD`, asked).

    The shares are of the values: of the `NEAREST` first, of all, and of all to the fourth power. `by_rank` adds
    1 / (place + 3) for each node held, with places from 0. `first` is the first such place, and `total` the
    sum of those nodes' values.
    """
    out = np.empty((len(HELD), len(asked.targets)), np.float32)
    _held_neighbours(held.starts, held.nodes, nodes, values, *asked, zeroed_floats(held.width), out)
    return out


@kernel
def _insert_in_order(starts: ndarray, nodes: ndarray, values: ndarray, best_nodes: ndarray, best: ndarray) -> None:
    for row in range(len(starts) - 1):
        for i in range(starts[row], starts[row + 1]):
            node, value, last = nodes[i], values[i], best.shape[1] - 1
            for place in range(last, -1, -1):
                rival, its_value = best_nodes[row, place], best[row, place]
                if value < its_value or (value == its_value and node >= rival):
                    break
                if place < last:
                    best_nodes[row, place + 1], best[row, place + 1] = rival, its_value
                best_nodes[row, place], best[row, place] = node, value


@fast_kernel
def _held_neighbours(
    starts: ndarray,
    held: ndarray,
    nodes: ndarray,
    values: ndarray,
    asked: ndarray,
    targets: ndarray,
    marks: ndarray,
    out: ndarray,
) -> None:
    count, tiny = nodes.shape[1], np.float32(1e-30)
    for row in range(len(starts) - 1):
        marks[held[starts[row] : starts[row + 1]]] = 1
        for i in range(asked[row], asked[row + 1]):
            ahead = np.int64(targets[min(i + _AHEAD, len(targets) - 1)]) * count
            for place in range(0, count, LINE):
                prefetch(nodes, ahead + place)
                prefetch(values, ahead + place)
            own_nodes, own_values, first = nodes[targets[i]], values[targets[i]], count
            total = whole = sharp = sharp_whole = by_rank = nearest_share = np.float32(0)
            for place in range(count):
                value = own_values[place]
                if value == 0:
                    break
                fourth = (value * value) * (value * value)
                whole += value
                sharp_whole += fourth
                if marks[own_nodes[place]]:
                    total += value
                    sharp += fourth
                    by_rank += np.float32(1) / np.float32(place + 3)
                    first = min(first, place)
                if place < NEAREST:
                    nearest_share = total / whole
            out[0, i], out[1, i], out[2, i] = nearest_share, total / (whole + tiny), sharp / (sharp_whole + tiny)
            out[3, i], out[4, i], out[5, i] = by_rank, first, total
        marks[held[starts[row] : starts[row + 1]]] = 0
