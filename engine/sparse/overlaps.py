"""How the sets that hold a candidate overlap with a person's own items: the arithmetic of the view `circles`.

Items are rows of a matrix, and the sets that hold them are its columns. Only a set that holds both a candidate and
one of the person's items matters. So the sets of the side that has fewer are numbered, from 1, the other side is
read through once, and all further work is on short arrays by those numbers.
"""

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import inner_kernel, kernel
from citehop.engine.scratch import Scratch
from citehop.engine.simd.lanes import WIDTH, add, load, maximum, splat, store
from citehop.engine.simd.packing import RUN, SLACK, copy_run
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.products import prefetch_row

LIKENESSES = {
    "met": "1 for any overlap",
    "cosine2": "the squared cosine with the author's reads",
    "cosine4": "that cosine to the fourth power",
    "rare2": "the squared cosine, with rare papers weighing more",
    "rare4": "that cosine to the fourth power",
    "covered": "the cube of the share that the author has read",
    "walk": "the chance of a random walk from the author's reads, per member",
}
"""Of a set and a person's items."""

CLOSEST = ("cosine_max", "cosine_top3", "cosine_squares", "given_max", "implies_max")
"""Of a candidate and each of the person's items. With n sets that hold both, d the candidate and e the item:
cosine is n / √((d + 1)(e + 1)), given is n / (e + 2) and implies is n / (d + 2)."""

_SUMS, _MAXIMA, _CLOSEST, _ROOM = 0, WIDTH, 2 * WIDTH, 3 * WIDTH  # where a candidate's values are
_FLAT = 4096  # items that are laid out before they are counted

_numbers = Scratch(np.uint32)


def overlaps(
    own: Frontier, sets_of: Matrix, rarity: ndarray, sizes: ndarray, asked: Asked, skipped: ndarray
) -> tuple[ndarray, ndarray, ndarray]:
    """The sums and the maxima of the `LIKENESSES` over each asked item's sets, and its `CLOSEST`, as (values, asked).

    `own` has a row of items for each person, who leaves out the set `skipped[i]`. `sizes` has a row for each set:
    the number of its items, and the sum of their `rarity`.
    """
    out = np.empty((len(asked.targets), _ROOM), np.float32)
    operands = own.starts, own.nodes, *sets_of.rows[:2], rarity, sizes, *asked, skipped.astype(np.uint32)
    _overlaps(*operands, _numbers(sets_of.shape[1]), out)
    values, count = out.T.copy(), len(LIKENESSES)
    return values[_SUMS:][:count], values[_MAXIMA:][:count], values[_CLOSEST:][: len(CLOSEST)]


@kernel
def _overlaps(
    starts: ndarray,
    items: ndarray,
    indptr: ndarray,
    indices: ndarray,
    rarity: ndarray,
    sizes: ndarray,
    asked: ndarray,
    targets: ndarray,
    skipped: ndarray,
    numbers: ndarray,
    out: ndarray,
) -> None:
    for person in range(len(starts) - 1):
        own, keys = items[starts[person] : starts[person + 1]], slice(asked[person], asked[person + 1])
        candidates = targets[keys]
        fewer = own if _total_length(own, indptr) <= _total_length(candidates, indptr) else candidates
        sets = _number_sets(fewer, indptr, indices, numbers)
        numbers[skipped[person]] = 0
        ends, held_by = _numbers_of_sets(candidates, indptr, indices, numbers)
        own_ends, own_held_by = _numbers_of_sets(own, indptr, indices, numbers)
        for one in sets[1:]:
            numbers[one] = 0
        firsts, members = _transposed(own_ends, own_held_by, len(sets))
        _pool(_likenesses(own, rarity, sizes, sets, firsts, members), ends, held_by, out[keys])
        _compare(own, candidates, indptr, firsts, members, ends, held_by, out[keys])


@inner_kernel
def _total_length(rows: ndarray, indptr: ndarray) -> int:
    total = 0
    for row in rows:
        total += indptr[row + uint64(1)] - indptr[row]
    return total


@kernel
def _number_sets(items: ndarray, indptr: ndarray, indices: ndarray, numbers: ndarray) -> ndarray:
    """Give `numbers` to the sets that hold any of the items, and return the sets by their number."""
    sets, unused = np.zeros(_total_length(items, indptr) + 2, np.uint32), np.uint32(1)
    for i, row in enumerate(items):
        prefetch_row(indptr, indices, items, i)
        for entry in range(uint64(indptr[row]), uint64(indptr[row + uint64(1)])):
            one = indices[entry]
            is_new = np.uint32(numbers[one] == 0)
            numbers[one] += is_new * unused
            sets[unused] = one
            unused = np.uint32(unused + is_new)
    return sets[:unused]


@kernel
def _numbers_of_sets(items: ndarray, indptr: ndarray, indices: ndarray, numbers: ndarray) -> tuple[ndarray, ndarray]:
    """Of the sets that have a number, item i is held by `held_by[ends[i]:ends[i + 1]]`."""
    ends, held_by = np.zeros(len(items) + 1, np.uint64), np.empty(_total_length(items, indptr) + 1, np.uint32)
    found = uint64(0)
    for i, row in enumerate(items):
        prefetch_row(indptr, indices, items, i)
        for entry in range(uint64(indptr[row]), uint64(indptr[row + uint64(1)])):
            number = held_by[found] = numbers[indices[entry]]
            found += uint64(number != 0)
        ends[i + 1] = found
    return ends, held_by[:found]


@kernel
def _transposed(ends: ndarray, held_by: ndarray, count: int) -> tuple[ndarray, ndarray]:
    """Of those items, the set of the number n holds `members[firsts[n]:firsts[n + 1]]`."""
    # A counting sort, which fills each set from its end.
    firsts, members = np.zeros(count + 1, np.uint32), np.empty(len(held_by) + SLACK, np.uint32)
    for number in held_by:
        firsts[number] += 1
    for number in range(count):
        firsts[number + 1] += firsts[number]
    for place in range(len(ends) - 1):
        for at in range(ends[place], ends[place + 1]):
            firsts[held_by[at]] -= 1
            members[firsts[held_by[at]]] = place
    return firsts, members


@kernel
def _likenesses(
    own: ndarray, rarity: ndarray, sizes: ndarray, sets: ndarray, firsts: ndarray, members: ndarray
) -> ndarray:
    """A row of lanes for each set."""
    own_rarity, own_rare_size = np.empty(len(own), np.float32), 0.0
    for place, item in enumerate(own):
        own_rarity[place] = rarity[item]
        own_rare_size += rarity[item]
    # A branch for the sets that hold none of the items would mispredict, so the others are listed first.
    met, count = np.empty(len(sets), np.uint32), uint64(0)
    for number in range(len(sets)):
        met[count] = number
        count += uint64(firsts[number + 1] > firsts[number])
    lanes = np.zeros((len(sets), WIDTH), np.float32)
    for number in met[:count]:
        first, last = firsts[number], firsts[number + uint64(1)]
        rare = walk = 0.0
        for at in range(uint64(first), uint64(last)):
            weight = own_rarity[members[at]]
            rare, walk = rare + weight, walk + weight * weight
        shared, size, rare_size = float(last - first), sizes[sets[number], 0], sizes[sets[number], 1]
        share, rare2 = shared / (size + 1), rare * rare / (rare_size * own_rare_size)
        cosine2 = share * shared / len(own)
        likenesses = 1.0, cosine2, cosine2 * cosine2, rare2, rare2 * rare2, share * share * share, walk / size
        for lane, likeness in enumerate(likenesses):
            lanes[number, lane] = likeness
    return lanes


@inner_kernel
def _pool(lanes: ndarray, ends: ndarray, held_by: ndarray, out: ndarray) -> None:
    for i in range(len(out)):
        sums = maxima = splat(0)
        for at in range(ends[i], ends[i + 1]):
            values = load(lanes, held_by[at] * WIDTH)
            sums, maxima = add(sums, values), maximum(maxima, values)
        store(out, i * _ROOM + _SUMS, sums)
        store(out, i * _ROOM + _MAXIMA, maxima)


@kernel
def _compare(
    own: ndarray,
    candidates: ndarray,
    indptr: ndarray,
    firsts: ndarray,
    members: ndarray,
    ends: ndarray,
    held_by: ndarray,
    out: ndarray,
) -> None:
    root, inverse = np.empty(len(own), np.float32), np.empty(len(own), np.float32)
    for place, item in enumerate(own):
        degree = indptr[item + uint64(1)] - indptr[item]
        root[place], inverse[place] = 1 / np.sqrt(degree + 1), 1 / (degree + 2)
    shared, met = np.zeros(len(own), np.uint32), np.empty(len(own) + 1, np.uint32)
    flat = np.empty(_FLAT + len(own) + SLACK, np.uint32)
    for i in range(len(out)):
        found = _count_shared(held_by[ends[i] : ends[i + 1]], firsts, members, flat, shared, met)
        first = second = third = given = most = np.float32(0)
        squares = 0.0
        for place in met[:found]:
            count = np.float32(shared[place])
            shared[place] = 0
            cosine = count * root[place]
            squares += cosine * cosine
            third = max(third, min(second, cosine))
            second = max(second, min(first, cosine))
            first = max(first, cosine)
            given, most = max(given, count * inverse[place]), max(most, count)
        degree = indptr[candidates[i] + uint64(1)] - indptr[candidates[i]]
        scale = 1 / np.sqrt(degree + 1.0)
        closest = out[i, _CLOSEST:]
        closest[0], closest[1], closest[2] = first * scale, (first + second + third) * scale, squares * scale * scale
        closest[3], closest[4] = given, most / (degree + 2.0)


@inner_kernel
def _count_shared(
    sets: ndarray, firsts: ndarray, members: ndarray, flat: ndarray, shared: ndarray, met: ndarray
) -> uint64:
    """Count in `shared` how many of the sets hold each item, list those that any holds in `met`, and return how many.

    Sets are short and of any length, so a loop for each would mispredict. Their members are laid out in `flat` first.
    """
    found, done = uint64(0), uint64(0)
    while done < len(sets):
        size = 0
        while done < len(sets) and size < _FLAT:
            first = np.int64(firsts[sets[done]])
            length = firsts[sets[done] + uint64(1)] - first
            copy_run(flat, size, members, first)
            for more in range(RUN, length, RUN):
                copy_run(flat, size + more, members, first + more)
            size, done = size + length, done + uint64(1)
        for place in flat[:size]:
            met[found] = place
            found += uint64(shared[place] == 0)
            shared[place] += 1
    return found
