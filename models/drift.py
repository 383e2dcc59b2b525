"""How far the features being scored are from those that a model learned from."""

import numpy as np
from numpy import ndarray


def feature_drift(trained: ndarray, labels: ndarray, scored: ndarray, share: float) -> ndarray:
    """Per column, the Kolmogorov–Smirnov distance from the `scored` rows to the `trained` ones.

    The trained rows are weighed to that `share` of positives, since another share alone is no drift.
    """
    positive = labels == 1
    weights = np.where(positive, share / positive.sum(), (1 - share) / (~positive).sum())
    signed = np.r_[weights, np.full(len(scored), -1 / len(scored))]
    return np.array(
        [
            np.abs(np.bincount(np.unique(np.r_[before, now], return_inverse=True)[1], signed).cumsum()).max()
            for before, now in zip(trained.T, scored.T, strict=True)
        ]
    )


def beyond_chance(distance: float, scored: int, positives: int, negatives: int, share: float) -> float:
    """Such a distance between samples of these sizes, less what chance alone gives 99 times in 100."""
    variance = 1 / scored + share**2 / positives + (1 - share) ** 2 / negatives
    return max(float(distance - 1.63 * np.sqrt(variance)), 0.0)
