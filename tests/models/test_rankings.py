import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.stats import bootstrap

from citehop.models.rankings import TrueItems, ranks_within


def test_two_lists_done_on_paper():
    wanted, ranks = TrueItems.of(np.array([0, 0, 1]), np.array([7, 8])), np.array([3, 1, np.inf])
    assert_allclose(wanted.by_list(ranks, "mrr"), [1, 0])
    assert_allclose(wanted.by_list(ranks, "recall@2"), [0.5, 0])
    assert_allclose(wanted.by_list(ranks, "ndcg@3"), [1.5 / (1 + 1 / np.log2(3)), 0])


def test_tied_rows_share_their_ranks():
    scores, lists = np.array([1, 5, 2, -np.inf, 2, 9]), np.array([1, 0, 1, 0, 1, 1])
    assert_array_equal(ranks_within(scores, lists), [4, 1, 2.5, 2, 2.5, 1])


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
