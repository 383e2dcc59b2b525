"""Telling how the queries' candidate lists were made, and making training lists the same way.

Lists are the rows of a matrix of targets, in which 0 is padding.
"""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

Mechanism = Literal["random", "retrieved", "borrowed"]

_TRUE_ITEM = 1.2  # an excess per list that one true item can explain, with room for noise
_POOL = 1 << 22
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

    def own_targets(rows: ndarray) -> float:
        return float((visited[source.repeat(lists.shape[1]), rows.ravel()] != 0).sum() / len(rows))

    def overlap(first: ndarray, second: ndarray) -> float:
        both = np.sort(np.hstack([distinct_lists(lists[first])[0], distinct_lists(lists[second])[0]]))
        return float(((both[:, 1:] == both[:, :-1]) & (both[:, 1:] > 0)).sum() / max(len(both), 1))

    by_source, in_time = np.argsort(source, kind="stable"), np.arange(len(lists))
    same = np.diff(source[by_source]) == 0
    chance = overlap(shuffled[1:], shuffled[:-1])
    related = max(overlap(by_source[1:][same], by_source[:-1][same]), overlap(in_time[1:], in_time[:-1]))
    if own_targets(lists) - own_targets(lists[shuffled]) > _TRUE_ITEM or related - chance > 2 * _TRUE_ITEM:
        return "retrieved"
    return "borrowed" if chance > lists.shape[1] / 2 else "random"


def distinct_lists(lists: ndarray) -> tuple[ndarray, ndarray]:
    """Each list sorted, with its repeats turned into padding; and the order that sorted it."""
    order = np.argsort(lists)
    ordered = np.take_along_axis(lists, order, 1)
    ordered[:, 1:] *= ordered[:, 1:] != ordered[:, :-1]
    return ordered, order


def is_uniform(survey: Survey, events: ndarray) -> bool:
    """Whether the known targets are offered evenly, but for the true items. `events` counts each target's."""
    offers = survey.offers[events > 0]
    return np.maximum(offers - offers.mean() - 3 * np.sqrt(offers.mean()), 0).sum() <= _TRUE_ITEM * survey.queries


def random_pool(survey: Survey, events: ndarray, fold_events: ndarray, true: ndarray, seed: int) -> ndarray:
    """Targets, each as many times as makes a uniform draw from them look like the queries' random candidates.

    `events` and `fold_events` count each target's events before the queries and before the fold; `true` are
    the fold's true items. Cold targets are drawn only so far as the queries hold more than their true items explain.
    """
    rng, warm, is_warm = np.random.default_rng(seed), np.flatnonzero(fold_events), events > 0
    offers = survey.offers[is_warm]
    if is_uniform(survey, events):
        copies = np.ones(len(warm))
    else:
        popularity = np.log2(events[is_warm] / events.sum())
        _, level, sizes = np.unique(popularity.round(), return_inverse=True, return_counts=True)
        levels, rates = np.bincount(level, popularity) / sizes, np.bincount(level, offers) / sizes
        copies = np.interp(np.log2(fold_events[warm] / fold_events.sum()), levels, rates) + 1e-9
        copies *= max(_POOL, 4 * len(warm)) / copies.sum()
    pool = warm.repeat((copies + rng.random(len(warm))).astype(np.int64))
    arriving, cold = np.unique(true[fold_events[true] == 0]), np.flatnonzero(survey.offers * ~is_warm)
    cold_offers = survey.offers[cold].sum()
    if cold_offers > _TRUE_ITEM * survey.queries * (fold_events[true] == 0).mean():
        # The queries' cold candidates include those about to arrive, so the fold's must too.
        share = min(cold_offers / max(offers.sum(), 1), 10)
        strangers = np.r_[arriving, rng.permutation(cold)]
        pool = np.r_[pool, np.resize(strangers, max(int(share * len(pool)), len(arriving)))]
    return pool.astype(np.int32)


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
