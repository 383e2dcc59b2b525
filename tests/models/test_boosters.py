import lightgbm
import numpy as np
import pytest
from numpy.testing import assert_allclose

from citehop.models.boosters import Boosters


def table(rows=3000, missing=True, seed=0):
    rng = np.random.default_rng(seed)
    features = rng.standard_normal((rows, 6))
    features[:, 1] *= rng.random(rows) < 0.4
    features[:, 2] = rng.integers(0, 5, rows)
    features[:, 3] *= 1e-7
    labels = features[:, 0] + np.sin(9 * features[:, 1]) + features[:, 2] % 2 + 1e7 * features[:, 3] > 0.5
    if missing:
        features[(rng.random(rows) < 0.3) & labels, 0] = np.nan
        features[rng.random(rows) < 0.2, 1] = np.nan
    return features, labels.astype(int)


def train(features, labels, trees=21, group=None, categorical="auto", **params):
    params = {
        "objective": "binary",
        "num_leaves": 15,
        "min_data_in_leaf": 2,
        "verbosity": -1,
        "num_threads": 1,
        **params,
    }
    data = lightgbm.Dataset(features, labels, group=group, categorical_feature=categorical, params=params)
    return lightgbm.train(params, data, trees)


def awkward_rows(booster, features):
    """Ordinary rows, with values on and next to every threshold, zeros of every kind, NaN and infinities."""
    rng = np.random.default_rng(1)
    rows = features[rng.integers(len(features), size=5001)].astype(np.float32)
    splits = booster.trees_to_dataframe().dropna(subset="split_feature")
    for name, own in splits.groupby("split_feature"):
        cuts = np.clip(own["threshold"].to_numpy(float), -1e38, 1e38).astype(np.float32)
        edges = np.r_[cuts, np.nextafter(cuts, np.float32(np.inf)), np.nextafter(cuts, np.float32(-np.inf))]
        chosen = rng.random(len(rows)) < 0.5
        rows[chosen, int(name.rpartition("_")[2])] = rng.choice(edges, chosen.sum())
    odd = rng.random(rows.shape) < 0.1
    rows[odd] = rng.choice(
        np.array([0, -0.0, 1e-35, -1e-35, 1e-40, 2e-35, np.nan, np.inf, -np.inf], np.float32), odd.sum()
    )
    return rows


@pytest.mark.parametrize(
    ("missing", "params"),
    [
        (False, {}),
        (True, {}),
        (True, {"zero_as_missing": True}),
        (True, {"use_missing": False}),
        (True, {"sigmoid": 0.6}),
        (True, {"num_leaves": 256, "max_bin": 2000, "min_data_in_bin": 1, "objective": "regression"}),
        (True, {"objective": "lambdarank", "group": [30] * 100}),
        (True, {"min_data_in_leaf": 2000, "feature_pre_filter": False}),  # a tree of one leaf
    ],
)
def test_the_kernel_equals_lightgbm(missing, params):
    features, labels = table(missing=missing)
    booster = train(features, labels, **params)
    rows, fast = awkward_rows(booster, features), Boosters([booster.model_to_string()])
    assert fast.uses_kernel
    assert_allclose(fast.predict(rows.T), booster.predict(rows), rtol=0, atol=1e-12)
    assert_allclose(fast.contributions(rows[:60].T), booster.predict(rows[:60], pred_contrib=True), rtol=0, atol=1e-9)
    assert_allclose(fast.gains(), booster.feature_importance("gain"), rtol=1e-5)


@pytest.mark.parametrize(
    "params",
    [
        {"categorical": [2]},
        {"linear_tree": True},
        {"boosting": "rf", "bagging_freq": 1, "bagging_fraction": 0.7},
        {"objective": "poisson"},
        {"objective": "regression", "num_leaves": 400, "trees": 3},
    ],
)
def test_lightgbm_serves_what_the_kernel_does_not_cover(params):
    features, labels = table()
    noisy = labels ^ (np.random.default_rng(0).random(len(labels)) < 0.2)
    booster = train(features, noisy, **params)
    rows, served = features.astype(np.float32), Boosters([booster.model_to_string()])
    assert not served.uses_kernel
    assert_allclose(served.predict(rows.T), booster.predict(rows))


@pytest.mark.parametrize("rows", [0, 1, 20_000])
def test_several_boosters_give_their_mean(rows):
    boosters = [train(*table(seed=seed), trees=5 + seed) for seed in range(3)]
    features = table(20_000, seed=9)[0].astype(np.float32)
    expected = np.mean([booster.predict(features) for booster in boosters], axis=0)
    fast = Boosters([booster.model_to_string() for booster in boosters])
    assert_allclose(fast.predict(features[:rows].T), expected[:rows], rtol=0, atol=1e-12)
