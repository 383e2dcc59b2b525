"""Folds that go forward in time, and what of the past each of their events may know.

A fold is a run of consecutive events. Each is put to the model as a query, and is answered from the earlier events,
its history. Real queries may come long after the last event, so a fold can hold back its history in the same way.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy import ndarray

from citehop.schemas.errors import InputError

_WARM_UP = 0.1  # the share of events that only ever serve as history
_TRAINING_ENDS = (0.25, 0.4, 0.55, 0.7)  # of the folds for evaluation, as quantiles of time
_VALIDATION_END = 0.85
_LEAST_FOLD = 0.05  # as a share of the events
_MOST_FOLDS = 5


@dataclass(frozen=True)
class Fold:
    """The events numbered from `first` to before `stop`, each as a query. None is earlier than `start`.

    From `start` on, time is cut into periods, each of which plays the whole span of the real queries. In each, history
    ends `history_lead` after the period begins: a lead of −30 days hides the 30 days before it, and all of the period.
    """

    first: int
    stop: int
    start: float
    update_every: int = 1  # history takes in this many events at a time
    period: float = np.inf
    history_lead: float = np.inf

    def __len__(self) -> int:
        return self.stop - self.first

    def horizon(self, time: ndarray, events: ndarray) -> ndarray:
        """For each of `events`, the time from which on nothing is known."""
        since_update = (events - self.first) % self.update_every
        last_update = time[events - since_update]
        if self.history_lead >= self.period:  # history is never held back
            return last_update
        whole_periods = (time[events] - self.start) // self.period
        period_start = self.start + whole_periods * self.period
        return np.minimum(last_update, _just_after(period_start + self.history_lead))

    @property
    def known_until(self) -> float:
        """What is earlier than this, every query of the fold knows."""
        return min(self.start, float(_just_after(self.start + self.history_lead)))

    @property
    def gap(self) -> float:
        """How far the end of a period lies past the end of its history."""
        return max(self.period - self.history_lead, 0.0)


def evaluation_folds(time: ndarray, repeats: ndarray, update_every: int) -> list[Fold]:
    """Training folds up to the 0.70 quantile of time, then validation up to 0.85, then test."""
    every_time = time.repeat(repeats.astype(np.int64))
    cuts = np.quantile(every_time, [_WARM_UP, *_TRAINING_ENDS, _VALIDATION_END])
    bounds = [*np.searchsorted(time, cuts, "right").tolist(), len(time)]
    training_start, *_, validation_start, test_start, end = bounds
    if not training_start < validation_start < test_start < end:
        raise InputError(
            f"{len(time):,} events at {len(np.unique(time)):,} distinct times cannot be split into training, "
            "validation and test at the 0.70 and 0.85 quantiles of time. Bring more events, or finer times."
        )
    return [Fold(first, stop, float(time[first]), update_every) for first, stop in pairwise(bounds) if first < stop]


def query_folds(time: ndarray, first_query: float, last_query: float, wanted: int) -> list[Fold]:
    """Folds that end before the first query, and stand to their history as the queries stand to theirs.

    If the queries start 30 days after the last event, each fold also hides the 30 days before it. The last fold is
    for validation; the others hold `wanted` events if there are as many.
    """
    usable = time[: np.searchsorted(time, first_query)]
    distinct = np.unique(usable)
    folds: list[Fold] = []
    if len(distinct) > 2:
        plan = _plan_folds(usable, distinct, time[-1], first_query, last_query)
        folds = _cut_backwards(usable, plan, wanted)
    if len(folds) < 2:
        raise InputError(
            f"Only {len(usable):,} events, at {len(distinct):,} distinct times, are earlier than the first query, "
            "which is too few to train on. Bring earlier events, and check that both files give time in the same unit."
        )
    return folds[::-1]


@dataclass(frozen=True)
class _Plan:
    """Folds lie between `earliest` and `end`, and all have this period and lead."""

    earliest: float
    end: float
    period: float
    history_lead: float


def _plan_folds(usable: ndarray, distinct: ndarray, last_event: float, first_query: float, last_query: float) -> _Plan:
    tick = float(np.median(np.diff(distinct)))  # how fine the times are: a day, say, or a year
    end = min(first_query, distinct[-1] + tick)
    warmed_up = max(usable[int(_WARM_UP * len(usable))], distinct[1])
    available = end - warmed_up

    period = last_query - first_query + tick
    history_lead = last_event - first_query
    # The events must span the wait before the queries, a period to train on and one to validate on.
    # Where they are too short for that, the folds repeat the queries' timing at a smaller scale.
    needed = max(-history_lead, 0) + 2 * period
    scale = min(1, available / needed)
    period *= scale
    are_queries_among_events = last_query <= last_event
    history_lead = np.inf if are_queries_among_events else history_lead * scale

    # The earliest fold, too, needs warmed-up history before its wait. Half a tick keeps rounding from losing an event.
    wait = max(-history_lead, 0)
    earliest = end - available + wait - tick / 2
    return _Plan(earliest, end, float(period), float(history_lead))


def _cut_backwards(usable: ndarray, plan: _Plan, wanted: int) -> list[Fold]:
    """The latest fold first. Each is a whole number of periods, enough of them to hold its least share of events."""
    least_events = int(_LEAST_FOLD * len(usable)) + 1
    folds: list[Fold] = []
    end = plan.end
    while len(folds) < _MOST_FOLDS and sum(map(len, folds[1:])) < wanted:
        stop = int(np.searchsorted(usable, end))
        latest_start = usable[max(stop - least_events, 0)]
        periods = max(np.ceil((end - latest_start) / plan.period), 1)
        start = float(end - plan.period * periods)
        if start < plan.earliest:
            # A fold that is cut short is better than none, but is not added to two whole ones.
            start = plan.earliest
            if len(folds) > 1 or start >= end:
                break
        first = int(np.searchsorted(usable, start))
        if first < stop:
            folds.append(Fold(first, stop, start, period=plan.period, history_lead=plan.history_lead))
        end = start
    return folds


def _just_after(time: ndarray | float) -> ndarray:
    """A horizon excludes its own time, so this is the horizon that still shows `time`."""
    return np.nextafter(time, np.inf)
