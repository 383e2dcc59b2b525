"""From scores to yes or no. A known pair is always positive."""

import numpy as np
from numpy import ndarray


def by_threshold(scores: ndarray, known: ndarray, threshold: float) -> ndarray:
    return known | (scores >= threshold)


def by_rate(scores: ndarray, known: ndarray, rate: float) -> ndarray:
    """That share of all rows, known pairs first and then by score. Among equal scores the earlier row wins."""
    candidates = np.flatnonzero(~known)
    places = max(round(rate * len(scores)) - int(known.sum()), 0)
    predicted = known.copy()
    predicted[candidates[np.argsort(-scores[candidates], kind="stable")[:places]]] = True
    return predicted
