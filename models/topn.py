"""How good some reading lists are."""

from collections.abc import Iterable

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array


def by_author(lists: ndarray, truth: csr_array, top: int) -> dict[str, ndarray]:
    """Precision, recall and NDCG of the first `top` of each list. Row i of `truth` belongs to list i.

    `lists` is (authors, length), padded with the index 0, which is never true.
    """
    shown = lists[:, :top]
    hits = (truth[np.repeat(np.arange(len(shown)), shown.shape[1]), shown.ravel()] != 0).reshape(shown.shape)
    wanted = np.diff(truth.indptr)
    gains = 1 / np.log2(np.arange(top) + 2)
    return {
        "precision": hits.sum(axis=1) / top,
        "recall": hits.sum(axis=1) / wanted,
        "ndcg": hits @ gains[: shown.shape[1]] / gains.cumsum()[np.minimum(wanted, top) - 1],
    }


def list_metrics(lists: ndarray, truth: csr_array, tops: Iterable[int]) -> dict[str, float]:
    """`precision@N`, `recall@N` and `ndcg@N` as means over authors, and `f1@N` from the first two means."""
    metrics: dict[str, float] = {}
    for top in tops:
        precision, recall, ndcg = (float(values.mean()) for values in by_author(lists, truth, top).values())
        f1 = 2 * precision * recall / (precision + recall) if precision else 0.0
        metrics |= {f"precision@{top}": precision, f"recall@{top}": recall, f"f1@{top}": f1, f"ndcg@{top}": ndcg}
    return metrics
