"""How good some reading lists are. `lists` is (authors, length), padded with the index 0, which is never true.

Row i of `truth` belongs to list i.
"""

from collections.abc import Iterable, Mapping
from itertools import product
from typing import Any

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.models.metrics import interval
from citehop.models.rankings import TrueItems


def true_items(truth: csr_array) -> TrueItems:
    return TrueItems.of(truth.nonzero()[0], np.arange(truth.shape[0]))


def ranks_in(lists: ndarray, truth: csr_array) -> ndarray:
    """The rank of each of the `true_items`."""
    author, place = np.indices(lists.shape).reshape(2, -1)
    rank_of = csr_array((place + 1.0, (author, lists[author, place])), shape=truth.shape)
    ranks = rank_of[truth.nonzero()]
    return np.where(ranks > 0, ranks, np.inf)


def without_items(lists: ndarray, unwanted: csr_array) -> ndarray:
    """Each list without the items of its row of `unwanted`. The others move up, and 0 fills the end."""
    author = np.indices(lists.shape)[0]
    is_unwanted = unwanted[author.ravel(), lists.ravel()].reshape(lists.shape) > 0
    order = np.argsort(is_unwanted, axis=1, kind="stable")
    return np.take_along_axis(np.where(is_unwanted, 0, lists), order, axis=1)


def by_author(lists: ndarray, truth: csr_array, top: int) -> dict[str, ndarray]:
    """Precision, recall and NDCG of the first `top` of each list."""
    wanted, ranks = true_items(truth), ranks_in(lists, truth)
    return {name: wanted.by_list(ranks, f"{name}@{top}") for name in ("precision", "recall", "ndcg")}


def list_metrics(lists: ndarray, truth: csr_array, tops: Iterable[int]) -> dict[str, float]:
    """`precision@N`, `recall@N` and `ndcg@N` as means over authors, and `f1@N` from the first two means."""
    metrics: dict[str, float] = {}
    for top in tops:
        precision, recall, ndcg = (float(values.mean()) for values in by_author(lists, truth, top).values())
        f1 = 2 * precision * recall / (precision + recall) if precision else 0.0
        metrics |= {f"precision@{top}": precision, f"recall@{top}": recall, f"f1@{top}": f1, f"ndcg@{top}": ndcg}
    return metrics


def list_intervals(
    lists: ndarray, baselines: Mapping[str, ndarray], truth: csr_array, tops: Iterable[int], seed: int
) -> dict[str, Any]:
    """95% intervals, from resampling authors: of each metric, and of its gain over each baseline's."""
    wanted = true_items(truth)
    metrics = [f"{name}@{top}" for top, name in product(tops, ("precision", "recall", "ndcg"))]
    rankings = [ranks_in(some, truth) for some in (lists, *baselines.values())]
    resampled = wanted.resampled([wanted.by_list(ranks, metric) for ranks in rankings for metric in metrics], seed)
    own, *others = np.split(resampled, len(rankings), axis=1)

    def intervals(columns: ndarray) -> dict[str, list[float]]:
        return {metric: list(interval(column)) for metric, column in zip(metrics, columns.T, strict=True)}

    gains = {name: intervals(own - other) for name, other in zip(baselines, others, strict=True)}
    return {"intervals": intervals(own), "gain_intervals": gains}
