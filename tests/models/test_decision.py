import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit

from citehop.models.calibration import Calibration, histogram
from citehop.models.decision import Strangers, best_cut, by_rate
from citehop.models.metrics import classification_metrics, decision_metrics


def draw(rows, share, seed, slope=3.0):
    """Two unit normals 3 apart, so the score is a true probability at even shares only if `slope` is 3."""
    rng = np.random.default_rng(seed)
    labels = rng.random(rows) < share
    return labels, expit(slope * (rng.normal(size=rows) + 3 * labels - 1.5))


def calibrated(slope=3.0, share=0.5):
    labels, scores = draw(100_000, share, 0, slope)
    return Calibration.fit(histogram(scores[labels]), histogram(scores[~labels]))


@pytest.mark.parametrize("share", [0.05, 0.2, 0.5, 0.7])
@pytest.mark.parametrize(("slope", "training_share"), [(3.0, 0.5), (0.3, 0.5), (3.0, 0.2)])
def test_the_cut_is_near_the_best_whatever_the_share(share, slope, training_share):
    labels, scores = draw(200_000, share, 1, slope)
    cut = best_cut(calibrated(slope, training_share), histogram(scores))
    reached = decision_metrics(labels, scores >= cut.threshold)["f1"]
    assert cut.share == pytest.approx(share, abs=0.005)
    assert reached > classification_metrics(labels, scores)["f1"] - 0.002
    assert cut.expected_f1 == pytest.approx(reached, abs=0.02)
    assert not cut.drift


def test_known_pairs_count_towards_the_f1():
    labels, scores = draw(200_000, 0.02, 1)
    alone, among_known = (best_cut(calibrated(), histogram(scores), known) for known in (0, 100_000))
    called = np.r_[scores >= among_known.threshold, np.ones(100_000, bool)]
    assert among_known.threshold > alone.threshold
    assert among_known.expected_f1 == pytest.approx(
        decision_metrics(np.r_[labels, np.ones(100_000)], called)["f1"], abs=0.002
    )


def test_harder_negatives_are_noticed_and_a_small_sample_is_not():
    labels, scores = draw(5000, 0.3, 1)
    harder = np.where(labels, scores, expit(3 * np.random.default_rng(2).normal(-0.7, 1, 5000)))
    assert best_cut(calibrated(), histogram(harder)).drift
    assert not best_cut(calibrated(), histogram(scores[:30])).drift


@pytest.mark.parametrize(
    ("scores", "expected"),
    [([0.01], [0]), ([0.99], [1]), ([0.01, 0.02, 0.005], [0, 0, 0]), ([0.0, 0.03, 0.97, 1.0], [0, 0, 1, 1])],
)
def test_a_handful_of_candidates_get_the_obvious_answers(scores, expected):
    cut = best_cut(calibrated(), histogram(np.array(scores)))
    assert [score >= cut.threshold for score in scores] == expected


def test_a_model_that_knows_nothing_keeps_even_shares():
    cut = best_cut(Calibration.fit(*[histogram(np.full(50, 0.5))] * 2), histogram(np.full(1000, 0.5)))
    assert (cut.share, cut.expected_f1) == pytest.approx((0.5, 2 / 3))
    assert cut.threshold <= 0.5


@given(st.lists(st.tuples(st.integers(0, 4), st.booleans()), min_size=1), st.floats(0, 1))
def test_a_rate_takes_known_pairs_then_high_scores_then_early_rows(rows, rate):
    scores, known = np.array([row[0] / 4 for row in rows]), np.array([row[1] for row in rows])
    ranked = sorted(range(len(rows)), key=lambda row: (not known[row], -scores[row], row))
    expected = sorted(ranked[: max(round(rate * len(rows)), known.sum())])
    assert np.flatnonzero(by_rate(scores, known, rate)).tolist() == expected


def test_strangers_do_not_bend_the_share_and_are_called_positive_if_most_of_them_should_be():
    labels, scores = draw(20_000, 0.2, 1)
    middling = histogram(np.full(5000, 0.5))
    neutral, likely = (best_cut(calibrated(), histogram(scores), 0, Strangers(middling, odds)) for odds in (None, 1.0))
    assert neutral.share == pytest.approx(0.2, abs=0.01)
    assert likely.share == pytest.approx(2 * labels.sum() / 25_000, abs=0.01)
    assert likely.threshold <= 0.5 < neutral.threshold
