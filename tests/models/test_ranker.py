import lightgbm
import numpy as np
import pytest

from citehop.engine.threads import use_threads
from citehop.models.boosters import Boosters
from citehop.models.ranker import CandidateLists, RankerConfig, train_ranker
from citehop.schemas.errors import InputError

NAMES = ["signal", "noise", "more_noise"]


def lists(seed, count=200, size=10):
    features = np.random.default_rng(seed).random((count * size, 3), np.float32)
    signal = features[:, 0].reshape(count, size)
    return CandidateLists(features, (signal == signal.max(1, keepdims=True)).ravel(), np.full(count, size))


def test_ranks_unseen_lists_and_scores_as_lightgbm_does():
    ranker, unseen = train_ranker(lists(0), NAMES, RankerConfig(trees=30, feature_share=1)), lists(1)
    scores = Boosters([ranker.booster]).predict(unseen.features.T)
    np.testing.assert_allclose(scores, lightgbm.Booster(model_str=ranker.booster).predict(unseen.features))
    assert (scores.reshape(-1, 10).argmax(1) == unseen.labels.reshape(-1, 10).argmax(1)).mean() > 0.8


def test_threads_change_nothing():
    def trained(threads):
        with use_threads(threads):
            return train_ranker(lists(0), NAMES, RankerConfig(trees=10))

    assert trained(1) == trained(2)


def test_stops_when_validation_gains_nothing():
    unrelated = lists(1)._replace(labels=lists(2).labels)
    assert train_ranker(lists(0), NAMES, RankerConfig(trees=300, patience=3), unrelated).trees < 30


def test_refuses_lists_without_a_true_item():
    with pytest.raises(InputError, match="nothing to learn"):
        train_ranker(lists(0)._replace(labels=np.zeros(2000)), NAMES, RankerConfig())


def test_joining_keeps_the_rows_in_order_whatever_their_layout():
    first, second = lists(0, count=3), lists(1, count=5)
    by_column = second._replace(features=np.asfortranarray(second.features))
    whole = CandidateLists.joined([first, by_column])
    for field in ("features", "labels", "sizes"):
        assert np.array_equal(getattr(whole, field), np.concatenate([getattr(first, field), getattr(second, field)]))
