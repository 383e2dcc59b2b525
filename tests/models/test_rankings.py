from itertools import permutations

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import bootstrap

from citehop.models.rankings import TrueItems, ties_within


def test_two_lists_done_on_paper():
    wanted, ranks = TrueItems.of(np.array([0, 0, 1]), np.array([7, 8])), np.array([3, 1, np.inf])
    assert_allclose(wanted.by_list(ranks, "mrr"), [1, 0])
    assert_allclose(wanted.by_list(ranks, "recall@2"), [0.5, 0])
    assert_allclose(wanted.by_list(ranks, "ndcg@3"), [1.5 / (1 + 1 / np.log2(3)), 0])


def test_tied_rows_share_their_places():
    scores, lists = np.array([1, 5, 2, -np.inf, 2, 9]), np.array([1, 0, 1, 0, 1, 1])
    assert_array_equal(ties_within(scores, lists), [[4, 4], [1, 1], [2, 3], [2, 2], [2, 3], [1, 1]])


@pytest.mark.parametrize("metric", ["mrr", "precision@2", "recall@2", "ndcg@3", "ndcg@10"])
def test_a_tie_counts_as_the_mean_of_all_its_orders(metric):
    rng = np.random.default_rng(0)
    scores, labels = rng.integers(3, size=(20, 5)), rng.random((20, 5)) < 0.4
    labels[:, 0], scores[0], scores[1] = True, 0, labels[1] | [1, 0, 0, 0, 0]
    wanted = TrueItems.of(labels.nonzero()[0], np.arange(20))
    orders = [np.argsort(np.argsort(-scores + np.array(order) / 10)) + 1 for order in permutations(range(5))]
    expected = np.mean([wanted.by_list(ranks[labels], metric) for ranks in orders], axis=0)
    ties = ties_within(scores.ravel(), np.arange(20).repeat(5))[labels.ravel()]
    assert_allclose(wanted.by_list(ties, metric), expected)


def test_intervals_are_scipys_and_resample_whole_owners():
    rng = np.random.default_rng(0)
    first = rng.integers(1, 9, 400).astype(float)
    second = first + rng.integers(0, 2, 400)
    # Each owner has four equal lists, which tell no more than one.
    wanted = TrueItems.of(np.arange(1600), np.arange(400).repeat(4))
    _, row = wanted.side_by_side([[first.repeat(4)], [second.repeat(4)]], ["mrr"])
    for name, values in (("mrr", 1 / second), ("gain", 1 / second - 1 / first)):
        low, high = bootstrap([values], np.mean, method="percentile", rng=rng).confidence_interval
        assert row[name] == pytest.approx(values.mean())
        assert [row[f"{name}_low"], row[f"{name}_high"]] == pytest.approx([low, high], abs=0.1 * (high - low))
