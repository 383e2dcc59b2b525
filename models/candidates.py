"""Telling how the queries' candidate lists were made, and making training lists the same way.

Lists are the rows of a matrix of targets, in which 0 is padding. A target is warm once an event has named it, and
cold before. To offer a target is to put it in a list.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

Mechanism = Literal["random", "retrieved", "borrowed"]

_TRUE_ITEM = 1.2  # an excess per list that one true item can explain, with room for noise
_POOL = 1 << 22  # entries in a pool whose targets are not equally likely
_MOST_COLD = 10  # cold entries of a pool for each warm one
_REDRAWS = 6


@dataclass(frozen=True)
class Survey:
    """What is known of the queries without their labels."""

    queries: int
    first: float
    last: float
    offers: ndarray  # per target, the times that it is a candidate
    source: ndarray  # of an even sample of the queries, in time order
    lists: ndarray


def tell_mechanism(survey: Survey, visited: csr_array, seed: int) -> Mechanism:
    """`random` lists depend on their source and time through the true item alone. `visited` is sources × targets."""
    source, lists = survey.source, survey.lists
    shuffled = np.random.default_rng(seed).permutation(len(lists))

    # Do lists hold more of what their own source has visited than the list of another query does?
    extra_visited = _visited_per_list(visited, source, lists) - _visited_per_list(visited, source, lists[shuffled])

    # Do the lists of one source, or those next in time, have more in common than any two?
    by_source = np.argsort(source, kind="stable")
    is_same_source = np.diff(source[by_source]) == 0
    of_one_source = _overlap(lists[by_source[1:][is_same_source]], lists[by_source[:-1][is_same_source]])
    of_neighbours = _overlap(lists[1:], lists[:-1])
    of_any_two = _overlap(lists[shuffled[1:]], lists[shuffled[:-1]])
    extra_overlap = max(of_one_source, of_neighbours) - of_any_two

    if extra_visited > _TRUE_ITEM or extra_overlap > 2 * _TRUE_ITEM:
        return "retrieved"
    return "borrowed" if of_any_two > lists.shape[1] / 2 else "random"


def _visited_per_list(visited: csr_array, source: ndarray, lists: ndarray) -> float:
    is_visited = visited[source.repeat(lists.shape[1]), lists.ravel()] != 0
    return float(is_visited.sum() / len(lists))


def _overlap(first: ndarray, second: ndarray) -> float:
    """The mean number of targets that a list of `first` shares with the same row of `second`."""
    merged = np.sort(np.hstack([distinct_lists(first)[0], distinct_lists(second)[0]]))
    is_shared = (merged[:, 1:] == merged[:, :-1]) & (merged[:, 1:] > 0)
    return float(is_shared.sum() / max(len(merged), 1))


def distinct_lists(lists: ndarray) -> tuple[ndarray, ndarray]:
    """Each list sorted, with its repeats turned into padding; and the order that sorted it."""
    order = np.argsort(lists)
    ordered = np.take_along_axis(lists, order, 1)
    ordered[:, 1:] *= ordered[:, 1:] != ordered[:, :-1]
    return ordered, order


def is_uniform(survey: Survey, events: ndarray) -> bool:
    """Whether the known targets are offered evenly, but for the true items. `events` counts each target's."""
    offers = survey.offers[events > 0]
    # Even draws give Poisson counts, which seldom lie three deviations above their mean.
    excess = np.maximum(offers - offers.mean() - 3 * np.sqrt(offers.mean()), 0)
    return excess.sum() <= _TRUE_ITEM * survey.queries


def random_pool(survey: Survey, events: ndarray, fold_events: ndarray, true: ndarray, seed: int) -> ndarray:
    """Targets, each as many times as makes a uniform draw from them look like the queries' random candidates.

    `events` and `fold_events` count each target's events before the queries and before the fold; `true` are
    the fold's true items. Cold targets are drawn only so far as the queries hold more than their true items explain.
    """
    rng = np.random.default_rng(seed)
    warm = np.flatnonzero(fold_events)
    if is_uniform(survey, events):
        copies = np.ones(len(warm))
    else:
        copies = _offers_by_popularity(survey, events, fold_events[warm] / fold_events.sum())
        copies *= max(_POOL, 4 * len(warm)) / copies.sum()
    rounded_at_random = (copies + rng.random(len(warm))).astype(np.int64)
    pool = warm.repeat(rounded_at_random)

    cold = np.flatnonzero((survey.offers > 0) & (events == 0))
    cold_offers, warm_offers = survey.offers[cold].sum(), survey.offers[events > 0].sum()
    is_true_item_cold = fold_events[true] == 0
    if cold_offers > _TRUE_ITEM * survey.queries * is_true_item_cold.mean():
        # The queries' cold candidates include those about to arrive, so the fold's must too.
        arriving = np.unique(true[is_true_item_cold])
        cold_per_warm = min(cold_offers / max(warm_offers, 1), _MOST_COLD)
        cold_entries = max(int(cold_per_warm * len(pool)), len(arriving))
        pool = np.r_[pool, np.resize(np.r_[arriving, rng.permutation(cold)], cold_entries)]
    return pool.astype(np.int32)


def _offers_by_popularity(survey: Survey, events: ndarray, shares: ndarray) -> ndarray:
    """How often the queries offer a target that has each of these shares of the events."""
    is_warm = events > 0
    popularity = np.log2(events[is_warm] / events.sum())
    # Targets within about a factor of two of each other form a level, and its means are one point of the curve.
    _, level, sizes = np.unique(popularity.round(), return_inverse=True, return_counts=True)
    mean_popularity = np.bincount(level, popularity) / sizes
    mean_offers = np.bincount(level, survey.offers[is_warm]) / sizes
    return np.interp(np.log2(shares), mean_popularity, mean_offers) + 1e-9  # never all zero


def random_lists(true: ndarray, pool: ndarray, width: int, rng: np.random.Generator, *, distinct: bool) -> ndarray:
    """Each true item with `width` − 1 random others."""
    lists = pool[rng.integers(len(pool), size=(len(true), width), dtype=np.int32)]
    lists[:, 0] = true
    for _ in range(_REDRAWS if distinct else 0):
        lists = distinct_lists(lists)[0]
        if lists.all():
            break
        lists[lists == 0] = rng.choice(pool, int((lists == 0).sum()))
    return lists


def borrowed_lists(survey: Survey, count: int, rng: np.random.Generator) -> ndarray:
    """The queries' own lists, as they are."""
    return survey.lists[rng.integers(len(survey.lists), size=count)]
