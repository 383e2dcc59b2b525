"""Yes-or-no answers against their labels, for more rows than fit in memory."""

import numpy as np
from numpy import ndarray

from citehop.models.metrics import RESAMPLES, metrics_of_counts, metrics_of_sorted, sums_of_counts
from citehop.schemas.training import DEFAULT_SEED

_TERMS_OF_F1 = np.array([[0.0, 0], [0, 1], [2, 2]])  # above and below the line: of a true no, an error and a hit


class Verdicts:
    """Rows are added piece by piece, and counted. Only scores are held, and a known pair's is above all others."""

    BYTES_PER_SCORE = 8

    def __init__(self, rows: int, *, has_scores: bool) -> None:
        self._counts = np.zeros((2, 2, 2), np.int64)  # by whether a row is known, true and called
        # The positives fill it from the front and the negatives from the back. The gap stands for the known rows.
        self._scores = np.empty(rows) if has_scores else None
        self._is_sorted = False

    def add(self, true: ndarray, called: ndarray, scores: ndarray | None = None, known: ndarray | None = None) -> None:
        true, called = true.astype(bool), called.astype(bool)
        known = np.zeros(len(true), bool) if known is None else known.astype(bool)
        if self._scores is not None and scores is not None:
            negatives_before, positives_before = self._counts[0].sum(axis=1)
            positives, negatives = scores[true & ~known], scores[~true & ~known]
            self._scores[positives_before:][: len(positives)] = positives
            self._scores[::-1][negatives_before:][: len(negatives)] = negatives
        self._counts += np.bincount(4 * known + 2 * true + called, minlength=8).reshape(2, 2, 2)

    def rows(self, *, with_known: bool = True) -> int:
        return int(self._table(with_known).sum())

    def metrics(self, *, with_known: bool = True) -> dict[str, float]:
        """Those of the answers; with scores and both labels, also AUC and the F1 that the best cut would reach."""
        table = self._table(with_known)
        (n_false, n_true), rows = table.sum(axis=1).tolist(), int(table.sum())
        figures = {"true_share": n_true / rows}
        figures |= metrics_of_counts(int(table[1, 1]), n_true, int(table[:, 1].sum()), rows)
        if self._scores is not None and n_true and n_false:
            positives, negatives = self._sorted(self._scores)
            best = metrics_of_sorted(positives[:n_true], negatives[:n_false])
            figures |= {"auc": best["auc"], "best_f1": best["f1"]}
        return figures

    def resampled_f1(self, *, with_known: bool = True) -> ndarray:
        """The F1 of bootstrap resamples of the rows."""
        (true_noes, false_alarms), (misses, hits) = self._table(with_known)
        counts = np.array([true_noes, false_alarms + misses, hits])
        rng = np.random.default_rng(DEFAULT_SEED)
        above, below = sums_of_counts(_TERMS_OF_F1[counts > 0], counts[counts > 0], RESAMPLES, rng).T
        return above / np.maximum(below, 1)

    def _sorted(self, scores: ndarray) -> tuple[ndarray, ndarray]:
        """Of the positives and of the negatives, in place, once all rows are added."""
        all_true = self._table(with_known=True)[1].sum()
        if not self._is_sorted:
            unknown_false, unknown_true = self._counts[0].sum(axis=1)
            scores[unknown_true : len(scores) - unknown_false] = np.inf
            scores[:all_true].sort()
            scores[all_true:].sort()
            self._is_sorted = True
        return scores[:all_true], scores[all_true:]

    def _table(self, with_known: bool) -> ndarray:
        """The rows, by whether they are true and whether they are called."""
        return self._counts.sum(axis=0) if with_known else self._counts[0]


def judge(
    labels: ndarray, predicted: ndarray, scores: ndarray | None = None, known: ndarray | None = None
) -> dict[str, float]:
    """`Verdicts.metrics` of rows that are all at hand."""
    verdicts = Verdicts(len(labels), has_scores=scores is not None)
    verdicts.add(labels, predicted, scores, known)
    return verdicts.metrics()
