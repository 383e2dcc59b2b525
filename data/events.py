"""Generated events with habits, communities and fashions, and queries made from them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

_COMMUNITIES = 16


class Stream(NamedTuple):
    """In time order. Sources are numbered from 0, and destinations after them."""

    source: ndarray
    destination: ndarray
    time: ndarray


def generate_events(count: int, sources: int, destinations: int, *, repeat: float = 0.5, seed: int = 0) -> Stream:
    """With probability `repeat` a source goes back to one of its latest destinations."""
    rng = np.random.default_rng(seed)
    source = (sources * rng.random(count) ** 2).astype(np.int64)
    time = np.sort(rng.integers(0, 10 * count, count))
    # Each community works through its destinations as time passes, and some of them are favourites throughout.
    in_fashion = (time / time[-1] + rng.normal(0, 0.05, count)) % 1
    position = np.where(rng.random(count) < 0.5, in_fashion, rng.random(count) ** 4)
    anywhere = (position * destinations).astype(np.int64)
    destination = anywhere - anywhere % _COMMUNITIES + source % _COMMUNITIES  # the community's own, near that one
    destination = destination[_repeated_events(source, repeat, rng)]
    return Stream(source, sources + destination % destinations, time)


def _repeated_events(source: ndarray, repeat: float, rng: np.random.Generator) -> ndarray:
    """For each event, the one whose destination it takes: itself, or an earlier one of the same source."""
    by_source, places = np.argsort(source, kind="stable"), np.arange(len(source))
    steps_back = rng.geometric(0.4, len(source))
    repeats = rng.random(len(source)) < repeat
    origin = places - steps_back * repeats  # as a place in `by_source`
    is_own = (origin >= 0) & (source[by_source[origin.clip(0)]] == source[by_source])
    origin = np.where(is_own, origin, places)
    while (origin != origin[origin]).any():  # that event may itself repeat another
        origin = origin[origin]
    repeated = np.empty_like(places)
    repeated[by_source] = by_source[origin]
    return repeated


def random_candidates(
    true: ndarray, low: int, high: int, width: int, rng: np.random.Generator
) -> tuple[ndarray, ndarray]:
    """Lists of each true destination among others from `low` to before `high`; and its column in each."""
    steps = rng.integers(1, high - low, (len(true), width))  # round the range, and never back to the true one
    lists = low + (true[:, None] - low + steps) % (high - low)
    column = rng.integers(width, size=len(true))
    lists[np.arange(len(true)), column] = true
    return lists, column
