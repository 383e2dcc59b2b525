"""What a score means among candidates whose share of positives is not the training pairs'.

Everything here works on histograms of scores, so its cost does not grow with the number of candidates.
"""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray
from scipy.special import expit, logit

from citehop.models.drift import beyond_chance

_REACH, _STEP = 16.0, 0.01
_EDGES = np.linspace(-_REACH, _REACH, round(2 * _REACH / _STEP) + 1)  # in log-odds of the score
_CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2
_EM_ROUNDS, _EM_TOLERANCE = 5000, 1e-8

LOWEST_SCORES = np.r_[0, expit(_EDGES[1:-1])]
"""Of each bin."""


def bins_of(scores: ndarray) -> ndarray:
    return ((logit(scores.astype(float).clip(0, 1)) + _REACH) / _STEP).clip(0, len(_CENTRES) - 1).astype(np.intp)


def histogram(scores: ndarray) -> ndarray:
    return np.bincount(bins_of(scores), minlength=len(_CENTRES))


@dataclass(frozen=True)
class Calibration:
    """Histograms of the scores of positives and of negatives, and the probabilities that follow from them."""

    positives: ndarray
    negatives: ndarray
    blur: float  # in bins
    even: ndarray  # by bin, the probability of a positive where both kinds are equally common

    @classmethod
    def fit(cls, positive_scores: ndarray, negative_scores: ndarray) -> "Calibration":
        """Isotonic regression on histograms that are blurred by Silverman's rule, since raw steps make cuts jump."""
        from scipy.optimize import isotonic_regression

        positives, negatives = histogram(positive_scores), histogram(negative_scores)
        both = positives / positives.sum() + negatives / negatives.sum()
        spread = np.sqrt(np.cov(_CENTRES, aweights=both, ddof=0))
        blur = max(0.5 * spread * min(positives.sum(), negatives.sum()) ** -0.2 / _STEP, 1)
        positive, negative = (_density(counts, blur) + 1e-15 for counts in (positives, negatives))
        even = isotonic_regression(positive / (positive + negative), weights=positive + negative).x
        # No sample shows that a score is certain.
        return cls(positives, negatives, blur, even.clip(1 / (positives.sum() + 2), 1 - 1 / (negatives.sum() + 2)))

    def probabilities(self, share: float) -> ndarray:
        """By bin, that a candidate is positive where this share of them are."""
        return share * self.even / (share * self.even + (1 - share) * (1 - self.even))

    def share(self, candidates: ndarray) -> float:
        """The share of positives behind a histogram, by label-shift EM (Saerens, Latinne and Decaestecker)."""
        share = 0.5
        for _ in range(_EM_ROUNDS):
            # An imagined row of each kind keeps a handful of candidates from giving 0 or 1.
            before, share = share, float((candidates @ self.probabilities(share) + 1) / (candidates.sum() + 2))
            if abs(share - before) < _EM_TOLERANCE:
                break
        return share

    def misfit(self, candidates: ndarray, share: float) -> float:
        """How far the candidates' scores are from such a mix of positives and negatives, from 0 to 1."""
        if not candidates.any():
            return 0.0
        mix = share * _density(self.positives, self.blur) + (1 - share) * _density(self.negatives, self.blur)
        distance = np.abs((mix - _density(candidates, self.blur)).cumsum()).max()
        return beyond_chance(distance, candidates.sum(), self.positives.sum(), self.negatives.sum(), share)


def _density(counts: ndarray, blur: float) -> ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(counts / counts.sum(), blur)
