"""The chance that an author reads a paper: a logistic regression on the logarithms of the features.

    log odds = intercept + Σ weight · ln(1 + feature / scale)

A feature's scale is its median above 0. Above a knee the log odds rise by another slope, since many strong signals
are largely the same evidence counted again.

Later reads are few and noisy, and the odds are close to a product of the author's activity and closeness. So this
orders authors at least as well as boosted trees do on the same rows.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
from numpy import ndarray
from scipy.special import expit
from threadpoolctl import threadpool_limits

_CONSTANTS = ("intercept", "knee", "upper_slope")
_BELOW_KNEE = 0.75  # of the true rows
_LEAST_SLOPE = 0.01  # so that the order stays where nothing can be foreseen


@dataclass(frozen=True)
class Odds:
    names: Sequence[str]
    scales: ndarray
    weights: ndarray
    intercept: float
    knee: float
    upper_slope: float

    @classmethod
    def fit(
        cls, names: Sequence[str], features: ndarray, labels: ndarray, halves: ndarray, negative_share: float, l2: float
    ) -> Self:
        """From features shaped (names, rows), whose false rows are a `negative_share` of all that there were.

        The penalty `l2` draws scores together. So each of two `halves` of the rows gets a fit of its own, and the
        other half tells by how much to stretch it again.
        """
        from sklearn.linear_model import LogisticRegression

        scales = np.array([np.median(own[own > 0]) if (own > 0).any() else 1 for own in features], np.float32)
        logs = _logarithms(features, scales).T
        mean, spread = logs.mean(axis=0, dtype=np.float64), logs.std(axis=0, dtype=np.float64) + 1e-3
        weights, unseen = np.zeros(len(names)), np.empty(len(labels))
        with threadpool_limits(1):  # the last bits would vary with the threads
            for half in (halves, ~halves):
                standard = (logs[half] - mean) / spread
                fitted = LogisticRegression(C=2 / l2, solver="newton-cholesky").fit(standard, labels[half])
                own = fitted.coef_[0] / spread
                unseen[~half] = (logs[~half] - mean) @ own
                weights += own / 2
            knee = np.quantile(unseen[labels], _BELOW_KNEE)
            parts = np.column_stack([np.minimum(unseen - knee, 0), np.maximum(unseen - knee, 0)])
            stretch = LogisticRegression(solver="newton-cholesky").fit(parts, labels)
        lower, upper = np.maximum(stretch.coef_[0], _LEAST_SLOPE)
        at_knee = stretch.intercept_[0] + np.log(negative_share)
        return cls(names, scales, lower * weights, at_knee - lower * (knee + mean @ weights), at_knee, upper / lower)

    def chances(self, columns: Mapping[str, ndarray]) -> ndarray:
        logs = _logarithms(stacked([columns[name] for name in self.names]), self.scales)
        log_odds = self.intercept + np.einsum("f,fr->r", self.weights, logs)  # BLAS's threads would fight ours
        return expit(log_odds + (self.upper_slope - 1) * np.maximum(log_odds - self.knee, 0))

    def table(self) -> pa.Table:
        """What the store keeps: a row for each feature, and then one for each of the constants."""
        constants = [getattr(self, name) for name in _CONSTANTS]
        scales = np.pad(self.scales, (0, len(constants)))
        return pa.table({"name": [*self.names, *_CONSTANTS], "scale": scales, "value": [*self.weights, *constants]})

    @classmethod
    def of_table(cls, table: pa.Table) -> Self:
        features, constants = table[: -len(_CONSTANTS)], table[-len(_CONSTANTS) :]
        scales, weights = features["scale"].to_numpy(), features["value"].to_numpy()
        return cls(features["name"].to_pylist(), scales, weights, *constants["value"].to_pylist())


def stacked(columns: Sequence[ndarray]) -> ndarray:
    return np.stack(columns, dtype=np.float32, casting="unsafe")


def _logarithms(features: ndarray, scales: ndarray) -> ndarray:
    """An unknown value, which is NaN, counts as 0."""
    return np.log1p(np.fmax(features, 0) / scales[:, None])
