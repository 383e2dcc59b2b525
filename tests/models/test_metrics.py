import numpy as np
import pytest
from scipy.stats import rankdata
from sklearn import metrics as reference

from citehop.models.metrics import (
    bootstrap_f1,
    classification_metrics,
    decision_metrics,
    roc_corners,
    side_by_side,
    tied_places,
)


@pytest.fixture(scope="module")
def scored():
    rng = np.random.default_rng(0)
    labels = rng.random(3000) < 0.4
    good = 2 * labels + rng.normal(size=3000)
    return labels, good, good + rng.normal(0, 0.7, 3000)


def test_the_best_threshold_is_the_best_of_all(scored):
    labels, scores = scored[0][:60], scored[1][:60].round(1)
    found = classification_metrics(labels, scores)
    assert found["f1"] == pytest.approx(max(reference.f1_score(labels, scores >= cut) for cut in set(scores)))
    assert found["f1"] == pytest.approx(reference.f1_score(labels, scores >= found["threshold"]))


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_the_curves_figures_match_scikit_learn(scored, decimals):
    labels, scores = scored[0], scored[1].round(decimals)
    found = classification_metrics(labels.astype(np.int8), scores)
    precision, recall, thresholds = reference.precision_recall_curve(labels, scores)
    at = np.searchsorted(thresholds, found["threshold"])
    assert (found["precision"], found["recall"]) == pytest.approx((precision[at], recall[at]))
    assert found["f1"] == pytest.approx(np.max(2 * precision * recall / (precision + recall + 1e-300)))
    assert found["auc"] == pytest.approx(reference.roc_auc_score(labels, scores))


def test_decision_metrics_match_scikit_learn(scored):
    labels, predicted = scored[0], scored[1] > 1
    names = ("f1", "precision", "recall", "accuracy")
    expected = {name: getattr(reference, f"{name}_score")(labels, predicted) for name in names}
    assert decision_metrics(labels, predicted) == pytest.approx(expected)


def test_the_interval_matches_resampling_rows_one_by_one(scored):
    labels, good, worse = scored[0], scored[1] > 1, scored[2] > 1
    gains = [
        decision_metrics(labels[rows], good[rows])["f1"] - decision_metrics(labels[rows], worse[rows])["f1"]
        for rows in np.random.default_rng(1).integers(0, 3000, (2000, 3000))
    ]
    (_, found), _ = side_by_side(labels, [[worse * 1.0], [good * 1.0]], np.arange(3000))
    assert [found["gain_low"], found["gain_high"]] == pytest.approx(np.quantile(gains, [0.025, 0.975]), abs=0.002)


def test_a_model_does_not_differ_from_itself(scored):
    (_, found), _ = side_by_side(scored[0], [[scored[1]], [scored[1]]], np.arange(3000))
    assert found["gain_low"] == found["gain_high"] == 0


def test_copies_within_a_group_do_not_narrow_the_interval(scored):
    labels, called = scored[0], scored[1] > 1
    plain = bootstrap_f1(labels, [called]).std()
    copied = bootstrap_f1(labels.repeat(9), [called.repeat(9)], groups=np.arange(3000).repeat(9)).std()
    assert copied == pytest.approx(plain, rel=0.1)


@pytest.mark.parametrize("decimals", [0, 1, 9])
def test_corners_and_ties_equal_the_libraries(decimals):
    rng = np.random.default_rng(0)
    labels = rng.random(500) < 0.4
    scores = (2 * labels + rng.normal(size=500)).round(decimals)
    thresholds, false, true = roc_corners(labels, scores)
    expected = reference.roc_curve(labels, scores)
    np.testing.assert_allclose([false / (~labels).sum(), true / labels.sum(), thresholds], expected)
    np.testing.assert_array_equal(tied_places(scores).T, [rankdata(scores, end) for end in ("min", "max")])
