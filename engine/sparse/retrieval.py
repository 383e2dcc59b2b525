"""What retrieval makes of sparse rows. A call costs what it touches, however wide the matrix is."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.sparse.frontier import Frontier

_sums = Scratch(np.float64)


class Vector(NamedTuple):
    """Distinct indices and their values."""

    indices: ndarray
    values: ndarray


def fuse(rows: Sequence[Frontier], weights: ndarray, banned: ndarray) -> tuple[Frontier, ndarray]:
    """Σ weight · √(row / its largest value), outside the `banned` nodes; and each row's largest value there."""
    fused, largest = fuse_each(rows, weights, [banned])
    return fused, largest[:, 0]


def fuse_each(sources: Sequence[Frontier], weights: ndarray, banned: Sequence[ndarray]) -> tuple[Frontier, ndarray]:
    """`fuse` of the sources' first rows, of their second rows, and so on. The largest values are (sources, rows)."""
    nodes, values = np.concatenate([own.nodes for own in sources]), np.concatenate([own.values for own in sources])
    offsets = np.cumsum([0, *(len(own.nodes) for own in sources[:-1])])
    starts, width = np.array([own.starts for own in sources]) + offsets[:, None], sources[0].width
    left_out = Frontier.ones(banned, width)
    *fused, largest = _fuse(starts, nodes, values, weights.astype(np.float32), *left_out.rows[:2], _sums(width))
    return Frontier(fused[0], fused[1], fused[2], width), largest


@kernel
def _fuse(
    starts: ndarray,
    nodes: ndarray,
    values: ndarray,
    weights: ndarray,
    banned_starts: ndarray,
    banned_nodes: ndarray,
    sums: ndarray,
) -> tuple[ndarray, ndarray, ndarray, ndarray]:
    """`values` is overwritten with its roots."""
    count = len(banned_starts) - 1
    largest, ends = np.zeros((len(weights), count), np.float32), np.zeros(count + 1, np.int64)
    reached, fused = np.empty(len(nodes) + 1, np.uint32), np.empty(len(nodes), np.float32)
    size = uint64(0)
    for row in range(count):
        banned = banned_nodes[banned_starts[row] : banned_starts[row + 1]]
        for node in banned:
            sums[node] = -np.inf
        for source in range(len(weights)):
            first, last = starts[source, row], starts[source, row + 1]
            best = largest[source, row] = _largest_allowed(nodes[first:last], values[first:last], sums)
            if best > 0 and weights[source] > 0:
                scale = np.float64(weights[source] / np.sqrt(best))
                size = _add_roots(nodes[first:last], values[first:last], scale, sums, reached, size)
        for node in banned:
            sums[node] = 0
        for i in range(uint64(ends[row]), size):
            fused[i] = sums[reached[i]]
            sums[reached[i]] = 0
        ends[row + 1] = size
    return ends, reached[:size], fused[:size], largest


@inner_kernel
def _largest_allowed(nodes: ndarray, values: ndarray, sums: ndarray) -> np.float32:
    largest = np.float32(0)
    for i in range(len(nodes)):
        if values[i] > largest and sums[nodes[i]] >= 0:
            largest = values[i]
    return largest


@inner_kernel
def _add_roots(nodes: ndarray, values: ndarray, scale: float, sums: ndarray, reached: ndarray, size: uint64) -> uint64:
    """Nodes that are reached for the first time are appended to `reached[:size]`. Returns the new size."""
    for i in range(len(values)):  # a loop of its own, which vector instructions do
        values[i] = np.sqrt(values[i])
    for i in range(len(nodes)):
        node, root = nodes[i], values[i]
        before = sums[node]
        sums[node] = before + scale * root
        reached[size] = node
        size += uint64((before == 0) & (root > 0))
    return size
