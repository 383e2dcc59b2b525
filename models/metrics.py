"""How good some scores are, and how sure we can be of a difference."""

from collections.abc import Sequence

import numpy as np
from numpy import ndarray

from citehop.schemas.training import DEFAULT_SEED

RESAMPLES = 2000
_CELLS_AT_ONCE = 4_000_000
_SCORES_AT_ONCE = 1 << 18
_SAMPLE_ROWS = 20_000
_MOST_GROUPS_DRAWN_SINGLY = 20_000
_COST_OF_A_COUNTED_DRAW = 15  # in single draws, as measured


def classification_metrics(labels: ndarray, scores: ndarray) -> dict[str, float]:
    """AUC, and F1, precision and recall at the lowest threshold where F1 is highest (`score >= threshold`).

    Sorting each label's scores, and not their positions, is several times as fast as scikit-learn.
    """
    return metrics_of_sorted(np.sort(scores[labels == 1]), np.sort(scores[labels != 1]))


def metrics_of_sorted(positives: ndarray, negatives: ndarray) -> dict[str, float]:
    """Likewise, from each label's scores in ascending order."""
    wins, best = 0.0, {"f1": -1.0}
    for start in range(0, len(positives), _SCORES_AT_ONCE):
        # The best cut lies at a positive's score.
        thresholds, tied = np.unique(positives[start : start + _SCORES_AT_ONCE], return_counts=True)
        below, through = negatives.searchsorted(thresholds), negatives.searchsorted(thresholds, "right")
        wins += float(tied @ ((below + through) / 2))
        hits = len(positives) - positives.searchsorted(thresholds)
        called = hits + len(negatives) - below
        f1 = 2 * hits / (called + len(positives))
        if f1[at := f1.argmax()] > best["f1"]:
            precision, recall = hits[at] / called[at], hits[at] / len(positives)
            best = {"f1": f1[at], "precision": precision, "recall": recall, "threshold": thresholds[at]}
    figures = {"f1": best["f1"], "auc": np.float64(wins) / (len(positives) * len(negatives)), **best}
    return {name: float(value) for name, value in figures.items()}


def roc_corners(labels: ndarray, scores: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """The thresholds at which the ROC curve bends, highest first, with the negatives and the positives called there."""
    lowered, cut_of_row = np.unique(-scores, return_inverse=True)
    steps = np.array([np.bincount(cut_of_row[kind], minlength=len(lowered)) for kind in (labels != 1, labels == 1)])
    is_corner = np.r_[np.diff(steps).any(axis=0), True]
    is_corner[0] = True
    false, true = steps.cumsum(axis=1)[:, is_corner]
    return np.r_[np.inf, -lowered[is_corner]], np.r_[0, false], np.r_[0, true]


def tied_places(values: ndarray) -> ndarray:
    """The first and the last place of each value's tie, from 1 for the lowest, shaped (values, 2).

    scipy's `rankdata` gives the same, but its import takes half a second.
    """
    _, tie_of_value, sizes = np.unique(values, return_inverse=True, return_counts=True)
    last = sizes.cumsum()
    return np.column_stack([last - sizes + 1, last])[tie_of_value]


def decision_metrics(labels: ndarray, predicted: ndarray) -> dict[str, float]:
    """F1, precision, recall and accuracy of yes-or-no answers. A ratio of nothing is 0."""
    true, called = labels.astype(bool), predicted.astype(bool)
    hits, n_true, n_called = (int(some.sum()) for some in (true & called, true, called))
    return metrics_of_counts(hits, n_true, n_called, len(true))


def metrics_of_counts(hits: int, n_true: int, n_called: int, rows: int) -> dict[str, float]:
    errors = n_true + n_called - 2 * hits
    return {
        "f1": 2 * hits / max(n_true + n_called, 1),
        "precision": hits / max(n_called, 1),
        "recall": hits / max(n_true, 1),
        "accuracy": (rows - errors) / max(rows, 1),
    }


def bootstrap_f1(
    labels: ndarray,
    decisions: list[ndarray],
    *,
    groups: ndarray | None = None,
    resamples: int = RESAMPLES,
    seed: int = DEFAULT_SEED,
) -> ndarray:
    """The F1 of each of `decisions` on the same resamples, shaped (resamples, decisions).

    With `groups`, such as the rows' authors, whole groups are drawn, since their errors go together.
    """
    true = labels.astype(bool)
    above = [2 * (true & called.astype(bool)).astype(np.int8) for called in decisions]
    below = [true.astype(np.int8) + called.astype(bool) for called in decisions]
    return bootstrap_ratios(above, below, groups=groups, resamples=resamples, seed=seed)


def bootstrap_ratios(
    numerators: Sequence[ndarray],
    denominators: Sequence[ndarray],
    *,
    groups: ndarray | None = None,
    resamples: int = RESAMPLES,
    seed: int = DEFAULT_SEED,
) -> ndarray:
    """Ratios of two sums over rows, such as F1 or a mean, on the same resamples, shaped (resamples, ratios)."""
    terms = [*numerators, *denominators]
    if groups is not None:
        group_of_row = np.unique(groups, return_inverse=True)[1]
        terms = [np.bincount(group_of_row, term) for term in terms]
    units, rng = np.column_stack(terms), np.random.default_rng(seed)
    is_few = groups is not None and len(units) <= _MOST_GROUPS_DRAWN_SINGLY
    sums = (_sums_of_single_draws if is_few else _sums_of_counted_draws)(units, resamples, rng)
    above, below = np.split(sums, 2, axis=1)
    return above / np.maximum(below, 1)


def _sums_of_single_draws(units: ndarray, resamples: int, rng: np.random.Generator) -> ndarray:
    """The draws ignore the terms, so a figure has one interval in every table, whatever stands beside it."""
    count, terms = len(units), units.astype(float)
    return np.array([np.bincount(rng.integers(count, size=count), minlength=count) @ terms for _ in range(resamples)])


def _sums_of_counted_draws(units: ndarray, resamples: int, rng: np.random.Generator) -> ndarray:
    """Rows or groups with equal terms are interchangeable, so they are drawn as counts, which is faster for many."""
    as_bytes = units.view(f"V{units.shape[1] * units.itemsize}").ravel()
    _, first, counts = np.unique(as_bytes, return_index=True, return_counts=True)
    if len(first) * _COST_OF_A_COUNTED_DRAW > len(units):
        return _sums_of_single_draws(units, resamples, rng)
    return sums_of_counts(units[first].astype(float), counts, resamples, rng)


def sums_of_counts(distinct_units: ndarray, counts: ndarray, resamples: int, rng: np.random.Generator) -> ndarray:
    """The sums of the terms of each resample, where each of the distinct rows of terms has that many copies."""
    total, at_once = int(counts.sum()), max(_CELLS_AT_ONCE // len(counts), 1)
    sums = []
    for done in range(0, resamples, at_once):
        times_drawn = rng.multinomial(total, counts / total, min(at_once, resamples - done))
        sums.append(times_drawn @ distinct_units)
    return np.concatenate(sums)


def interval(resampled: ndarray) -> tuple[float, float]:
    """The central 95%."""
    low, high = np.quantile(resampled, [0.025, 0.975])
    return float(low), float(high)


def side_by_side(
    labels: ndarray, entries: Sequence[Sequence[ndarray]], groups: ndarray, seed: int = DEFAULT_SEED
) -> tuple[list[dict[str, float]], list[ndarray]]:
    """Per entry, F1 at the best threshold, AUC and the gain over the first, with 95% intervals; and the decisions.

    An entry is the scores of one or more repeats. Their metrics are averaged, and `f1_sd` is their spread.
    """
    repeats = [scores for entry in entries for scores in entry]
    found = [classification_metrics(labels, scores) for scores in repeats]
    decisions = [scores >= metrics["threshold"] for scores, metrics in zip(repeats, found, strict=True)]
    ends = np.cumsum([len(entry) for entry in entries])[:-1]
    resampled = [own.mean(1) for own in np.split(bootstrap_f1(labels, decisions, groups=groups, seed=seed), ends, 1)]
    by_entry = [found[end - len(entry) : end] for entry, end in zip(entries, [*ends, len(found)], strict=True)]
    return with_intervals(by_entry, resampled, ("f1", "auc")), decisions


def with_intervals(
    found: Sequence[Sequence[dict[str, float]]], resampled: Sequence[ndarray], metrics: Sequence[str]
) -> list[dict[str, float]]:
    """A row per entry, from the metrics `found` in each of its repeats and the first metric's `resampled` values."""
    leading, *others = metrics
    has_repeats = any(len(repeats) > 1 for repeats in found)
    rows: list[dict[str, float]] = []
    for repeats, own in zip(found, resampled, strict=True):
        values = {name: np.array([repeat[name] for repeat in repeats]) for name in metrics}
        row = {leading: float(values[leading].mean())}
        row[f"{leading}_low"], row[f"{leading}_high"] = interval(own)
        if has_repeats:
            row[f"{leading}_sd"] = float(values[leading].std(ddof=1)) if len(repeats) > 1 else 0.0
        row |= {name: float(values[name].mean()) for name in others}
        rows.append(row)
        row["gain"] = row[leading] - rows[0][leading]
        row["gain_low"], row["gain_high"] = interval(own - resampled[0])
    return rows


def strongest_column(labels: ndarray, values: ndarray, judged: ndarray) -> tuple[int, ndarray]:
    """Which column of `values` ranks a sample of the `judged` rows best, upward or downward, and all its scores."""
    rows = np.random.default_rng(DEFAULT_SEED).permutation(np.flatnonzero(judged))[:_SAMPLE_ROWS]
    # The covariance of rank and label is proportional to AUC − ½.
    centred = labels[rows] - labels[rows].mean()
    strength = np.array([centred @ tied_places(column).mean(axis=1) for column in _finite(values[rows]).T])
    best = int(np.abs(strength).argmax())
    return best, _finite(values[:, best]) * (1 if strength[best] >= 0 else -1)


def _finite(values: ndarray) -> ndarray:
    """A missing value ranks lowest."""
    return np.nan_to_num(values, nan=float(np.finfo(np.float32).min)).astype(float)
