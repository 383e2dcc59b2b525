"""How far the features being scored are from those that a model learned from."""

import numpy as np
from numpy import ndarray


def label_weights(labels: ndarray, share: float) -> ndarray:
    """Weights that give the rows this share of positives, since another share alone is no drift."""
    positive = labels == 1
    return np.where(positive, share / max(positive.sum(), 1), (1 - share) / max((~positive).sum(), 1))


def effective_rows(weights: ndarray) -> float:
    """How many evenly weighed rows would tell as much as these."""
    return float(weights.sum() ** 2 / (weights @ weights))


def feature_drift(trained: ndarray, weights: ndarray, scored: ndarray) -> ndarray:
    """Per column, the Kolmogorov–Smirnov distance from the `scored` rows to the weighed `trained` ones."""
    # With opposite signs for the two samples, a running sum is the gap between their distribution functions.
    signed_weights = np.r_[weights / weights.sum(), np.full(len(scored), -1 / len(scored))]
    distances = []
    for before, now in zip(trained.T, scored.T, strict=True):
        _, place = np.unique(np.r_[before, now], return_inverse=True)  # equal values share a place
        gaps = np.bincount(place, signed_weights).cumsum()
        distances.append(np.abs(gaps).max())
    return np.array(distances)


def beyond_chance(distance: float, rows: float, other_rows: float) -> float:
    """Such a distance between samples of these sizes, less what chance alone gives 99 times in 100."""
    return max(float(distance - 1.63 * np.sqrt(1 / rows + 1 / other_rows)), 0.0)
