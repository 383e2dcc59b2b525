"""From scores to yes or no. A known pair is always positive."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.models.calibration import LOWEST_SCORES, Calibration, ScoredSample, calibrate_for

MAX_MISFIT = 0.05
_MOST_OF_STRANGERS = 0.95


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


class Strangers(NamedTuple):
    """The candidates with an end of which their snapshot knows nothing. No row like them was calibrated on."""

    counts: ndarray  # the `histogram` of their scores
    odds: float | None = None  # if it is known: for each positive with no stranger, how many have one

    def share_beside(self, share: float, others: float) -> float:
        """Their share of positives, where that is the `share` among so many `others`."""
        if self.odds is None:
            return share
        return min(share * others * self.odds / float(self.counts.sum()), _MOST_OF_STRANGERS)


def best_cut(
    calibration: Calibration, candidates: ndarray, known: int = 0, strangers: Strangers | None = None
) -> Decision:
    """For the `histogram` of the other candidates' scores. The F1 is that of all rows, the `known` ones too."""
    share = calibration.share(candidates)
    probability = calibration.probabilities(share)
    if strangers is not None:
        # Their middling scores would be taken for a mix of both labels, so they play no part in that estimate.
        own_share = strangers.share_beside(share, candidates.sum())
        positives = candidates * probability + strangers.counts * calibration.probabilities(own_share)
        share = float(np.average([share, own_share], weights=[candidates.sum(), strangers.counts.sum()]))
        candidates = candidates + strangers.counts
        probability = positives / np.maximum(candidates, 1e-300)
    misfit = calibration.misfit(candidates, share)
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
    positives: ScoredSample,
    negatives: list[ScoredSample],
    candidate_kinds: ndarray,
    candidates: ndarray,
    known: int,
    strangers: Strangers | None = None,
) -> Decision:
    """The best cut, with whichever sample of `negatives` explains the candidates' scores best."""
    calibrations = (calibrate_for(positives, sample, candidate_kinds, candidates) for sample in negatives)
    cuts = (best_cut(calibration, candidates, known, strangers) for calibration in calibrations)
    return min(cuts, key=lambda cut: cut.misfit)
