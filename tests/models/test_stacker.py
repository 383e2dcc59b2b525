import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

from citehop.engine.threads import use_threads
from citehop.models.stacker import PILOT_ROWS, assign_folds, train_stacker
from citehop.schemas.errors import InputError
from citehop.schemas.training import StackerConfig


def rows(count):
    rng = np.random.default_rng(0)
    features = rng.standard_normal((count, 3), np.float32)
    chances = expit(8 * features[:, 0] - 2)
    return features, (rng.random(count) < chances).astype(np.int8), chances


def train(features, labels, weights=None, **settings):
    config = StackerConfig(**{"folds": 3, "trees": 30, "learning_rate": 0.3, **settings})
    return train_stacker(features, labels, np.arange(len(labels)), ["a", "b", "c"], config, weights)


def test_folds_are_stratified():
    labels = (np.arange(1000) < 100).astype(np.int8)
    folds = assign_folds(labels, np.arange(1000), 5, seed=0)
    assert np.bincount(folds).tolist() == [200] * 5
    assert np.bincount(folds, labels).tolist() == [20] * 5


def test_a_group_stays_in_one_fold():
    rng = np.random.default_rng(0)
    groups = rng.integers(200, size=3000)
    labels = rng.random(3000) < groups / 200
    folds = assign_folds(labels, groups, 4, seed=0)
    assert len(set(zip(groups, folds, strict=True))) == 200
    assert_allclose(np.bincount(folds, labels) / np.bincount(folds), labels.mean(), atol=0.03)


def test_a_rows_score_owes_nothing_to_its_own_label():
    features, labels, _ = rows(1500)
    noise = np.random.default_rng(1).permutation(labels)
    stacker = train(features, noise, leaves=63, min_leaf_rows=2, l2=0)
    assert abs(np.corrcoef(stacker.scores, noise)[0, 1]) < 0.08
    seen = lightgbm.Booster(model_str=stacker.boosters[0]).predict(features[stacker.folds != 0])
    assert np.corrcoef(seen, noise[stacker.folds != 0])[0, 1] > 0.8


def test_weights_count_as_repeats():
    features = np.zeros((900, 3), np.float32)
    features[:, 0] = np.arange(900) % 2
    labels = (np.arange(900) < 450).astype(np.int8)
    assert_allclose(train(features, labels, np.where(labels, 3.0, 1.0)).scores, 0.75, atol=0.04)


@pytest.mark.parametrize("easy_share", [1, 0.1])
def test_threads_change_nothing(easy_share):
    features, labels, _ = rows(PILOT_ROWS + 1)
    scores = []
    for threads in (1, 4):
        with use_threads(threads):
            sampled = {"extra_trees": True, "feature_fraction": 0.7}
            scores.append(train(features, labels, trees=5, easy_share=easy_share, lightgbm=sampled).scores)
    assert np.array_equal(*scores)


def test_thinning_easy_rows_trains_on_fewer_and_keeps_the_chances():
    features, labels, chances = rows(2 * PILOT_ROWS)
    stacker = train(features, labels, easy_share=0.1)
    root = lightgbm.Booster(model_str=stacker.boosters[0]).dump_model()["tree_info"][0]["tree_structure"]
    assert root["internal_count"] < 0.5 * (stacker.folds != 0).sum()
    for low, high in ((0.002, 0.03), (0.03, 0.3), (0.3, 0.7)):
        band = (low < chances) & (chances < high)
        assert stacker.scores[band].mean() == pytest.approx(chances[band].mean(), rel=0.2)


def test_too_few_rows_are_refused():
    with pytest.raises(InputError, match="too few"):
        train(np.zeros((4, 3), np.float32), np.array([1, 0, 0, 0], np.int8))
