"""Events indexed so that the state at any moment can be looked up.

One sweep in time order writes, beside each event, the state of its source, target and pair just after it. The state
at a moment is that of the last earlier event, so it cannot depend on a later one. Memory is O(events).
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel

HALF_LIVES = (131_072, 16_384, 2_048, 256, 32)
"""Of decayed counts, each an eighth of the one before. They count events, so that the unit of time does not matter."""

SESSION_BREAK = 8.0
"""A pause this many times as long as the source's typical one ends a session."""

_MEMORY = 0.9  # per event of a source or pair, in its running means

# The columns of `of_source`, `of_target` and `of_pair`. Gaps are NaN until there is one.
COUNT, GAP = 0, 1
PARTNERS = 2  # of a source or a target
TYPICAL_GAP = 3  # of a source or a pair: a running geometric mean
RUN = 4  # of a source or a pair: the source's events in a row at this target
STAY_RATE, NEW_RATE, SESSION, PROMPTNESS = 5, 6, 7, 8  # of a source
RETURNS, REPLIES = 2, 5  # of a pair
DECAYED, NEW_SLOW, NEW_FAST, NEWCOMERS = 3, 8, 9, 10  # of a target; DECAYED is the first of five
STAYS, VISITOR_EVENTS = 11, 12  # of a target
PROMPT_EVENTS = 16
"""A source is prompt when it comes to another's target within about this many events."""


class Timeline(NamedTuple):
    """`events[starts[key]:starts[key + 1]]` are the numbers of a key's events, ascending."""

    starts: ndarray
    events: ndarray


class PairTimeline(NamedTuple):
    """A timeline whose keys are the entries of a sparse matrix, given as CSR."""

    indptr: ndarray
    indices: ndarray
    starts: ndarray
    events: ndarray


class History(NamedTuple):
    """Events are numbered in time order. To know `n` events is to know those numbered below `n`."""

    source: ndarray
    target: ndarray
    time: ndarray
    clock: ndarray  # the events up to and including each one's time
    by_source: Timeline
    by_target: Timeline
    by_pair: PairTimeline
    by_step: PairTimeline  # from a source's previous target to a different one
    source_slot: ndarray  # each event's place in `by_source.events`
    visited: ndarray  # the targets of `by_source.events`
    followed: ndarray  # for each of those, the source that was at the target before; 0 if none or itself
    of_source: ndarray
    of_target: ndarray
    of_pair: ndarray


class Moments(NamedTuple):
    """Candidate lists. List i is `candidates[starts[i]:starts[i + 1]]`, and knows the first `known[i]` events."""

    source: ndarray
    time: ndarray
    known: ndarray
    starts: ndarray
    candidates: ndarray


def index_events(source: ndarray, target: ndarray, time: ndarray, repeats: ndarray, shape: tuple[int, int]) -> History:
    """Index events that are in time order. `shape` is the number of sources and of targets."""
    source, target, time = source.astype(np.int32), target.astype(np.int32), time.astype(np.float64)
    clock = np.searchsorted(time, time, "right").astype(np.int32)
    by_source, by_target = _timeline(source, shape[0]), _timeline(target, shape[1])
    by_pair = pair_timeline(source, target, shape, by_target.events)
    source_slot = np.empty(len(time), np.int32)
    source_slot[by_source.events] = np.arange(len(time))
    visited = target[by_source.events]
    previous = visited[source_slot - 1]
    is_step = (source_slot > by_source.starts[source]) & (previous != target)
    by_step = pair_timeline(previous, target, (shape[1], shape[1]), by_target.events[is_step[by_target.events]])
    states = [np.zeros((len(time), width), np.float32) for width in (9, 13, 6)]
    latest = [np.full(size, -1, np.int32) for size in (*shape, len(by_pair.indices))]
    events = (source, target, pair_numbers(by_pair), time, clock, repeats.astype(np.float32))
    for start in range(0, len(time), 1 << 20):
        _sweep(start, min(start + (1 << 20), len(time)), *events, *latest, *states)
    visitors, followed = source[by_target.events], np.zeros(len(time), np.int32)
    follows = (np.diff(target[by_target.events]) == 0) & (np.diff(visitors) != 0)
    followed[source_slot[by_target.events[1:][follows]]] = visitors[:-1][follows]
    timelines = (by_source, by_target, by_pair, by_step)
    return History(source, target, time, clock, *timelines, source_slot, visited, followed, *states)


def pair_timeline(row: ndarray, column: ndarray, shape: tuple[int, int], by_column: ndarray) -> PairTimeline:
    """The timeline of the events `by_column`, which are in order of column and then of time."""
    starts, order = _timeline(row[by_column], shape[0])
    events = by_column[order].astype(np.int32)
    firsts = np.flatnonzero(np.diff(row[events].astype(np.int64) * shape[1] + column[events], prepend=-1))
    return PairTimeline(np.searchsorted(firsts, starts), column[events[firsts]], np.r_[firsts, len(events)], events)


def pair_numbers(pairs: PairTimeline) -> ndarray:
    """Each event's key in a timeline that holds every event."""
    numbers = np.empty(len(pairs.events), np.int32)
    numbers[pairs.events] = np.repeat(np.arange(len(pairs.indices)), np.diff(pairs.starts))
    return numbers


def _timeline(keys: ndarray, size: int) -> Timeline:
    starts = np.r_[0, np.bincount(keys, minlength=size).cumsum()]
    events = np.empty(len(keys), np.int32)
    _deal(keys, starts.copy(), events)
    return Timeline(starts, events)


@kernel
def _deal(keys: ndarray, free: ndarray, events: ndarray) -> None:
    for event in range(len(keys)):
        events[free[keys[event]]] = event
        free[keys[event]] += 1


@kernel
def _sweep(
    start: int,
    stop: int,
    source: ndarray,
    target: ndarray,
    pair: ndarray,
    time: ndarray,
    clock: ndarray,
    repeats: ndarray,
    last_of_source: ndarray,
    last_of_target: ndarray,
    last_of_pair: ndarray,
    of_source: ndarray,
    of_target: ndarray,
    of_pair: ndarray,
) -> None:
    for event in range(start, stop):
        source_before, target_before = last_of_source[source[event]], last_of_target[target[event]]
        pair_before, weight = last_of_pair[pair[event]], repeats[event]
        last_of_source[source[event]] = last_of_target[target[event]] = last_of_pair[pair[event]] = event
        is_new = pair_before < 0
        stays = not is_new and pair_before == source_before

        state = _carry(of_source, event, source_before, time, weight)
        if source_before < 0:
            state[TYPICAL_GAP] = np.nan
        else:
            if time[event] - time[source_before] > SESSION_BREAK * state[TYPICAL_GAP]:
                state[SESSION] = 0
            _note_gap(state, time[event] - time[source_before])
            pace = max(1 - _MEMORY, 1 / (state[COUNT] - weight))
            state[STAY_RATE] += pace * (stays - state[STAY_RATE])
            state[NEW_RATE] += pace * (is_new - state[NEW_RATE])
        state[PARTNERS] += is_new
        state[SESSION] += 1
        if target_before != pair_before:
            prompt = PROMPT_EVENTS / (PROMPT_EVENTS + clock[event] - clock[target_before])
            state[PROMPTNESS] += max(1 - _MEMORY, 1 / state[PARTNERS]) * (prompt - state[PROMPTNESS])
        run = state[RUN] = state[RUN] + 1 if stays else 1

        state = _carry(of_pair, event, pair_before, time, weight)
        if is_new:
            state[TYPICAL_GAP] = np.nan
        else:
            _note_gap(state, time[event] - time[pair_before])
            state[RETURNS] += not stays
            state[REPLIES] += target_before != pair_before
        state[RUN] = run

        state = _carry(of_target, event, target_before, time, weight)
        state[PARTNERS] += is_new
        state[STAYS] += stays
        state[VISITOR_EVENTS] = of_source[event, COUNT]
        decay = 0.5 ** ((clock[event] - clock[target_before]) / HALF_LIVES[0]) if target_before >= 0 else 0.0
        for scale in range(len(HALF_LIVES)):
            state[DECAYED + scale] = state[DECAYED + scale] * decay + weight
            if scale == 1:
                state[NEW_SLOW] = state[NEW_SLOW] * decay + is_new
                state[NEWCOMERS] = state[NEWCOMERS] * decay + (source_before < 0)
            elif scale == 2:
                state[NEW_FAST] = state[NEW_FAST] * decay + is_new
            decay = decay**8 if decay > 1e-3 else 0.0


@kernel
def _carry(states: ndarray, event: int, before: int, time: ndarray, weight: float) -> ndarray:
    """Begin an event's state as a copy of the one before it, and count the event."""
    state = states[event]
    state[GAP] = np.nan
    if before >= 0:
        for column in range(len(state)):
            state[column] = states[before, column]
        state[GAP] = time[event] - time[before]
    state[COUNT] += weight
    return state


@kernel
def _note_gap(state: ndarray, gap: float) -> None:
    if gap > 0:
        typical = state[TYPICAL_GAP]
        pace = max(1 - _MEMORY, 1 / (state[COUNT] - 1))
        state[TYPICAL_GAP] = gap if np.isnan(typical) else typical * (gap / typical) ** pace
