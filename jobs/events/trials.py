"""A fold's events as queries, with candidate lists made in one of the ways that real ones are."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from citehop.engine.temporal.nearby import shortlists
from citehop.engine.temporal.timelines import History, Moments
from citehop.engine.threads import map_in_threads
from citehop.featurestore.queries import Queries
from citehop.jobs.views._timed import history_of
from citehop.models.candidates import Mechanism, Survey, borrowed_lists, distinct_lists, random_lists, random_pool
from citehop.models.folds import Fold
from citehop.schemas.graph import Events, Graph

_PIECE_CELLS = 1 << 17
_RARE_REPEATS = 0.01  # below this share of a random list, repeats are not worth drawing again


@dataclass(frozen=True)
class EventLog:
    """All the events."""

    graph: Graph
    events: Events

    def __post_init__(self) -> None:
        history_of(self.graph)  # indexed now, and not by several threads at once

    @property
    def history(self) -> History:
        return history_of(self.graph)

    @property
    def contacts(self) -> History:
        """What shortlists are drawn from. With one kind of node, whoever reached a source is a likely destination."""
        return history_of(self.graph, "both") if self.graph.shared_ids else self.history

    def moments(self, queries: Queries) -> Moments:
        """The queries, as `history` is asked them."""
        source, time, lists, horizon = queries
        starts, known = np.arange(len(time) + 1) * lists.shape[1], np.searchsorted(self.events.time, horizon)
        return Moments(source.astype(np.int32), time, known, starts, lists.astype(np.int32).ravel())

    def shortlists(self, source: ndarray, horizon: ndarray, width: int) -> ndarray:
        """For each source, its likeliest destinations by what was known before its horizon."""
        known = np.searchsorted(self.contacts.time, horizon)
        return shortlists(self.contacts, source, known, width, friends=self.graph.shared_ids)

    def next_time(self) -> float:
        """One usual step after the last event."""
        steps = np.diff(np.unique(self.events.time))
        return float(self.events.time[-1] + (np.median(steps) if len(steps) else 1))

    def counts(self, before: float) -> ndarray:
        """Each destination's events before a time."""
        known = np.searchsorted(self.events.time, before)
        return np.bincount(self.events.paper[:known], self.events.repeats[:known], self.graph.n_papers)


@dataclass(frozen=True)
class Trial:
    """Some of a fold's events as queries. Asking again gives the same lists."""

    event_log: EventLog
    fold: Fold
    events: ndarray  # their numbers, ascending
    width: int
    make_lists: Callable[[ndarray, ndarray, np.random.Generator], ndarray]  # from events and their horizons
    seed: int

    def starts(self) -> range:
        return range(0, len(self.events), max(_PIECE_CELLS // self.width, 1))

    def piece(self, start: int) -> tuple[ndarray, Queries]:
        """The events and queries from one of `starts`."""
        source, _, time, _ = self.event_log.events
        chosen = self.events[start : start + self.starts().step]
        horizon = self.fold.horizon(time, chosen)
        lists = self.make_lists(chosen, horizon, np.random.default_rng([self.seed, self.fold.first, start]))
        return chosen, Queries(source[chosen], time[chosen], lists, horizon)

    def queries(self) -> Iterator[Queries]:
        return map_in_threads(lambda start: self.piece(start)[1], self.starts())


def make_trial(
    event_log: EventLog,
    fold: Fold,
    mechanism: Mechanism,
    width: int,
    seed: int,
    most: int,
    survey: Survey | None = None,
) -> Trial:
    """Up to `most` events of the fold. Only a `random` list has the true item put into it."""
    events, rng = event_log.events, np.random.default_rng([seed, fold.first])
    chosen = fold.first + np.sort(rng.permutation(len(fold))[:most])
    if survey is None or mechanism == "retrieved":
        _ = event_log.contacts  # indexed now, and not by several threads at once

        def make(some: ndarray, horizon: ndarray, rng: np.random.Generator) -> ndarray:
            return event_log.shortlists(events.author[some], horizon, width)

    elif mechanism == "borrowed":

        def make(some: ndarray, horizon: ndarray, rng: np.random.Generator) -> ndarray:
            return borrowed_lists(survey, len(some), rng)

    else:
        before_queries, before_fold = event_log.counts(survey.first), event_log.counts(fold.known_until)
        pool = random_pool(survey, before_queries, before_fold, events.paper[chosen], seed)
        # A repeat is drawn again if the queries have none, and plain draws would have many.
        plain_draws = rng.choice(pool, (64, width))
        distinct = _share_repeated(survey.lists) == 0 and _share_repeated(plain_draws) > _RARE_REPEATS

        def make(some: ndarray, horizon: ndarray, rng: np.random.Generator) -> ndarray:
            return random_lists(events.paper[some], pool, width, rng, distinct=distinct)

    return Trial(event_log, fold, chosen, width, make, seed)


def _share_repeated(lists: ndarray) -> float:
    """Of the lists' entries, those that are padding or repeat another of their list."""
    return float((distinct_lists(lists)[0] == 0).mean())
