"""Folds that go forward in time, and what of the past each of their events may know."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy import ndarray

from citehop.schemas.errors import InputError

_WARM_UP = 0.1  # the share of events that only ever serve as history
_LEAST_FOLD = 0.05  # as a share of the events
_MOST_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """The events numbered from `first` to before `stop`, each as a query. None is earlier than `start`."""

    first: int
    stop: int
    start: float
    update_every: int = 1  # history takes in this many events at a time
    period: float = np.inf  # from `start`, time is cut into periods of this length
    live: float = np.inf  # history is kept up for this long into each period; if negative, it ends that long before

    def __len__(self) -> int:
        return self.stop - self.first

    def horizon(self, time: ndarray, events: ndarray) -> ndarray:
        """For each of `events`, the time from which on nothing is known."""
        updated = time[events - (events - self.first) % self.update_every]
        if self.live >= self.period:
            return updated
        begun = self.start + (time[events] - self.start) // self.period * self.period
        return np.minimum(updated, np.nextafter(begun + self.live, np.inf))

    @property
    def known_until(self) -> float:
        """What is earlier than this, every query of the fold knows."""
        return min(self.start, float(np.nextafter(self.start + self.live, np.inf)))


def evaluation_folds(time: ndarray, repeats: ndarray, update_every: int) -> list[Fold]:
    """Training folds up to the 0.70 quantile of time, then validation up to 0.85, then test."""
    cuts = np.quantile(time.repeat(repeats.astype(np.int64)), [_WARM_UP, 0.25, 0.4, 0.55, 0.7, 0.85])
    bounds = [*np.searchsorted(time, cuts, "right").tolist(), len(time)]
    if not bounds[0] < bounds[-3] < bounds[-2] < bounds[-1]:
        raise InputError(
            f"{len(time):,} events at {len(np.unique(time)):,} distinct times cannot be split into training, "
            "validation and test at the 0.70 and 0.85 quantiles of time. Bring more events, or finer times."
        )
    return [Fold(first, stop, float(time[first]), update_every) for first, stop in pairwise(bounds) if first < stop]


def query_folds(time: ndarray, first_query: float, last_query: float, wanted: int) -> list[Fold]:
    """Folds that stand to their history as the queries stand to theirs, and end before the first query.

    The last is for validation; the others hold `wanted` events if there are as many. Where the events are too
    short to repeat the queries' distance from them, the folds repeat as much of it as fits.
    """
    usable = time[: np.searchsorted(time, first_query)]
    ticks = np.unique(usable)
    folds: list[Fold] = []
    if len(ticks) > 2:
        step = float(np.median(np.diff(ticks)))
        end, live, period = min(first_query, ticks[-1] + step), time[-1] - first_query, last_query - first_query + step
        room = end - max(usable[int(_WARM_UP * len(usable))], ticks[1])
        shrink = min(1, room / (max(-live, 0) + 2 * period))
        live, period = np.inf if last_query <= time[-1] else live * shrink, period * shrink
        opening = end - room - min(live, 0) - step / 2
        while len(folds) < _MOST_FOLDS and sum(map(len, folds[1:])) < wanted:
            stop = int(np.searchsorted(usable, end))
            enough = usable[max(stop - int(_LEAST_FOLD * len(usable)) - 1, 0)]
            start = float(end - period * max(np.ceil((end - enough) / period), 1))
            if start < opening:
                start = opening
                if len(folds) > 1 or start >= end:
                    break
            if (first := int(np.searchsorted(usable, start))) < stop:
                folds.append(Fold(first, stop, start, period=float(period), live=float(live)))
            end = start
    if len(folds) < 2:
        raise InputError(
            f"Only {len(usable):,} events, at {len(ticks):,} distinct times, are earlier than the first query, which "
            "is too few to train on. Bring earlier events, and check that both files give time in the same unit."
        )
    return folds[::-1]
