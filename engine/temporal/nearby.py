"""Short walks over the latest events, and shortlists drawn from them. A query's work is bounded, even at a hub."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.temporal.timelines import COUNT, History, Moments

_LOOK_BACK = 512  # a source's events that are searched for distinct targets
_SEEDS, _VISITORS, _AROUND = 6, 24, 5  # co-occurrence: targets, other sources at each, and their events either side
_FRIENDS, _FRIEND_EVENTS = 24, 32
_TREND_EVENTS, _TREND_STEP = 8192, 128
_MOST_REACHED = max(_SEEDS * _VISITORS * (2 * _AROUND + 1), _FRIENDS * _FRIEND_EVENTS, _TREND_EVENTS)


def cooccurrence(history: History, lists: Moments) -> ndarray:
    """How often other sources were at each candidate just before or after being at this source's latest targets."""
    return _read(history, lists, False)


def friend_support(history: History, lists: Moments) -> ndarray:
    """How much the source's latest targets, as sources themselves, have lately been at each candidate."""
    return _read(history, lists, True)


def shortlists(history: History, source: ndarray, known: ndarray, width: int, *, friends: bool) -> ndarray:
    """Up to `width` targets per query, padded with 0: the source's latest, those near them, and trending ones."""
    out = np.zeros((len(source), width), np.int32)
    for start in range(0, len(source), 4096):
        some = slice(start, start + 4096)
        _retrieve(history, source[some].astype(np.int32), known[some].astype(np.int64), friends, out[some])
    return out


def _read(history: History, lists: Moments, friends: bool) -> ndarray:
    out = np.empty(len(lists.candidates), np.float32)
    _read_walks(history, lists, friends, out)
    return out


@kernel
def _known_end(starts: ndarray, events: ndarray, key: int, known: int) -> int:
    low, high = starts[key], starts[key + 1]
    return high if low == high or events[high - 1] < known else low + np.searchsorted(events[low:high], known)


@kernel
def _latest_targets(history: History, source: int, known: int, found: ndarray) -> int:
    """Fill `found` with the source's distinct targets, latest first, and say how many there are."""
    (starts, events), visited = history.by_source, history.visited
    end, count = _known_end(starts, events, source, known), 0
    for slot in range(end - 1, max(starts[source], end - _LOOK_BACK) - 1, -1):
        is_new = True
        for place in range(count):
            is_new &= found[place] != visited[slot]
        if is_new:
            found[count] = visited[slot]
            count += 1
            if count == len(found):
                break
    return count


@kernel
def _walk(history: History, source: int, known: int, friends: bool, mass: ndarray, reached: ndarray) -> int:
    """Add to `mass`, list the targets that got any in `reached`, and say how many they are."""
    (starts, events), (target_starts, target_events) = history.by_source, history.by_target
    visited, sources, source_slot = history.visited, history.source, history.source_slot
    seeds, count = np.empty(_FRIENDS if friends else _SEEDS, np.int32), 0
    spans = np.empty((_VISITORS, 2), np.int64)
    for order in range(_latest_targets(history, source, known, seeds)):
        seed, found = seeds[order], 0
        if friends:
            end = _known_end(starts, events, seed, known)
            spans[0, 0], spans[0, 1], found = max(starts[seed], end - _FRIEND_EVENTS), end, 1
        else:
            end, previous = _known_end(target_starts, target_events, seed, known), source
            for slot in range(end - 1, max(target_starts[seed], end - 4 * _VISITORS) - 1, -1):
                event = target_events[slot]
                other = sources[event]
                if other != source and other != previous and found < _VISITORS:
                    spans[found, 0] = max(starts[other], source_slot[event] - _AROUND)
                    spans[found, 1] = min(starts[other + 1], source_slot[event] + _AROUND + 1)
                    found, previous = found + 1, other
                if found == _VISITORS:
                    break
        weight = np.float32(1 / np.sqrt((order + 1) * max(found, 1)))
        for span in range(found):
            previous = seed
            for slot in range(spans[span, 0], spans[span, 1]):
                target = visited[slot]
                if events[slot] < known and target != seed and target != previous:
                    reached[count] = target
                    count += mass[target] == 0
                    mass[target] += weight
                previous = target
    return count


@kernel
def _read_walks(history: History, lists: Moments, friends: bool, out: ndarray) -> None:
    mass, reached = np.zeros(len(history.by_target.starts), np.float32), np.empty(_MOST_REACHED + 1, np.int32)
    for query in range(len(lists.source)):
        count = _walk(history, lists.source[query], lists.known[query], friends, mass, reached)
        for row in range(lists.starts[query], lists.starts[query + 1]):
            out[row] = mass[lists.candidates[row]]
        for place in range(count):
            mass[reached[place]] = 0


@kernel
def _heaviest(mass: ndarray, reached: ndarray, count: int, best: ndarray) -> int:
    """Fill `best` with the heaviest targets in order, clear `mass`, and say how many there are."""
    kept = 0
    for target in reached[:count]:
        if kept < len(best) or mass[target] > mass[best[kept - 1]]:
            kept = min(kept + 1, len(best))
            place = kept - 1
            while place and mass[best[place - 1]] < mass[target]:
                best[place] = best[place - 1]
                place -= 1
            best[place] = target
    for target in reached[:count]:
        mass[target] = 0
    return kept


@kernel
def _extend(chosen: ndarray, size: int, limit: int, offered: ndarray, taken: ndarray) -> int:
    for target in offered:
        if size >= min(limit, len(chosen)):
            break
        if not taken[target]:
            chosen[size], taken[target] = target, True
            size += 1
    return size


@kernel
def _retrieve(history: History, sources: ndarray, known: ndarray, friends: bool, out: ndarray) -> None:
    width, targets = out.shape[1], history.target
    mass, taken = np.zeros(len(history.by_target.starts), np.float32), np.zeros(len(history.by_target.starts), np.bool_)
    reached = np.empty(_MOST_REACHED + 1, np.int32)
    own, near, trend = np.empty(width - width // 4, np.int32), np.empty(width, np.int32), np.empty(width, np.int32)
    trend_end, trending = -1, 0
    for query in range(len(sources)):
        if trend_end != known[query] // _TREND_STEP * _TREND_STEP:
            trend_end, count = known[query] // _TREND_STEP * _TREND_STEP, 0
            for event in range(max(trend_end - _TREND_EVENTS, 0), trend_end):
                reached[count] = targets[event]
                count += mass[targets[event]] == 0
                # What draws new sources matters here: a source's own targets are listed already.
                mass[targets[event]] += (1 if history.of_pair[event, COUNT] == 1 else 0.02) / (trend_end - event + 1000)
            trending = _heaviest(mass, reached, count, trend)
        chosen = out[query]
        size = _extend(chosen, 0, width, own[: _latest_targets(history, sources[query], known[query], own)], taken)
        spare = width - size
        found = _heaviest(mass, reached, _walk(history, sources[query], known[query], friends, mass, reached), near)
        size = _extend(chosen, size, size + spare // 3, near[:found], taken)
        latest = targets[max(known[query] - 4 * width, 0) : known[query]][::-1].copy()
        size = _extend(chosen, size, size + spare // 4, latest, taken)
        size = _extend(chosen, size, width, trend[:trending], taken)
        size = _extend(chosen, size, width, latest, taken)
        for target in chosen[:size]:
            taken[target] = False
