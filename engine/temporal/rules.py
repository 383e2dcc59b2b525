"""Where simple rules rank each event's target among all targets, found without scoring them all.

recency      the source's own targets by their last event with it, then all others by their last event
popularity   by number of events
EdgeBank     the source's own targets, tied, then all others, tied
"""

from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.temporal.timelines import pair_numbers, pair_timeline


class RuleRanks(NamedTuple):
    """A tie counts half, and the source's other targets at the same time do not count."""

    recency: ndarray
    popularity: ndarray
    edgebank: ndarray
    behind_shortlist: ndarray  # by recency, once all the others on the shortlist have gone ahead


class Replay:
    """Goes through events in time order. A query costs O(the source's targets + log events)."""

    def __init__(self, source: ndarray, target: ndarray, time: ndarray, repeats: ndarray) -> None:
        source, target = source.astype(np.int32), target.astype(np.int32)
        shape = (int(source.max()) + 1, int(target.max()) + 1)
        pairs = pair_timeline(source, target, shape, np.argsort(target, kind="stable"))
        tick = np.cumsum(np.diff(time, prepend=-np.inf) > 0)  # 0 stands for never
        self._events = (source, target, pair_numbers(pairs), tick, repeats.astype(np.int64))
        self._pairs = (pairs.indptr, pairs.indices)
        self._is_target = np.bincount(target) > 0
        # at_least[n] is the number of targets with n events or more.
        at_least = np.zeros(int(np.bincount(target, repeats).max()) + 2, np.int64)
        at_least[0] = self._is_target.sum()
        last_tick_of_pair = np.zeros(len(pairs.indices), np.int64)
        last_tick_of_target, events_of_target = np.zeros((2, shape[1]), np.int64)
        targets_by_last_tick = np.zeros(tick[-1] + 1, np.int64)
        self._state = last_tick_of_pair, last_tick_of_target, events_of_target, targets_by_last_tick, at_least
        self._known = 0

    def ranks(self, events: ndarray, known: ndarray, shortlists: ndarray) -> tuple[RuleRanks, ndarray]:
        """The ranks, and which entries of the 0-padded `shortlists` are rivals of the true target.

        Events of one source and time must be next to each other, and `known` must never fall, also between calls.
        """
        out = np.empty((4, len(events)))
        rivals = np.zeros(shortlists.shape, bool)
        asked = (events.astype(np.int64), known.astype(np.int64))
        held = (*self._events, *self._pairs, self._is_target, *self._state)
        given: tuple[Any, ...] = (*held, self._known, *asked, shortlists, out, rivals)
        self._known = _rank(*given)
        return RuleRanks(*out), rivals


@kernel
def _add(tree: ndarray, tick: int, amount: int) -> None:
    """`tree` is a Fenwick tree of the targets by their last tick."""
    while 0 < tick < len(tree):
        tree[tick] += amount
        tick += tick & -tick


@kernel
def _up_to(tree: ndarray, tick: int) -> int:
    total = 0
    while tick > 0:
        total += tree[tick]
        tick -= tick & -tick
    return total


@kernel
def _beats(value: int, truth: int) -> float:
    return 1.0 if value > truth else 0.5 if value == truth else 0.0


@kernel
def _rank(
    source: ndarray,
    target: ndarray,
    pair: ndarray,
    tick: ndarray,
    repeats: ndarray,
    indptr: ndarray,
    indices: ndarray,
    is_target: ndarray,
    pair_last: ndarray,
    last: ndarray,
    count: ndarray,
    tree: ndarray,
    at_least: ndarray,
    done: int,
    events: ndarray,
    known: ndarray,
    shortlists: ndarray,
    out: ndarray,
    rivals: ndarray,
) -> int:
    own_bonus = len(tree)
    key = last.copy()  # under the recency rule; raised for the source's own targets during a query
    left_out = np.zeros(len(last), np.bool_)
    for query in range(len(events)):
        for event in range(done, known[query]):
            at = target[event]
            _add(tree, last[at], -1)
            _add(tree, tick[event], 1)
            key[at] = last[at] = pair_last[pair[event]] = tick[event]
            for _ in range(repeats[event]):
                count[at] += 1
                at_least[count[at]] += 1
        done = max(done, known[query])
        event = events[query]
        asker, true = source[event], target[event]
        first = stop = event
        while first and source[first - 1] == asker and tick[first - 1] == tick[event]:
            first -= 1
        while stop < len(source) and source[stop] == asker and tick[stop] == tick[event]:
            stop += 1
        own = 0
        for entry in range(indptr[asker], indptr[asker + 1]):
            if pair_last[entry]:
                key[indices[entry]] = own_bonus + pair_last[entry]
                own += 1

        # Count every target, the true one too, and then take away those that do not count.
        truth, is_own, recency = key[true], key[true] > own_bonus, 0.0
        if not is_own:
            below, through = _up_to(tree, truth - 1), _up_to(tree, truth)
            recency = at_least[1] - through + 0.5 * (through - below if truth else at_least[0] - at_least[1])
        for entry in range(indptr[asker], indptr[asker + 1]):
            if pair_last[entry]:
                recency += _beats(key[indices[entry]], truth) - _beats(last[indices[entry]], truth)
        popularity = (at_least[count[true]] + at_least[count[true] + 1]) / 2
        edgebank = own / 2 if is_own else own + (at_least[0] - own) / 2
        for at in target[first:stop]:
            left_out[at] = True
            recency -= _beats(key[at], truth)
            popularity -= _beats(count[at], count[true])
            edgebank -= _beats(int(key[at] > own_bonus), int(is_own))
        behind = recency
        for place in range(shortlists.shape[1]):
            at = shortlists[query, place]
            if at < len(last) and is_target[at] and not left_out[at]:
                rivals[query, place] = True
                behind += 1 - _beats(key[at], truth)
        out[0, query], out[1, query], out[2, query], out[3, query] = (
            1 + recency,
            1 + popularity,
            1 + edgebank,
            1 + behind,
        )

        for at in target[first:stop]:
            left_out[at] = False
        for entry in range(indptr[asker], indptr[asker + 1]):
            key[indices[entry]] = last[indices[entry]]
    return done
