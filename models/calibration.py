"""What a score means among candidates whose share of positives is not the training pairs'.

Everything here works on histograms of scores, so its cost does not grow with the number of candidates.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.special import expit, logit

from citehop.models.drift import beyond_chance, effective_rows

_REACH, _STEP = 16.0, 0.01
_EDGES = np.linspace(-_REACH, _REACH, round(2 * _REACH / _STEP) + 1)  # in log-odds of the score
_CENTRES = (_EDGES[1:] + _EDGES[:-1]) / 2
_EM_ROUNDS, _EM_TOLERANCE = 5000, 1e-8
_DOUBTFUL = (0.15, 0.85)  # probabilities
_LIFT_QUANTILES = np.linspace(0.05, 0.99, 12)
_LIFT_BY_CHANCE = 0.25  # in log-odds; a weak model's estimate would swing on less
_MATCHING_ROUNDS, _KINDS = 4, 64
_TRUSTED_ROWS, _TRUSTED_CANDIDATES = 5, 30  # fewer of a kind say little about it

LOWEST_SCORES = np.r_[0, expit(_EDGES[1:-1])]
"""Of each bin."""


def bins_of(scores: ndarray) -> ndarray:
    return ((_log_odds(scores) + _REACH) / _STEP).clip(0, len(_CENTRES) - 1).astype(np.intp)


def histogram(scores: ndarray, weights: ndarray | None = None) -> ndarray:
    """With weights, it sums to the number of evenly weighed scores that would tell as much."""
    if weights is not None:
        weights = weights / weights.sum() * effective_rows(weights)
    return np.bincount(bins_of(scores), weights, minlength=len(_CENTRES))


class ScoredSample(NamedTuple):
    scores: ndarray
    kinds: ndarray  # shaped (2, rows): a small number for the kind of each row's author, and one for its paper's

    def where(self, kept: ndarray) -> "ScoredSample":
        return ScoredSample(self.scores[kept], self.kinds[:, kept])

    def preferring(self, kept: ndarray, preferred: ndarray) -> "ScoredSample":
        """Of the rows `kept`, only those that are `preferred`, if any are."""
        both = kept & preferred
        return self.where(both if both.any() else kept)


@dataclass(frozen=True)
class Calibration:
    """Histograms of the scores of positives and of negatives, and the probabilities that follow from them."""

    positives: ndarray
    negatives: ndarray
    blur: float  # in bins
    even: ndarray  # by bin, the probability of a positive where both kinds are equally common

    @classmethod
    def fit(cls, positives: ndarray, negatives: ndarray) -> "Calibration":
        """Isotonic regression on histograms that are blurred by Silverman's rule, since raw steps make cuts jump."""
        from scipy.optimize import isotonic_regression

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
        """How far the candidates' scores are from such a mix of positives and negatives, from 0 to 1.

        Only the doubtful scores count. How the clear positives or the clear negatives differ among themselves moves
        no answer.
        """
        if not candidates.any():
            return 0.0
        mix = share * _density(self.positives, self.blur) + (1 - share) * _density(self.negatives, self.blur)
        difference_below = np.r_[0, (mix - _density(candidates, self.blur)).cumsum()]
        first, last = self.even.searchsorted(_DOUBTFUL)
        distance = np.abs(difference_below[first : last + 1]).max()
        mixed_rows = 1 / (share**2 / self.positives.sum() + (1 - share) ** 2 / self.negatives.sum())
        return beyond_chance(distance, candidates.sum(), mixed_rows)


def lifted(positives: ScoredSample, negatives_then: ScoredSample, negatives_now: ScoredSample) -> ScoredSample:
    """The positives' scores, lifted as far as those of like negatives rose from the training graph to the whole one.

    Usually that is little. A few users who read nearly everything make it a lot.
    """
    then, now = (np.quantile(_log_odds(sample.scores), _LIFT_QUANTILES) for sample in (negatives_then, negatives_now))
    lift = np.maximum(now - then - _LIFT_BY_CHANCE, 0)
    log_odds = _log_odds(positives.scores)
    return ScoredSample(expit(log_odds + np.interp(log_odds, then, lift)), positives.kinds)


def _log_odds(scores: ndarray) -> ndarray:
    return logit(scores.astype(float).clip(0, 1)).clip(-_REACH, _REACH)


def calibrate_for(
    positives: ScoredSample, negatives: ScoredSample, candidate_kinds: ndarray, candidates: ndarray
) -> Calibration:
    """A calibration for candidates who may be of other kinds than the samples, such as active authors alone.

    The samples are weighed so that, mixed at the candidates' share of positives, they are of the candidates' kinds.
    That share follows from the calibration in turn, so the two are found together.
    """
    kinds = np.hstack([positives.kinds, negatives.kinds])
    is_positive = np.arange(kinds.shape[1]) < len(positives.scores)
    # Where the scores follow the degrees, any share fits once those are matched. So start from the unmatched estimate.
    share = Calibration.fit(histogram(positives.scores), histogram(negatives.scores)).share(candidates)
    odds = share / (1 - share)
    for _ in range(_MATCHING_ROUNDS):
        weights = np.where(is_positive, odds / len(positives.scores), 1 / len(negatives.scores))
        for own, wanted in zip(kinds, candidate_kinds, strict=True):
            weights = weights * matching_factors(own, weights, wanted)[own]
        positive_weights, negative_weights = weights[is_positive], weights[~is_positive]
        calibration = Calibration.fit(
            histogram(positives.scores, positive_weights), histogram(negatives.scores, negative_weights)
        )
        share = calibration.share(candidates)
        odds *= share / (1 - share) * negative_weights.sum() / positive_weights.sum()
    return calibration


def matching_factors(kinds: ndarray, weights: ndarray, wanted_kinds: ndarray) -> ndarray:
    """By kind, what to multiply the weights by so that the kinds are about as common as among `wanted_kinds`."""
    rows = np.bincount(kinds, minlength=_KINDS)
    present = np.bincount(kinds, weights, minlength=_KINDS) / weights.sum()
    wanted = np.bincount(wanted_kinds, minlength=_KINDS) + _TRUSTED_CANDIDATES * present
    return wanted / wanted.sum() / np.maximum(present, 1e-300) * rows / (rows + _TRUSTED_ROWS)


def _density(counts: ndarray, blur: float) -> ndarray:
    from scipy.ndimage import gaussian_filter1d

    return gaussian_filter1d(counts / counts.sum(), blur)
