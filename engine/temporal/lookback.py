"""What earlier events say of a source, a candidate and their pair. Each function gives its table of columns."""

from collections import namedtuple
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.temporal.timelines import (
    COUNT,
    DECAYED,
    GAP,
    HALF_LIVES,
    NEW_FAST,
    NEW_RATE,
    NEW_SLOW,
    NEWCOMERS,
    PARTNERS,
    PROMPTNESS,
    REPLIES,
    RETURNS,
    RUN,
    SESSION,
    SESSION_BREAK,
    STAY_RATE,
    STAYS,
    TYPICAL_GAP,
    VISITOR_EVENTS,
    History,
    Moments,
)

RECENT = 128
"""How many of a source's latest events count as recent."""

SOURCE_COLUMNS = {
    "source_events": "The source's events; 0 for a cold source",
    "source_partners": "The source's distinct destinations",
    "source_stay_rate": "Running share of the source's events that repeat the one before",
    "source_new_rate": "Running share of the source's events that go to a new destination",
    "source_run": "The source's latest events in a row at one destination",
    "session_events": f"Events in the source's latest session, which a pause of {SESSION_BREAK:g} typical gaps ends",
    "source_promptness": "From 0 to 1, how soon after another source this one tends to come to a destination",
    "source_age": "Time since the source's last event",
    "source_gap": "Time between the source's last two events",
    "source_overdue": "source_age / the source's typical gap",
    "source_first_age": "Time since the source's first event",
}
_SOURCE_STATE = (COUNT, PARTNERS, STAY_RATE, NEW_RATE, RUN, SESSION, PROMPTNESS)
TARGET_COLUMNS = {
    "destination_events": "The destination's events; 0 for an unknown one",
    "destination_partners": "The destination's distinct sources",
    "destination_loyalty": "destination_events / destination_partners",
    **{f"popularity_{life}": f"The destination's events, halved every {life:,} events" for life in HALF_LIVES},
    "new_pairs_slow": f"The destination's first events with a source, halved every {HALF_LIVES[1]:,} events",
    "new_pairs_fast": f"The same, halved every {HALF_LIVES[2]:,} events",
    "newcomers": f"Sources whose first event was at the destination, halved every {HALF_LIVES[1]:,} events",
    "destination_stay_share": "The share of the destination's events that repeat their source's one before",
    "last_visitor_events": "Events of the source that was last at the destination, up to then",
    "follows_last_visitor": f"Of the source's last {RECENT} events, those at a destination right after that source",
    "destination_age": "Time since the destination's last event",
    "destination_gap": "Time between the destination's last two events",
    "destination_first_age": "Time since the destination's first event",
}
PAIR_COLUMNS = {
    "pair_count": "The pair's events; 0 for a pair not seen before",
    "pair_source_share": "pair_count / source_events",
    "pair_destination_share": "pair_count / destination_events",
    "pair_returns": "Times that the source came back to the destination from elsewhere",
    "pair_run": "Events in a row in the pair's latest visit",
    "pair_replies": "The pair's repeats that came after another source had been at the destination",
    "pair_age": "Time since the pair's last event",
    "pair_first_age": "Time since the pair's first event",
    "pair_gap": "Time between the pair's last two events",
    "pair_overdue": "pair_age / the pair's typical gap",
    "pair_age_ratio": "pair_age / source_age",
    "source_events_since": "The source's events since the pair's last",
    "destination_events_since": "The destination's events since the pair's last",
    "destination_age_ratio": "destination_age / pair_age",
}
VISIT_COLUMNS = {
    "visit_activation": f"The destination's share of the source's last {RECENT} events, each weighted by age^-0.5",
    "visit_share_fast": "Its share of them, weighted by 0.7 per step back",
    "visit_share_slow": "Its share of them, weighted by 0.95 per step back",
    "session_count": "Those of them at the destination that lie in the latest session",
    "own_transition_share": "The destination's share of those that followed a visit to the source's last destination",
    "own_move_share": "The same among moves to another destination, weighted by 0.95 per step back and smoothed",
    "like_pause_share": "Its smoothed share of them, weighted by how like source_age the pause before each was",
    "like_pause_stay_rate": "The smoothed share of them, so weighted, that repeated the one before",
    "visit_order": "1 for the source's last destination, 2 for the distinct one before it, and so on",
}
STEP_COLUMNS = {
    "transitions": "Times that any source moved to the destination from this source's last one",
    "transition_share": "transitions / the events of this source's last destination",
    "transition_age": "Time since the last such move",
}

Columns = dict[str, ndarray]


def _rows_of(columns: Mapping[str, str]) -> Any:
    """Each column's row in the table that a kernel fills, as an attribute. numba compiles these as constants."""
    rows: Any = namedtuple("rows", list(columns))  # type: ignore[misc]
    return rows(*range(len(columns)))


_TARGET, _PAIR, _VISIT, _STEP = map(_rows_of, (TARGET_COLUMNS, PAIR_COLUMNS, VISIT_COLUMNS, STEP_COLUMNS))
_POPULARITY = list(TARGET_COLUMNS).index(f"popularity_{HALF_LIVES[0]}")  # the other half-lives follow it
# The first `VISIT_COLUMNS` are shares of these sums over a source's events.
_VISIT_SUMS = _VISIT.like_pause_share + 1


def source_columns(history: History, lists: Moments) -> Columns:
    return _read(_read_sources, SOURCE_COLUMNS, "source_age", history, lists)


def target_columns(history: History, lists: Moments) -> Columns:
    return _read(_read_targets, TARGET_COLUMNS, "destination_age", history, lists)


def pair_columns(history: History, lists: Moments) -> Columns:
    return _read(_read_pairs, PAIR_COLUMNS, "pair_age", history, lists)


def visit_columns(history: History, lists: Moments) -> Columns:
    return _read(_read_visits, VISIT_COLUMNS, "visit_order", history, lists)


def step_columns(history: History, lists: Moments) -> Columns:
    return _read(_read_steps, STEP_COLUMNS, "transition_age", history, lists)


def _read(
    fill: Callable[..., None], names: Mapping[str, str], first_nan: str, history: History, lists: Moments
) -> Columns:
    """Where there is no earlier event, the columns before `first_nan` are 0 and the others NaN."""
    out = np.empty((len(names), len(lists.candidates)), np.float32)
    counts = list(names).index(first_nan)
    out[:counts], out[counts:] = 0, np.nan
    fill(history, lists, out)
    return dict(zip(names, out, strict=True))


@kernel
def _first_from(values: ndarray, low: int, high: int, bound: int) -> int:
    """The first place in the ascending `values[low:high]` that holds `bound` or more, or `high`."""
    if low == high or values[high - 1] < bound:  # always so for queries after the last event
        return high
    size = high - low
    while size > 1:
        half = size >> 1
        low += half if values[low + half - 1] < bound else 0
        size -= half
    return low


@kernel
def _latest(starts: ndarray, events: ndarray, key: int, known: int) -> int:
    """The last known event of a key, or -1."""
    end = _first_from(events, starts[key], starts[key + 1], known)
    return events[end - 1] if end > starts[key] else -1


@kernel
def _read_sources(history: History, lists: Moments, out: ndarray) -> None:
    time, (starts, events) = history.time, history.by_source
    for query in range(len(lists.source)):
        source, now = lists.source[query], lists.time[query]
        last = _latest(starts, events, source, lists.known[query])
        if last < 0:
            continue
        state, age = history.of_source[last], now - time[last]
        times = (age, np.float64(state[GAP]), age / state[TYPICAL_GAP], now - time[events[starts[source]]])
        for column in range(len(out)):
            value = state[_SOURCE_STATE[column]] if column < len(_SOURCE_STATE) else times[column - len(_SOURCE_STATE)]
            for row in range(lists.starts[query], lists.starts[query + 1]):
                out[column, row] = value


@kernel
def _read_targets(history: History, lists: Moments, out: ndarray) -> None:
    time, clock, state, (starts, events) = history.time, history.clock, history.of_target, history.by_target
    candidates, visitors, (source_starts, source_events) = lists.candidates, history.source, history.by_source
    lasts, follows = np.empty(len(candidates), np.int32), np.zeros(len(source_starts), np.uint8)
    for query in range(len(lists.source)):
        source, now, known = lists.source[query], lists.time[query], lists.known[query]
        end = _first_from(source_events, source_starts[source], source_starts[source + 1], known)
        followed = history.followed[max(source_starts[source], end - RECENT) : end]
        for other in followed:
            follows[other] += other > 0
        # Short loops of their own let the cache misses of different candidates overlap.
        for row in range(lists.starts[query], lists.starts[query + 1]):
            lasts[row] = _latest(starts, events, candidates[row], known)
        for row in range(lists.starts[query], lists.starts[query + 1]):
            last = lasts[row]
            if last >= 0:
                out[_TARGET.destination_events, row] = state[last, COUNT]
                out[_POPULARITY, row] = known - clock[last]  # for now, the events that it has decayed for
                out[_TARGET.newcomers, row] = state[last, NEWCOMERS]
                out[_TARGET.follows_last_visitor, row] = follows[visitors[last]]
                out[_TARGET.destination_age, row] = now - time[last]
                out[_TARGET.destination_first_age, row] = now - time[events[starts[candidates[row]]]]
        for row in range(lists.starts[query], lists.starts[query + 1]):
            last = lasts[row]
            if last < 0:
                continue
            out[_TARGET.destination_partners, row] = state[last, PARTNERS]
            out[_TARGET.destination_loyalty, row] = state[last, COUNT] / state[last, PARTNERS]
            out[_TARGET.destination_gap, row] = state[last, GAP]
            out[_TARGET.destination_stay_share, row] = state[last, STAYS] / state[last, COUNT]
            out[_TARGET.last_visitor_events, row] = state[last, VISITOR_EVENTS]
            decay = np.exp(out[_POPULARITY, row] * (-np.log(2) / HALF_LIVES[0]))
            for scale in range(len(HALF_LIVES)):
                out[_POPULARITY + scale, row] = state[last, DECAYED + scale] * decay
                if scale == 1:
                    out[_TARGET.new_pairs_slow, row] = state[last, NEW_SLOW] * decay
                    out[_TARGET.newcomers, row] *= decay
                elif scale == 2:
                    out[_TARGET.new_pairs_fast, row] = state[last, NEW_FAST] * decay
                decay = decay**8 if decay > 1e-3 else 0.0
        for other in followed:
            follows[other] = 0


@kernel
def _read_pairs(history: History, lists: Moments, out: ndarray) -> None:
    time, state, of_source, of_target = history.time, history.of_pair, history.of_source, history.of_target
    (indptr, indices, starts, events), candidates = history.by_pair, lists.candidates
    target_starts, target_events = history.by_target
    for query in range(len(lists.source)):
        source, now, known = lists.source[query], lists.time[query], lists.known[query]
        source_last = _latest(history.by_source.starts, history.by_source.events, source, known)
        low, high = indptr[source], indptr[source + 1]
        for row in range(lists.starts[query], lists.starts[query + 1]):
            target = candidates[row]
            pair = _first_from(indices, low, high, target)
            last = _latest(starts, events, pair, known) if pair < high and indices[pair] == target else -1
            if last < 0:
                continue
            target_last = _latest(target_starts, target_events, target, known)
            count, age = state[last, COUNT], now - time[last]
            out[_PAIR.pair_count, row] = count
            out[_PAIR.pair_source_share, row] = count / of_source[source_last, COUNT]
            out[_PAIR.pair_destination_share, row] = count / of_target[target_last, COUNT]
            out[_PAIR.pair_returns, row] = state[last, RETURNS]
            out[_PAIR.pair_run, row] = state[last, RUN]
            out[_PAIR.pair_replies, row] = state[last, REPLIES]
            out[_PAIR.pair_age, row] = age
            out[_PAIR.pair_first_age, row] = now - time[events[starts[pair]]]
            out[_PAIR.pair_gap, row] = state[last, GAP]
            out[_PAIR.pair_overdue, row] = age / state[last, TYPICAL_GAP]
            out[_PAIR.pair_age_ratio, row] = age / (now - time[source_last])
            out[_PAIR.source_events_since, row] = of_source[source_last, COUNT] - of_source[last, COUNT]
            out[_PAIR.destination_events_since, row] = of_target[target_last, COUNT] - of_target[last, COUNT]
            out[_PAIR.destination_age_ratio, row] = (now - time[target_last]) / age


@kernel
def _read_visits(history: History, lists: Moments, out: ndarray) -> None:
    time, visited, (starts, events) = history.time, history.visited, history.by_source
    place = np.zeros(len(history.by_target.starts), np.int32)  # a target's visit order, while its source is read
    sums = np.zeros((RECENT + 1, _VISIT_SUMS))  # by visit order
    totals = sums[0]
    for query in range(len(lists.source)):
        source, now = lists.source[query], lists.time[query]
        end = _first_from(events, starts[source], starts[source + 1], lists.known[query])
        begin = max(starts[source], end - RECENT)
        if begin == end:
            continue
        session, idle = history.of_source[events[end - 1], SESSION], now - time[events[end - 1]]
        distinct, fast, slow, stays = 0, 1.0, 1.0, 0.0
        for slot in range(end - 1, begin - 1, -1):
            if not place[visited[slot]]:
                distinct += 1
                place[visited[slot]] = distinct
            follows = alike = 0.0
            if slot > begin:
                follows = 1.0 * (visited[slot - 1] == visited[end - 1])
                pause = time[events[slot]] - time[events[slot - 1]]
                alike = min(pause, idle) / max(pause, idle)
                stays += alike * (visited[slot - 1] == visited[slot])
            activation = 1 / np.sqrt(now - time[events[slot]])
            in_session = 1.0 * (end - slot <= session)
            moved = follows * (visited[slot] != visited[end - 1])
            weights = (activation, fast, slow, in_session, follows, moved * slow, alike)  # in the columns' order
            for column in range(len(weights)):
                sums[place[visited[slot]], column] += weights[column]
                totals[column] += weights[column]
            fast, slow = fast * 0.7, slow * 0.95
        # The totals become the columns' denominators.
        totals[_VISIT.session_count] = 1
        totals[_VISIT.own_transition_share] = max(totals[_VISIT.own_transition_share], 1)
        totals[_VISIT.own_move_share] += 0.5
        totals[_VISIT.like_pause_share] += 0.5
        for row in range(lists.starts[query], lists.starts[query + 1]):
            out[_VISIT.like_pause_stay_rate, row] = (stays + 0.25) / totals[_VISIT.like_pause_share]
            order = place[lists.candidates[row]]
            if order:
                for column in range(_VISIT_SUMS):
                    out[column, row] = sums[order, column] / totals[column]
                out[_VISIT.visit_order, row] = order
        for slot in range(begin, end):
            place[visited[slot]] = 0
        sums[: distinct + 1] = 0


@kernel
def _read_steps(history: History, lists: Moments, out: ndarray) -> None:
    time, (indptr, indices, starts, events), candidates = history.time, history.by_step, lists.candidates
    for query in range(len(lists.source)):
        known = lists.known[query]
        last = _latest(history.by_source.starts, history.by_source.events, lists.source[query], known)
        if last < 0:
            continue
        origin = history.target[last]
        visits = history.of_target[_latest(history.by_target.starts, history.by_target.events, origin, known), COUNT]
        low, high = indptr[origin], indptr[origin + 1]
        for row in range(lists.starts[query], lists.starts[query + 1]):
            step = _first_from(indices, low, high, candidates[row])
            if step == high or indices[step] != candidates[row]:
                continue
            end = _first_from(events, starts[step], starts[step + 1], known)
            if end > starts[step]:
                out[_STEP.transitions, row] = end - starts[step]
                out[_STEP.transition_share, row] = (end - starts[step]) / visits
                out[_STEP.transition_age, row] = lists.time[query] - time[events[end - 1]]
