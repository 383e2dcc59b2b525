"""How good some rankings are. A ranking is told by the rank, from 1, that it gives each true item of each list.

Where items may tie, a rank is two numbers instead: the first and the last place of the item's tie.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy import ndarray

from citehop.engine.dense.list_scores import true_ranks
from citehop.models.metrics import bootstrap_ratios, tied_places, with_intervals
from citehop.schemas.training import DEFAULT_SEED


@dataclass(frozen=True)
class TrueItems:
    """What some lists should hold. Every list has a true item, whose rank is infinite if a ranking leaves it out."""

    list_of: ndarray  # per true item, the number of its list
    owners: ndarray  # per list, its author or source
    weights: ndarray  # per list, how many it stands for

    @classmethod
    def of(cls, list_of: ndarray, owners: ndarray) -> "TrueItems":
        """Lists that count once each."""
        return cls(list_of, owners, np.ones(len(owners)))

    @cached_property
    def _wanted(self) -> ndarray:
        return np.bincount(self.list_of, minlength=len(self.owners))

    def by_list(self, ranks: ndarray, metric: str) -> ndarray:
        """Each list's `mrr`, `precision@N`, `recall@N` or `ndcg@N`.

        With r the ranks of its n true items: 1 / min r; the number of r ≤ N, over N or over n; and the sum of
        1 / log₂(r + 1) for r ≤ N, over the most that it could be. With ties, it is the mean over all their orders.
        """
        has_ties = ranks.ndim == 2
        if metric == "mrr" and has_ties:
            return self._tied_reciprocal_ranks(ranks)
        if metric == "mrr":
            best = np.zeros(len(self.owners))
            np.maximum.at(best, self.list_of, 1 / ranks)
            return best
        name, _, length = metric.partition("@")
        top = int(length)

        def worth(places: ndarray) -> ndarray:
            is_shown = places <= top
            return is_shown / np.log2(places + 1) if name == "ndcg" else is_shown

        worth_up_to = np.r_[0, worth(np.arange(top) + 1).cumsum()]
        if has_ties:
            first, last = ranks.T
            worth_of_tie = worth_up_to[np.minimum(last, top)] - worth_up_to[np.minimum(first - 1, top)]
            worth_of_item = worth_of_tie / (last - first + 1)
        else:
            worth_of_item = worth(ranks)
        gained = np.bincount(self.list_of, worth_of_item, len(self.owners))
        if name == "ndcg":
            return gained / worth_up_to[np.minimum(self._wanted, top)]
        return gained / top if name == "precision" else gained / self._wanted

    def _tied_reciprocal_ranks(self, ranks: ndarray) -> ndarray:
        """Only a list's first tie that holds a true item counts, and in it how many false items come first."""
        from scipy.special import betaln

        first, last = np.full((2, len(self.owners)), ranks.max())
        np.minimum.at(first, self.list_of, ranks[:, 0])
        np.minimum.at(last, self.list_of, ranks[:, 1])
        true = np.bincount(self.list_of[ranks[:, 0] == first[self.list_of]], minlength=len(self.owners))
        tied = last - first + 1

        # A case for each number of false items that may come first.
        cases = tied - true + 1
        own = np.arange(len(self.owners)).repeat(cases)
        before = np.arange(len(own)) - (cases.cumsum() - cases)[own]

        def log_choose(n: ndarray, k: ndarray) -> ndarray:
            return -np.log(n + 1) - betaln(n - k + 1, k + 1)

        # The other true items then lie anywhere behind the first.
        chance = np.exp(log_choose(tied[own] - before - 1, true[own] - 1) - log_choose(tied, true)[own])
        return np.bincount(own, chance / (first[own] + before))

    def mean(self, ranks: ndarray, metric: str, among: ndarray | None = None) -> float | None:
        """Over all lists, or those of the mask `among`. None if there are none."""
        weights = self.weights if among is None else self.weights * among
        return float(np.average(self.by_list(ranks, metric), weights=weights)) if weights.any() else None

    def resampled(self, values: Sequence[ndarray], seed: int = DEFAULT_SEED) -> ndarray:
        """The means of each of these `values` by list, on the same resamples of whole owners, a column each."""
        weighted = [own * self.weights for own in values]
        return bootstrap_ratios(weighted, [self.weights] * len(values), groups=self.owners, seed=seed)

    def side_by_side(
        self, entries: Sequence[Sequence[ndarray]], metrics: Sequence[str], seed: int = DEFAULT_SEED
    ) -> list[dict[str, float]]:
        """Per entry, its metrics; and of the first metric, the gain over the first entry, with 95% intervals.

        An entry is the ranks of one or more repeats, whose metrics are averaged.
        """
        found = [[{name: self.mean(ranks, name) or 0.0 for name in metrics} for ranks in entry] for entry in entries]
        leading = [np.mean([self.by_list(ranks, metrics[0]) for ranks in entry], axis=0) for entry in entries]
        return with_intervals(found, list(self.resampled(leading, seed).T), metrics)


def ranks_within(scores: ndarray, list_of_row: ndarray) -> ndarray:
    """Each row's rank in its list, to show. Tied rows share the mean of their places."""
    return ties_within(scores, list_of_row).mean(axis=1)


def ties_within(scores: ndarray, list_of_row: ndarray) -> ndarray:
    """The first and the last place in its list of each row's tie, from 1 for the highest score, shaped (rows, 2)."""
    place = np.unique(-scores, return_inverse=True)[1]
    sizes = np.bincount(list_of_row)
    rows_before = sizes.cumsum() - sizes
    by_list_then_score = list_of_row.astype(np.int64) * len(scores) + place
    return tied_places(by_list_then_score) - rows_before[list_of_row, None]


def rank_among_rivals(scores: ndarray, is_true: ndarray, rivals: ndarray) -> ndarray:
    """Of lists that are rows of equal length: the rank of each one's true item, among the `rivals` of that row."""
    starts = np.arange(len(scores) + 1) * scores.shape[1]
    return true_ranks(scores.ravel(), starts, is_true.ravel(), rivals.ravel())


def first_of_lists(scores: ndarray, list_of_row: ndarray, known: ndarray) -> ndarray:
    """A mask of the rows that are `known`, and of the others those with the highest score of their list."""
    best = np.full(list_of_row.max() + 1, -np.inf)
    np.maximum.at(best, list_of_row[~known], scores[~known])
    return known | (scores == best[list_of_row])


def telling_rows(labels: ndarray, list_of_row: ndarray, eligible: ndarray) -> ndarray:
    """A mask of the `eligible` rows whose list has such a row of each label. Any order of the others is as good."""
    has_true, has_false = (np.bincount(list_of_row, eligible & some) > 0 for some in (labels, ~labels))
    return eligible & (has_true & has_false)[list_of_row]
