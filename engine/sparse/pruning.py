"""The one rule at the cut: keep a row's `top_k` largest entries with ties.

With v the k-th largest, those are all entries of at least v − 2⁻¹⁶·|v|. Uniform weights make ties common, and the
margin keeps rounding from breaking them. Arrays need `SLACK` spare items.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.simd.packing import SLACK, pack_above, pack_below, pack_from

TIE_MARGIN = 2.0**-16
_SAMPLE = 16


class Cut(NamedTuple):
    """Which of a product's entries to keep in each row. A sum of 0 is no entry."""

    top_k: int = 0  # 0 keeps all
    most: int = 0  # if ties would keep more than this, keep exactly `top_k`; 0 for no limit
    by_size: bool = False  # rank by absolute value
    threshold: float = -np.inf  # keep only values above it


@kernel
def pruned(columns: ndarray, values: ndarray, top_k: int) -> tuple[ndarray, ndarray]:
    """What the rule keeps of one row."""
    size = len(values)
    kept_columns, kept = np.empty(size + SLACK, columns.dtype), np.empty(size + SLACK, values.dtype)
    for i in range(size):
        kept_columns[i], kept[i] = columns[i], values[i]
    spare = np.empty(size + SLACK, values.dtype)
    size = prune(kept_columns, kept, size, Cut(top_k, 0, False, 0.0), spare, spare)
    return kept_columns[:size], kept[:size]


@inner_kernel
def prune(columns: ndarray, values: ndarray, size: int, cut: Cut, magnitudes: ndarray, spare: ndarray) -> int:
    """Move the entries to keep to the front of a row of `size`, and return their number."""
    if not 0 < cut.top_k < size:
        return size
    ranks = values
    if cut.by_size:
        ranks = magnitudes
        for i in range(size):
            ranks[i] = abs(values[i])
    kth = kth_largest(ranks, size, cut.top_k, spare)
    pack_from(columns, 0, columns, ranks, size, tie_floor(kth))
    size = pack_from(values, 0, values, ranks, size, tie_floor(kth))
    if 0 < cut.most < size:
        for i in range(size):
            spare[i] = abs(values[i]) if cut.by_size else values[i]
        return _keep_exactly(columns, values, spare, size, cut.top_k, kth)
    return size


@inner_kernel
def cut_floor(values: ndarray, size: int, top_k: int, spare: ndarray) -> np.float32:
    """The least value that the rule keeps of a float32 row with no negative value."""
    return np.float32(tie_floor(kth_largest(values, size, top_k, spare)) if 0 < top_k <= size else 0)


@inner_kernel
def tie_floor(kth: float) -> float:
    """The least value that ties with `kth`."""
    return kth * (1 - TIE_MARGIN if kth > 0 else 1 + TIE_MARGIN)


@inner_kernel
def kth_largest(values: ndarray, size: int, k: int, spare: ndarray) -> float:
    """Quickselect in which counting and filtering are vectorised. `values` is left as it is."""
    while True:
        pivot = _pivot(values, size, k, spare[-_SAMPLE:])
        above = at_least = np.int32(0)
        for i in range(size):
            above = np.int32(above + np.int32(values[i] > pivot))
            at_least = np.int32(at_least + np.int32(not values[i] < pivot))
        if k <= above:
            size = pack_above(spare, 0, values, values, size, pivot)
        elif k <= at_least:
            return pivot
        else:
            size = pack_below(spare, 0, values, values, size, pivot)
            k -= int(at_least)
        values = spare


@inner_kernel
def _pivot(values: ndarray, size: int, k: int, sample: ndarray) -> float:
    """A guess at the k-th largest, a little towards the middle so that the smaller part is likely to hold it."""
    for i in range(_SAMPLE):
        sample[i] = values[i * size // _SAMPLE]
    rank = (k - 1) * _SAMPLE // size
    if size > 4 * _SAMPLE:
        rank += 1 if 2 * k < size else -1
    pivot = sample[0]
    closest = -1
    for i in range(_SAMPLE):
        larger = 0
        for j in range(_SAMPLE):
            larger += sample[j] > sample[i]
        if closest < larger <= rank:
            pivot, closest = sample[i], larger
    return pivot


@inner_kernel
def _keep_exactly(columns: ndarray, values: ndarray, ranks: ndarray, size: int, k: int, kth: float) -> int:
    """Keep what ranks above `kth`, and fill up to k with the lowest columns of what equals it."""
    low, high = np.uint32(0), np.uint32(0)
    for i in range(size):
        high = max(high, columns[i])
    while low < high:  # bisect for the last column to keep
        middle, count = np.uint32((low + high) // 2), np.int32(0)
        for i in range(size):
            count = np.int32(count + np.int32((ranks[i] > kth) | (ranks[i] == kth) & (columns[i] <= middle)))
        if count >= k:
            high = middle
        if count <= k:
            low = middle if count == k else np.uint32(middle + 1)
    kept = 0
    for i in range(size):
        keep = (ranks[i] > kth) | (ranks[i] == kth) & (columns[i] <= high)
        columns[kept], values[kept] = columns[i], values[i]
        kept += keep
    return kept
