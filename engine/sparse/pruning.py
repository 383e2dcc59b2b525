"""Sparse rows times a weighted matrix, keeping each row's largest entries."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.lanes import WIDTH, load, multiply, prefetch, splat, store
from citehop.engine.simd.packing import RUN, copy_run

MAX_FAN = 2000
"""A pruned hop follows at most this many of a node's entries, so that a hub is no dearer to pass than this."""

_TERMS = 2048  # laid out together; they stay in the first cache
_AHEAD = 8  # nodes whose entries are on their way from memory
_UNREACHED = 1 << 31  # the bits of −0
_BUCKETS, _BUCKET_SHIFT = 4096, 19  # by a float's exponent and four more bits: 1/16 of an octave wide
_sums, _reached, _totals = Scratch(np.float32, -0.0), Scratch(np.uint32), Scratch(np.float32)

Csr = tuple[ndarray, ndarray, ndarray]


def pruned_product(rows: Csr, matrix: Csr, width: int, top_k: int) -> Csr:
    """`rows @ matrix`, with at most the `top_k` largest in size of each row, and never a part of a tie.

    The matrix has `width` columns, at most `MAX_FAN` entries a row, and `RUN` spare entries at its end.
    """
    indptr = np.zeros(len(rows[0]), np.int64)
    room = (len(indptr) - 1) * min(top_k, width) + 1
    indices, values = np.empty(room, np.uint32), np.empty(room, np.float32)
    _hop_pruned(*rows, *matrix, top_k, _sums(width), _reached(width + 1), _totals(width), indptr, indices, values)
    return indptr, indices[: indptr[-1]], values[: indptr[-1]]


@kernel
def _hop_pruned(
    starts: ndarray,
    nodes: ndarray,
    mass: ndarray,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    top_k: int,
    sums: ndarray,
    reached: ndarray,
    totals: ndarray,
    out_starts: ndarray,
    out_nodes: ndarray,
    out_mass: ndarray,
) -> None:
    """`sums` is −0 where nothing has arrived, which no sum of terms can be, so one load also tells what is new."""
    histogram, written = np.zeros(_BUCKETS, np.int32), np.uint64(0)
    bits = totals.view(np.uint32)
    room = _TERMS + MAX_FAN + RUN
    targets, terms = np.empty(room, np.uint32), np.empty(room, np.float32)
    for row in range(len(starts) - 1):
        size, at, stop = np.uint64(0), starts[row], starts[row + 1]
        while at < stop:
            at, count = _lay_out(nodes, mass, at, stop, indptr, indices, weights, targets, terms)
            size = _add_terms(targets, terms, count, sums, sums.view(np.uint32), reached, size)
        for i in range(size):
            totals[i] = sums[reached[i]]
            sums[reached[i]] = -0.0
        lowest = 0
        if size > np.uint64(top_k):
            for i in range(size):
                histogram[bits[i] >> _BUCKET_SHIFT & _BUCKETS - 1] += 1
            lowest, left = _BUCKETS, top_k
            while histogram[lowest - 1] <= left:
                lowest -= 1
                left -= histogram[lowest]
            for bucket in range(_BUCKETS):
                histogram[bucket] = 0
        for i in range(size):
            out_nodes[written], out_mass[written] = reached[i], totals[i]
            written += np.uint64(np.int64(bits[i] >> _BUCKET_SHIFT & _BUCKETS - 1) >= lowest)
        out_starts[row + 1] = written


@inner_kernel
def _lay_out(
    nodes: ndarray,
    mass: ndarray,
    at: int,
    stop: int,
    indptr: ndarray,
    indices: ndarray,
    weights: ndarray,
    targets: ndarray,
    terms: ndarray,
) -> tuple[int, int]:
    """List the terms of the nodes from `at` on, until there are `_TERMS`; return the next node and their number.

    Most nodes fit in one run, so copying whole runs spares a mispredicted loop for each.
    """
    count = 0
    while at < stop and count < _TERMS:
        prefetch(indptr, nodes[np.uint64(min(at + 2 * _AHEAD, stop - 1))])
        soon = indptr[nodes[np.uint64(min(at + _AHEAD, stop - 1))]]
        prefetch(indices, soon)
        prefetch(weights, soon)
        node, share = np.uint64(nodes[np.uint64(at)]), mass[np.uint64(at)]
        first = indptr[node]
        length = (indptr[node + np.uint64(1)] - first) * (share != 0)
        copied = 0
        while True:
            copy_run(targets, count + copied, indices, first + copied)
            for lane in range(0, RUN, WIDTH):
                store(terms, count + copied + lane, multiply(splat(share), load(weights, first + copied + lane)))
            copied += RUN
            if copied >= length:
                break
        at, count = at + 1, count + length
    return at, count


@inner_kernel
def _add_terms(
    targets: ndarray, terms: ndarray, count: int, sums: ndarray, bits: ndarray, reached: ndarray, size: np.uint64
) -> np.uint64:
    for i in range(np.uint64(count)):
        node = targets[i]
        # Always write, and advance only for a new node: a branch here would be unpredictable.
        reached[size] = node
        size += np.uint64(bits[node] == _UNREACHED)
        sums[node] += terms[i] + np.float32(0)  # which turns a term of −0 into 0
    return size
