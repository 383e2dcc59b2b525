"""Scoring of decision trees, many rows per instruction.

Each feature is first coded as one byte, its rank among the thresholds that the trees use. A split then compares
bytes across a tile of rows, and a row's leaf is a byte too.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.threads import for_ranges

MAX_LEAVES = 256
_CUTS_PER_CODE = 255
_TILE = 2048
_FEW_CUTS = 64
_LIGHTGBM_ZERO = np.float32(1e-35)


class Missing(IntEnum):
    """Where a split sends NaN, or NaN and zero."""

    AS_ZERO = 0
    NAN_LEFT = 1
    NAN_RIGHT = 2
    ZERO_LEFT = 3
    ZERO_RIGHT = 4


class Splits(NamedTuple):
    """Every split of some trees, each tree's in preorder. Leaves are numbered from the left within a tree."""

    feature: ndarray
    threshold: ndarray  # a value above it goes right
    missing: ndarray
    first_leaf: ndarray  # the leftmost leaf under the split
    first_right_leaf: ndarray  # the leftmost leaf under its right child


@dataclass(frozen=True)
class Trees:
    """An additive ensemble. Tree t has `leaf_counts[t]` consecutive leaf values, and one split fewer."""

    splits: Splits
    leaf_counts: ndarray
    leaf_values: ndarray


class Forest:
    """Several ensembles over the same features, which are coded once for all of them."""

    def __init__(self, ensembles: Sequence[Trees]) -> None:
        splits = Splits(*map(np.concatenate, zip(*(trees.splits for trees in ensembles), strict=True)))
        codes, self._sources, self._cuts = _plan_codes(splits)
        self._splits = np.column_stack([*codes, splits.first_leaf, splits.first_right_leaf]).astype(np.uint32)
        self._leaf_starts = np.r_[0, np.concatenate([trees.leaf_counts for trees in ensembles]).cumsum()]
        self._leaf_values = np.concatenate([trees.leaf_values for trees in ensembles]).astype(np.float64)
        self._tree_starts = np.cumsum([0, *(len(trees.leaf_counts) for trees in ensembles)])

    def sums(self, features: ndarray) -> ndarray:
        """Each ensemble's sum of leaves, as (ensembles, rows), for float32 `features` of shape (features, rows)."""
        out = np.zeros((len(self._tree_starts) - 1, features.shape[1]))
        model = (self._sources, self._cuts, self._splits, self._leaf_starts, self._leaf_values)

        def score(start: int, stop: int) -> None:
            # Features in another layout are copied a piece at a time, which stays in the cache.
            is_ready = features.flags.c_contiguous and features.dtype == np.float32
            piece = features if is_ready else np.ascontiguousarray(features[:, start:stop], np.float32)
            _score(piece, 0 if is_ready else start, start, stop, *model, self._tree_starts, out)

        for_ranges(score, features.shape[1], 4 * _TILE)
        return out


def _plan_codes(splits: Splits) -> tuple[tuple[ndarray, ndarray], ndarray, ndarray]:
    """Give each split its coded column and its rank there; give each column its (feature, missing) and cuts."""
    with np.errstate(over="ignore"):
        cut = splits.threshold.astype(np.float32)
    # Rounding down keeps `value > threshold` exact for every float32 value.
    cut = np.where(cut > splits.threshold, np.nextafter(cut, np.float32(-np.inf)), cut)
    source = splits.feature * len(Missing) + splits.missing
    column, rank = np.zeros((2, len(cut)), np.int64)
    sources: list[tuple[int, int]] = []
    cuts = []
    for shared in np.unique(source):
        chosen = source == shared
        distinct, position = np.unique(cut[chosen], return_inverse=True)
        column[chosen] = len(sources) + position // _CUTS_PER_CODE
        rank[chosen] = position % _CUTS_PER_CODE
        for start in range(0, len(distinct), _CUTS_PER_CODE):
            some = distinct[start : start + _CUTS_PER_CODE]
            sources.append(divmod(shared, len(Missing)))
            cuts.append(np.pad(some, (0, 256 - len(some)), constant_values=np.inf))
    return (
        (column, rank),
        np.array(sources, np.int64).reshape(-1, 2),
        np.array(cuts, np.float32).reshape(-1, 256),
    )


@kernel
def _score(
    features: ndarray,
    skipped: int,
    start: int,
    stop: int,
    sources: ndarray,
    cuts: ndarray,
    splits: ndarray,
    leaf_starts: ndarray,
    leaf_values: ndarray,
    tree_starts: ndarray,
    out: ndarray,
) -> None:
    """`features` lack the first `skipped` rows of the table."""
    room = min(_TILE, (stop - start + 127) // 128 * 128)  # a whole tile would push a short list's data out of the cache
    codes = np.zeros((len(sources), room), np.uint8)
    leaves = np.zeros((4, room), np.uint8)
    tables = np.zeros((4, MAX_LEAVES))
    cleaned = np.empty(_TILE, np.float32)
    for first in range(start, stop, _TILE):
        rows = min(_TILE, stop - first)
        for column in range(len(sources)):
            values = features[sources[column, 0], first - skipped : first - skipped + rows]
            _encode(values, sources[column, 1], cuts[column], cleaned, codes[column])
        # Whole vectors only: the spare rows cost nothing and their leaves are never read.
        padded = (rows + 127) // 128 * 128
        for ensemble in range(len(out)):
            total = out[ensemble, first : first + rows]
            end = tree_starts[ensemble + 1]
            # Four trees share one pass over the totals.
            for group in range(tree_starts[ensemble], end, 4):
                for lane in range(4):
                    tree = group + lane
                    for row in range(padded):
                        leaves[lane, row] = 0
                    tables[lane, 0] = 0
                    if tree >= end:
                        continue
                    for leaf in range(leaf_starts[tree + 1] - leaf_starts[tree]):
                        tables[lane, leaf] = leaf_values[leaf_starts[tree] + leaf]
                    for split in range(leaf_starts[tree] - tree, leaf_starts[tree + 1] - tree - 1):
                        column, rank = splits[split, 0], np.uint8(splits[split, 1])
                        here, right = np.uint8(splits[split, 2]), np.uint8(splits[split, 3])
                        # In preorder, the rows at a split are exactly those that still point at its first leaf.
                        for row in range(padded):
                            at = leaves[lane, row]
                            moves = (at == here) & (codes[column, row] > rank)
                            leaves[lane, row] = max(at, right if moves else np.uint8(0))
                for row in range(rows):
                    total[row] += (tables[0, leaves[0, row]] + tables[1, leaves[1, row]]) + (
                        tables[2, leaves[2, row]] + tables[3, leaves[3, row]]
                    )


@kernel
def _encode(values: ndarray, missing: int, cuts: ndarray, cleaned: ndarray, codes: ndarray) -> None:
    rows = len(values)
    for row in range(rows):
        cleaned[row] = values[row] if abs(values[row]) > _LIGHTGBM_ZERO else np.float32(0)
        codes[row] = 0
    if cuts[_FEW_CUTS] == np.inf:
        _count_cuts_below(cleaned[:rows], cuts, codes)
    else:
        _search_cuts(cleaned[:rows], cuts, codes)
    if missing != Missing.AS_ZERO:
        code = 0 if missing in (Missing.NAN_LEFT.value, Missing.ZERO_LEFT.value) else 255
        for row in range(rows):
            if cleaned[row] == 0 if missing >= Missing.ZERO_LEFT else np.isnan(values[row]):
                codes[row] = code


@kernel
def _count_cuts_below(values: ndarray, cuts: ndarray, codes: ndarray) -> None:
    """Every value against every cut, which unlike a search takes whole vectors."""
    for first in range(0, _FEW_CUTS, 4):
        if cuts[first] == np.inf:
            break
        a, b, c, d = cuts[first], cuts[first + 1], cuts[first + 2], cuts[first + 3]
        for row in range(len(values)):
            value = values[row]
            codes[row] += np.uint8(value > a) + np.uint8(value > b) + np.uint8(value > c) + np.uint8(value > d)


@kernel
def _search_cuts(values: ndarray, cuts: ndarray, codes: ndarray) -> None:
    """A binary search with the rows inside, so that no load waits for the one before."""
    for power in range(7, -1, -1):
        half = np.uint8(1 << power)
        if cuts[half - 1] == np.inf:
            continue
        above = cuts[half - 1 :]
        for row in range(len(values)):
            codes[row] += half * np.uint8(values[row] > above[codes[row]])
