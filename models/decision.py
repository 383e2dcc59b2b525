"""From scores to yes or no. A known pair is always positive."""

from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from citehop.models.calibration import LOWEST_SCORES, Calibration, ScoredSample, calibrate_for

MAX_MISFIT = 0.05


@dataclass(frozen=True)
class Decision:
    """Where F1 is expected to be highest, and what that rests on."""

    threshold: float
    share: float  # of positives among the candidates, estimated
    expected_f1: float
    misfit: float

    @property
    def drift(self) -> bool:
        """Whether no mix of training pairs scores as the candidates do, which puts the estimates in doubt."""
        return self.misfit > MAX_MISFIT


def best_cut(calibration: Calibration, candidates: ndarray, known: int = 0) -> Decision:
    """For the `histogram` of the candidates' scores. The F1 is that of all rows, the `known` ones too."""
    share = calibration.share(candidates)
    probability, misfit = calibration.probabilities(share), calibration.misfit(candidates, share)
    # For a cut at each bin: the rows that are called positive, and how many of them are expected to be.
    called = known + _sums_from_each(candidates)
    hits = known + _sums_from_each(candidates * probability)
    all_positives = hits[0]
    f1 = 2 * hits / np.maximum(called + all_positives, 1e-300)
    # Calling nothing is wholly right if nothing is positive, so the chance of that is its expected F1.
    silent = 0 if known else np.exp(candidates @ np.log1p(-probability))
    if silent > f1.max():
        return Decision(1.0, share, float(silent), misfit)
    # Of the bins that tie, because they are empty, the middle one leaves most room on both sides.
    best = np.flatnonzero(f1 == f1.max())
    return Decision(float(LOWEST_SCORES[best[len(best) // 2]]), share, float(f1.max()), misfit)


def _sums_from_each(counts: ndarray) -> ndarray:
    return counts[::-1].cumsum()[::-1]


def by_threshold(scores: ndarray, known: ndarray, threshold: float) -> ndarray:
    return known | (scores >= threshold)


def by_rate(scores: ndarray, known: ndarray, rate: float) -> ndarray:
    """That share of all rows, known pairs first and then by score. Among equal scores the earlier row wins."""
    places = round(rate * len(scores)) - int(known.sum())
    if places <= 0:
        return known.copy()
    candidates = scores[~known]
    candidates.partition(len(candidates) - places)
    last = candidates[-places]
    predicted = known | (scores > last)
    tied = np.flatnonzero(~known & (scores == last))
    predicted[tied[: round(rate * len(scores)) - int(predicted.sum())]] = True
    return predicted


def best_fitting_cut(
    positives: ScoredSample, negatives: list[ScoredSample], candidate_kinds: ndarray, candidates: ndarray, known: int
) -> Decision:
    """The best cut, with whichever sample of `negatives` explains the candidates' scores best."""
    calibrations = (calibrate_for(positives, sample, candidate_kinds, candidates) for sample in negatives)
    return min((best_cut(calibration, candidates, known) for calibration in calibrations), key=lambda cut: cut.misfit)
