import numpy as np
import pytest

from citehop import jobs
from citehop.jobs.events.settings import RankConfig
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.training.settings import model_config
from citehop.models.stacker import train_stacker
from citehop.models.tree_settings import tree_config
from citehop.schemas.errors import ConfigError
from citehop.schemas.training import TrainConfig

QUICK = {"folds": 2, "min_leaf_rows": 5}


def scores(**settings):
    rng = np.random.default_rng(0)
    features = rng.random((400, 3), np.float32)
    labels = (features[:, 0] + rng.normal(0, 0.3, 400) > 0.5).astype(np.int8)
    config = tree_config(TrainConfig, "train", settings, defaults={**QUICK, "trees": 4})
    return train_stacker(features, labels, np.arange(400), list("abc"), config).scores.tolist()


@pytest.mark.parametrize(
    ("alias", "same"),
    [
        ({"reg_lambda": 500}, {"l2": 500}),
        ({"n_estimators": 9}, {"trees": 9}),
        ({"eta": 0.5}, {"learning_rate": 0.5}),
        ({"min_child_samples": 60}, {"min_leaf_rows": 60}),
        ({"max_leaf_nodes": np.int64(2)}, {"leaves": 2}),
        ({"max_bins": 4}, {"lightgbm": {"max_bin": 4}}),
        ({"subsample": 0.5}, {"lightgbm": {"bagging_fraction": 0.5, "bagging_freq": 1}}),
    ],
)
def test_an_alias_takes_effect(alias, same):
    assert scores(lightgbm=alias) == scores(**same) != scores()


@pytest.mark.parametrize(
    "parameters",
    [
        {"boosting": "dart"},
        {"boosting": "rf", "subsample": 0.5},
        {"data_sample_strategy": "goss"},
        {"objective": "cross_entropy"},
        {"force_row_wise": True, "verbose": -1},
        {"monotone_constraints": [1, 0, 0]},
        {"linear_tree": True},
        {"min_gain_to_split": 1e9},
    ],
)
def test_other_kinds_of_trees_still_give_probabilities(parameters):
    found = np.array(scores(lightgbm=parameters))
    assert ((found > 0) & (found < 1)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"feature_fracton": 0.5}, "Did you mean feature_fraction"),
        ({"feature_fraction": 2}, "feature_fraction"),
        ({"feature_fraction": "half"}, "half"),
        ({"feature_fraction": float("nan")}, "finite"),
        ({"max_depth": {"a": 1}}, "finite"),
        ({"max_depth": "3 objective=regression"}, "one word"),
        ({"extra_trees": "yes"}, "extra_trees"),
        ({"boosting": "gbtree"}, "gbtree"),
        ({"num_leaves": 1}, "leaves"),
        ({"objective": "regression"}, "probabilities"),
        ({"early_stopping_rounds": 5}, "`trees`"),
        ({"n_jobs": 4}, "`threads`"),
        ({"num_class": 3}, "one score"),
        ({"verbose": 1}, "messages"),
        ({"lambda": 1, "reg_lambda": 2}, "twice"),
        ("max_depth=3", "dictionary"),
    ],
)
def test_a_mistake_is_refused_before_any_work(parameters, message, tmp_path):
    with pytest.raises(ConfigError, match=message):
        jobs.run(tmp_path / "never read.csv", lightgbm=parameters, store=tmp_path / "store")
    assert not any(tmp_path.iterdir())


def test_a_parameter_that_does_not_fit_the_columns_is_named():
    with pytest.raises(ConfigError, match="monotone_constraints"):
        scores(lightgbm={"monotone_constraints": [1]})


def test_settings_join_those_of_the_feature_set(store, tmp_path):
    recipe = '[sets]\nmine = ["counts"]\n[training.mine]\nl2 = 1\nlightgbm = { colsample_bytree = 0.3, max_bin = 7 }\n'
    (tmp_path / "mine.toml").write_text(recipe)
    jobs.define(tmp_path / "mine.toml", store=store)
    for kind in (TrainConfig, RankConfig):
        given = {"lightgbm": {"reg_alpha": 2, "max_bins": None, "reg_lambda": 3}}
        config = model_config(Catalog(store), kind, "mine", given, "train")
        assert (config.l2, config.lightgbm) == (3, {"feature_fraction": 0.3, "lambda_l1": 2})
    built_in = model_config(Catalog(store), TrainConfig, "best", {"lightgbm": {"sub_feature": 0.9}}, "train")
    dense = {"is_enable_sparse": False, "enable_bundle": False}
    assert built_in.lightgbm == {"extra_trees": True, "feature_fraction": 0.9, "max_bin": 63, **dense}


def test_a_recommender_keeps_earlier_settings_beside_new_ones(store):
    jobs.recommender(store=store, features="counts", lists=20, candidates=20, lightgbm={"max_depth": 3})
    model = jobs.recommender(store=store, lightgbm={"reg_alpha": 1}).model
    assert model.config["lightgbm"] == {"max_depth": 3, "lambda_l1": 1}


def test_train_and_ablate_keep_the_sets_own_parameters(store, tmp_path, cli):
    recipe = '[sets]\nmine = ["counts"]\n[training.mine]\ntrees = 2\nfolds = 2\nlightgbm = { max_bin = 7 }\n'
    (tmp_path / "mine.toml").write_text(recipe)
    jobs.define(tmp_path / "mine.toml", store=store)
    for verb in ("ablate", "train"):
        cli(verb, "mine", "--lightgbm", "reg_alpha=2", "--store", store.path)
    recorded = store.sql("SELECT config->>'$.lightgbm.max_bin', config->>'$.lightgbm.lambda_l1' FROM runs")
    assert recorded.to_numpy().tolist() == [["7", "2"], ["7", "2"]]
    booster = store.files.read_bytes(store.manifest.models["mine"].boosters[0]).decode()
    assert "[max_bin: 7]" in booster and "[lambda_l1: 2]" in booster
