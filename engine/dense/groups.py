"""A key's vector against those of each member of a group, such as a paper against each of an author's reads.

The products are made for a few keys at a time, as (members, keys). What is then said of them works on many keys in
each instruction, and does not depend on the other keys.
"""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.dense.dots import fill_cross_dots
from citehop.engine.simd.lanes import LINE, WIDTH, load, maximum, minimum, padded, prefetch, store
from citehop.schemas.graph import Block

_KEYS_AT_ONCE = 32


class Groups:
    """Each row of `members` is a group. A block's authors name such rows, and its papers name `vectors`."""

    def __init__(self, vectors: ndarray, members: csr_array) -> None:
        if members.shape[1] != len(vectors):
            raise ValueError(f"Groups of {members.shape[1]} nodes do not fit {len(vectors)} vectors.")
        self._vectors, self._members = padded(vectors), members

    def nearest_and_crowd(self, block: Block) -> ndarray:
        """As (2, keys): the largest positive product, and the sum of the fourth powers of those."""
        out = np.zeros((2, len(block)), np.float32)
        _nearest_and_crowd(*self._operands(block), out)
        return out

    def summary(self, block: Block, tops: ndarray, percents: ndarray, levels: ndarray) -> ndarray:
        """Of unit vectors, as (statistics, keys), with zeros for an empty group.

        First come the mean product and the standard deviation; the share of the members whose mean product with the
        others is less than that mean; and the mean product of two members. Then come the mean of the largest products
        for each of `tops`, the percentile for each of `percents`, and the share above each of `levels`.
        """
        out = np.zeros((4 + len(tops) + len(percents) + len(levels), len(block)), np.float32)
        _summary(*self._operands(block), tops, percents, levels.astype(np.float32), out)
        return out

    def _operands(self, block: Block) -> tuple[ndarray, ndarray, ndarray, ndarray, ndarray, ndarray]:
        members = self._members
        for indices, size in zip((block.authors, block.paper), members.shape, strict=True):
            if len(indices) and not 0 <= indices.min() <= indices.max() < size:
                raise IndexError(f"An index is outside the {size} nodes.")
        authors, keys = block.authors.astype(np.int64), block.paper.astype(np.int64)
        return self._vectors, members.indptr, members.indices, authors, block.starts, keys


@kernel
def _products(vectors: ndarray, members: ndarray, keys: ndarray, first: int, last: int, out: ndarray) -> None:
    size = vectors.shape[1]
    for coming in keys[last : last + _KEYS_AT_ONCE]:
        for d in range(0, size, LINE):
            prefetch(vectors, coming * size + d)
    fill_cross_dots(vectors, vectors, members, keys[first:last], out)


@kernel
def _nearest_and_crowd(
    vectors: ndarray, indptr: ndarray, indices: ndarray, groups: ndarray, starts: ndarray, keys: ndarray, out: ndarray
) -> None:
    for number, group in enumerate(groups):
        members = indices[indptr[group] : indptr[group + 1]].astype(np.int64)
        products = np.empty((len(members), _KEYS_AT_ONCE), np.float32)
        for first in range(starts[number], starts[number + 1], _KEYS_AT_ONCE):
            last = min(first + _KEYS_AT_ONCE, starts[number + 1])
            _products(vectors, members, keys, first, last, products)
            nearest, crowd = out[0, first:last], out[1, first:last]
            for member in range(len(members)):
                for key in range(last - first):
                    product = max(products[member, key], np.float32(0))
                    nearest[key] = max(nearest[key], product)
                    crowd[key] += (product * product) * (product * product)


@kernel
def _summary(
    vectors: ndarray,
    indptr: ndarray,
    indices: ndarray,
    groups: ndarray,
    starts: ndarray,
    keys: ndarray,
    tops: ndarray,
    percents: ndarray,
    levels: ndarray,
    out: ndarray,
) -> None:
    statistics = np.empty((len(out), _KEYS_AT_ONCE), np.float32)
    for number, group in enumerate(groups):
        members = indices[indptr[group] : indptr[group + 1]].astype(np.int64)
        if not len(members):
            continue
        to_others, products = _to_others(vectors, members), np.zeros((len(members), _KEYS_AT_ONCE), np.float32)
        for first in range(starts[number], starts[number + 1], _KEYS_AT_ONCE):
            last = min(first + _KEYS_AT_ONCE, starts[number + 1])
            _products(vectors, members, keys, first, last, products)
            _sort_columns(products, last - first)
            _summarise(products, to_others, tops, percents, levels, statistics)
            for statistic in range(len(out)):
                for key in range(last - first):
                    out[statistic, first + key] = statistics[statistic, key]


@kernel
def _to_others(vectors: ndarray, members: ndarray) -> ndarray:
    """Each member's mean product with the others: its product with their sum, less the 1 that it adds itself."""
    total, products = np.zeros((1, vectors.shape[1]), np.float32), np.empty((1, len(members)), np.float32)
    for member in members:
        for d in range(vectors.shape[1]):
            total[0, d] += vectors[member, d]
    fill_cross_dots(total, vectors, np.zeros(1, np.int64), members, products)
    for member in range(len(members)):
        products[0, member] = (products[0, member] - np.float32(1)) / np.float32(max(len(members) - 1, 1))
    return products[0]


@inner_kernel
def _sort_columns(products: ndarray, columns: int) -> None:
    """Batcher's odd-even merge sort, whose comparisons are the same for every column."""
    count, run = len(products), 1
    while run < count:  # sorted runs of this length are merged in pairs
        gap = run
        while gap:
            for start in range(gap % run, count - gap, 2 * gap):
                for low in range(start, min(start + gap, count - gap)):
                    is_within_a_pair = low ^ (low + gap) < 2 * run
                    if is_within_a_pair:
                        _order_rows(products, low * _KEYS_AT_ONCE, (low + gap) * _KEYS_AT_ONCE, columns)
            gap //= 2
        run *= 2


@inner_kernel
def _order_rows(products: ndarray, low: int, high: int, columns: int) -> None:
    for column in range(0, columns, WIDTH):
        one, other = load(products, low + column), load(products, high + column)
        store(products, low + column, minimum(one, other))
        store(products, high + column, maximum(one, other))


@inner_kernel
def _summarise(
    products: ndarray, to_others: ndarray, tops: ndarray, percents: ndarray, levels: ndarray, out: ndarray
) -> None:
    """The rows of `Groups.summary`, from products that are sorted in each column."""
    count, keys = len(products), range(_KEYS_AT_ONCE)
    mean, spread, above_others, coherence = out[0], out[1], out[2], out[3]
    of_tops, of_percents, of_levels = out[4:], out[4 + len(tops) :], out[4 + len(tops) + len(percents) :]
    out[:] = 0
    _mean_of_rows(products, mean)
    for member in range(count):
        for key in keys:
            spread[key] += (products[member, key] - mean[key]) ** 2
            above_others[key] += np.float32(to_others[member] < mean[key])
    coherence[:] = to_others.sum() / count
    for key in keys:
        spread[key], above_others[key] = np.sqrt(spread[key] / count), above_others[key] / count

    for row, top in enumerate(tops):
        _mean_of_rows(products[max(count - top, 0) :], of_tops[row])
    for row, percent in enumerate(percents):  # as `np.percentile`
        place, hundredths = divmod(percent * (count - 1), 100)
        below, above = products[place], products[min(place + 1, count - 1)]
        for key in keys:
            of_percents[row, key] = below[key] + (above[key] - below[key]) * (hundredths / 100)
    for row, level in enumerate(levels):
        for member in range(count):
            for key in keys:
                of_levels[row, key] += np.float32(products[member, key] > level)
        for key in keys:
            of_levels[row, key] /= count


@inner_kernel
def _mean_of_rows(products: ndarray, mean: ndarray) -> None:
    for member in range(len(products)):
        for key in range(_KEYS_AT_ONCE):
            mean[key] += products[member, key]
    for key in range(_KEYS_AT_ONCE):
        mean[key] /= len(products)
