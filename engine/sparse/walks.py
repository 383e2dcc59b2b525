"""Random walks: uniform (DeepWalk), second-order (node2vec) and breadth first, then along a meta-path (BFMR).

Walks are the rows of an int32 matrix, padded with -1. They depend on the starts and the seed alone.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel, unsigned

_ABREAST = 64  # walks that advance together, so that their cache misses overlap
_FRUITLESS_RESTARTS = 8


class Walker(Protocol):
    def walks(self, starts: ndarray, length: int, seed: int) -> ndarray:
        """One walk from each start, of at most `length` nodes."""


class NeighbourWalker:
    """node2vec's walk on an undirected graph; with p = q = 1, DeepWalk's.

    A step back weighs 1/p, a step to a neighbour of the previous node 1, and any other 1/q. Steps are drawn by
    rejection, so there are no tables per edge.
    """

    def __init__(self, adjacency: csr_array, p: float = 1, q: float = 1) -> None:
        self._indptr, self._indices = unsigned(adjacency.sorted_indices())
        self._back, self._outward = 1 / p, 1 / q

    def walks(self, starts: ndarray, length: int, seed: int) -> ndarray:
        walks = np.full((len(starts), length), -1, np.int32)
        walks[:, 0] = starts
        moving = np.flatnonzero(self._indptr[starts + 1] > self._indptr[starts])
        if self._back == self._outward == 1:
            _uniform(self._indptr, self._indices, moving, np.uint64(seed), walks)
        else:
            _second_order(self._indptr, self._indices, moving, self._back, self._outward, np.uint64(seed), walks)
        return walks


@dataclass(frozen=True)
class Move:
    """One step of a meta-path. `recorded` says whether the node that it reaches joins the walk."""

    relation: csr_array
    recorded: bool = True


class MetapathWalker:
    """The start's `neighbours` in random order, and then the `moves`, the last of which repeats.

    At a dead end, and with probability `restart` after each recorded step, the walk returns to its start, which is
    recorded again so that what follows falls in its window.
    """

    def __init__(self, neighbours: csr_array, moves: Sequence[Move], restart: float) -> None:
        relations = [neighbours, *(move.relation for move in moves)]
        self._indptr = np.zeros((len(relations), max(each.shape[0] for each in relations) + 1), np.int64)
        offset = 0
        for row, relation in zip(self._indptr, relations, strict=True):
            row[: len(relation.indptr)] = relation.indptr.astype(np.int64) + offset
            offset += relation.nnz
        self._indices = np.concatenate([relation.indices for relation in relations]).astype(np.int32)
        self._recorded = np.array([True, *(move.recorded for move in moves)])
        self._restart = float(restart)

    def walks(self, starts: ndarray, length: int, seed: int) -> ndarray:
        walks = np.full((len(starts), length), -1, np.int32)
        walks[:, 0] = starts
        _breadth_then_metapath(self._indptr, self._indices, self._recorded, self._restart, np.uint64(seed), walks)
        return walks


@kernel
def _draw(state: np.uint64) -> tuple[np.uint64, np.uint64]:
    """SplitMix64: the next state, and 64 random bits."""
    state += np.uint64(0x9E3779B97F4A7C15)
    bits = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state, bits ^ (bits >> np.uint64(31))


@kernel
def _below(bits: np.uint64, bound: int) -> np.uint64:
    """From the high half of the bits."""
    return ((bits >> np.uint64(32)) * np.uint64(bound)) >> np.uint64(32)


@kernel
def _fraction(bits: np.uint64) -> float:
    """From the low half of the bits."""
    return float(np.uint32(bits)) * 2.0**-32


@kernel
def _uniform(indptr: ndarray, indices: ndarray, moving: ndarray, state: np.uint64, walks: ndarray) -> None:
    entries = np.empty(_ABREAST, np.uint64)
    for first in range(0, len(moving), _ABREAST):
        count = min(_ABREAST, len(moving) - first)
        for step in range(1, walks.shape[1]):
            for i in range(count):
                node = np.uint32(walks[moving[first + i], step - 1])
                state, bits = _draw(state)
                entries[i] = indptr[node] + _below(bits, indptr[node + 1] - indptr[node])
            for i in range(count):
                walks[moving[first + i], step] = indices[entries[i]]


@kernel
def _second_order(
    indptr: ndarray, indices: ndarray, moving: ndarray, back: float, outward: float, state: np.uint64, walks: ndarray
) -> None:
    ceiling, floor = max(1.0, outward), min(1.0, outward)
    # What the step back weighs above the ceiling is drawn apart, so that a small p costs no rejections.
    excess = max(back - ceiling, 0.0)
    pending, entries = np.empty(_ABREAST, np.int64), np.empty(_ABREAST, np.uint64)
    proposed, heights = np.empty(_ABREAST, np.int64), np.empty(_ABREAST, np.float64)
    for first in range(0, len(moving), _ABREAST):
        for step in range(1, walks.shape[1]):
            count = min(_ABREAST, len(moving) - first)
            for i in range(count):
                pending[i] = moving[first + i]
            while count:
                for i in range(count):
                    node = np.uint32(walks[pending[i], step - 1])
                    degree = indptr[node + 1] - indptr[node]
                    state, bits = _draw(state)
                    entries[i] = indptr[node] + _below(bits, degree)
                    heights[i] = _fraction(bits) * (ceiling + excess / degree)
                for i in range(count):
                    proposed[i] = indices[entries[i]]
                rejected = 0
                for i in range(count):
                    walk, reached, height = pending[i], proposed[i], heights[i]
                    accepted = True
                    if step > 1:
                        previous = int(walks[walk, step - 2])
                        if height >= ceiling:
                            reached = previous
                        elif reached == previous:
                            accepted = height < back
                        elif height >= floor:
                            accepted = _are_linked(indptr, indices, previous, reached) == (outward < 1)
                    walks[walk, step] = reached
                    pending[rejected] = walk
                    rejected += not accepted
                count = rejected


@kernel
def _are_linked(indptr: ndarray, indices: ndarray, one: int, other: int) -> bool:
    if indptr[one + 1] - indptr[one] > indptr[other + 1] - indptr[other]:
        one, other = other, one
    low, size = indptr[one], indptr[one + 1] - indptr[one]
    while size > 1:
        half = size >> np.uint64(1)
        low += half * np.uint64(indices[low + half] <= other)
        size -= half
    return bool(indices[low] == other)


@kernel
def _breadth_then_metapath(
    indptr: ndarray, indices: ndarray, recorded: ndarray, restart: float, state: np.uint64, walks: ndarray
) -> None:
    length, last = walks.shape[1], len(recorded) - 1
    for walk in walks:
        start = walk[0]
        first, degree = indptr[0, start], indptr[0, start + 1] - indptr[0, start]
        # An inside-out shuffle that keeps only as many places as the walk has.
        for i in range(degree):
            state, bits = _draw(state)
            place = 1 + np.int64(_below(bits, i + 1))
            if i + 1 < length:
                walk[i + 1] = walk[place]
            if place < length:
                walk[place] = indices[first + i]
        size, node, move, fruitless, has_returned = min(degree + 1, length), start, 1, 0, True
        while last and size < length and fruitless < _FRUITLESS_RESTARTS:
            first, degree = indptr[move, node], indptr[move, node + 1] - indptr[move, node]
            state, bits = _draw(state)
            if degree == 0:
                node, move, fruitless, has_returned = start, 1, fruitless + 1, True
                continue
            node = indices[first + np.int64(_below(bits, degree))]
            is_recorded, move = recorded[move], min(move + 1, last)
            if is_recorded and node != start:
                if has_returned and walk[size - 1] != start and size + 1 < length:
                    walk[size] = start
                    size += 1
                walk[size] = node
                size, fruitless, has_returned = size + 1, 0, False
                if _fraction(bits) < restart:
                    node, move, has_returned = start, 1, True
            elif is_recorded:
                node, move, fruitless, has_returned = start, 1, fruitless + 1, True
