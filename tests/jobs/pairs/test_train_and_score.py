import json
import shutil

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.runtime import runs
from citehop.schemas.errors import ConfigError, FeatureMismatchError, InputError

QUICK = {"trees": 30, "learning_rate": 0.2, "min_leaf_rows": 20}


@pytest.fixture(scope="module")
def prepared(ingested, tmp_path_factory):
    path = shutil.copytree(ingested, tmp_path_factory.mktemp("trained") / "store")
    jobs.train("counts", store=path, **QUICK)
    return path


@pytest.fixture
def trained(prepared, tmp_path):
    return Store(shutil.copytree(prepared, tmp_path / "store"))


@pytest.fixture(scope="module")
def truth(scholarly):
    """The rows of `test`, with their labels and whether the training file has them."""
    reads, pairs, labels = scholarly.split(3000)
    known = set(map(tuple, reads))
    rows = pd.DataFrame(pairs, columns=["author", "paper"]).assign(label=labels.astype(int))
    return rows.assign(known=[tuple(pair) in known for pair in pairs])


def score_of(store, rows, **options):
    jobs.add_pairs("mine", rows, store=store)
    return jobs.score("counts", pairs="mine", store=store, **options)


def by_lightgbm(store, pairs):
    """Each fold's prediction, shaped (folds, rows)."""
    model = store.manifest.models["counts"]
    features = store.features("counts", pairs)[model.columns["counts"]].to_numpy()
    return np.array([lightgbm.Booster(model_file=store.path / file).predict(features) for file in model.boosters])


def files_of(store):
    return {
        path: path.stat().st_mtime_ns for path in store.path.rglob("*") if path.is_file() and path.suffix != ".lock"
    }


def test_metrics_are_those_of_the_out_of_fold_scores(trained):
    found, oof = jobs.train("counts", store=trained, **QUICK), trained.sql('FROM oof ORDER BY "row"')
    called = oof.score >= found["threshold"]
    assert found["auc"] == pytest.approx(roc_auc_score(oof.label, oof.score))
    assert found["auc"] > 0.8
    assert [found[name] for name in ("f1", "precision", "recall")] == pytest.approx(
        [metric(oof.label, called) for metric in (f1_score, precision_score, recall_score)]
    )
    np.testing.assert_allclose(oof.score, by_lightgbm(trained, "holdout")[oof.fold, oof.row])


def test_scores_are_the_mean_of_the_folds_in_the_inputs_order(trained, truth, tmp_path):
    out, scores = tmp_path / "out.csv", tmp_path / "scores.parquet"
    table = jobs.score("counts", store=trained, out=out, scores=scores).table.to_pandas()
    assert list(table) == ["row", "author", "paper", "score", "known", "predicted"]
    assert table[["author", "paper", "known"]].values.tolist() == truth[["author", "paper", "known"]].values.tolist()
    np.testing.assert_allclose(table.score, by_lightgbm(trained, "test").mean(axis=0))
    pd.testing.assert_frame_equal(pd.read_parquet(scores), table)
    assert pd.read_csv(out).to_dict("list") == {"Index": list(range(3000)), "Predicted": table.predicted.tolist()}


def test_streaming_gives_the_same_files(trained, tmp_path, monkeypatch):
    expected = jobs.score("counts", store=trained, keep_features=False).table.to_pandas()
    assert "test" not in trained.manifest.features
    monkeypatch.setattr("citehop.jobs.pairs.scoring.BATCH_ROWS", 700)
    monkeypatch.setattr("citehop.jobs.verbs.score.BATCH_ROWS", 700)
    shutil.rmtree(trained.path / "scores")
    jobs.score("counts", store=trained, out=tmp_path / "o.csv", scores=tmp_path / "s.parquet", return_rows=False)
    pd.testing.assert_frame_equal(pd.read_parquet(tmp_path / "s.parquet"), expected)
    assert pd.read_csv(tmp_path / "o.csv").values.tolist() == expected[["row", "predicted"]].values.tolist()


def test_threshold_and_rate_decide_and_known_pairs_are_positive(trained, truth):
    def decided(**rule):
        return jobs.score("counts", store=trained, **rule).table.to_pandas()

    assert (decided(threshold=1).predicted == truth.known).all()
    assert (decided(positive_rate=0).predicted == truth.known).all()
    table = decided(threshold=0.6)
    assert (table.predicted == (truth.known | (table.score >= 0.6))).all()
    table = decided(positive_rate=0.4)
    unknown = table[~table.known].groupby("predicted").score
    assert table.predicted.sum() == 1200
    assert unknown.min()[1] >= unknown.max()[0]


@pytest.mark.parametrize("share", [0.1, 0.6])
def test_the_default_decision_follows_the_share_of_positives(trained, truth, share):
    rng = np.random.default_rng(0)
    unknown = truth[~truth.known]
    weights = np.where(unknown.label, share / unknown.label.sum(), (1 - share) / (1 - unknown.label).sum())
    rows = unknown.sample(3000, replace=True, weights=weights, random_state=rng)
    scored = score_of(trained, rows[["author", "paper"]])
    table = scored.table.to_pandas()
    best = max(f1_score(rows.label, table.score >= cut) for cut in np.linspace(0.1, 0.95, 18))
    assert scored.summary["estimated_share"] == pytest.approx(share, abs=0.05)
    assert f1_score(rows.label, table.predicted) > best - 0.02
    assert not scored.summary["drift"]


def test_strangers_get_a_cold_start_score_and_a_notice(trained, cli):
    rows = pd.DataFrame({"author": ["nobody", "3", "nobody"] * 200, "paper": ["5", "nothing", "nothing"] * 200})
    table = score_of(trained, rows).table.to_pandas()
    assert table[["author", "paper"]].values.tolist() == rows.values.tolist()
    assert table.score[2::3].between(0, 0.5).all()
    assert not table.known.any()
    assert "look unlike" in cli("score", "counts", "--pairs", "mine", "--store", trained.path).stderr


def test_a_strangers_score_follows_the_other_ends_popularity(trained):
    papers = trained.sql("SELECT paper, count(author) AS readers FROM papers LEFT JOIN reads USING (paper) GROUP BY 1")
    scores = score_of(trained, papers.assign(author=-1)[["author", "paper"]]).table["score"].to_numpy()
    assert scores.mean() < 0.5
    assert scores[papers.readers >= 15].mean() > scores[papers.readers <= 2].mean() + 0.25


def test_order_and_repeats_change_no_score(trained, truth):
    whole = jobs.score("counts", store=trained).table["score"].to_numpy()
    chosen = np.random.default_rng(0).integers(0, 200, 500)
    assert (score_of(trained, truth.loc[chosen, ["author", "paper"]]).table["score"].to_numpy() == whole[chosen]).all()


def test_other_features_are_refused_by_name(trained):
    with pytest.raises(FeatureMismatchError, match=r"missing: counts\.aap.*not trained on: highorder\."):
        jobs.score("counts", features="highorder", store=trained)
    jobs.train("highorder", store=trained, trees=3)
    jobs.define(overrides={"highorder.top_k": 7}, store=trained)
    with pytest.raises(FeatureMismatchError, match=r"other parameters.* in highorder\."):
        jobs.score("highorder", store=trained)


@pytest.mark.parametrize(
    "options",
    [
        {"threshold": 0.5, "positive_rate": 0.5},
        {"threshold": float("nan")},
        {"positive_rate": 50},
        {"out": "x.csv", "scores": "x.csv"},
        {"out": "x.xlsx"},
    ],
)
def test_bad_options_are_refused_before_any_work(tmp_path, options):
    with pytest.raises(ConfigError):
        jobs.run(tmp_path / "absent", store=tmp_path / "store", **options)


def test_a_label_that_the_model_trained_on_is_scored_by_the_fold_that_did_not_see_it(trained, truth):
    oof = trained.sql("FROM oof LIMIT 100")
    others = truth.merge(trained.sql("SELECT author, paper, fold FROM oof"), how="left").query("fold.isna()")[:100]
    rows = pd.concat([oof, others])[["author", "paper", "label"]]
    scored = score_of(trained, rows)
    folds = by_lightgbm(trained, "mine")
    np.testing.assert_allclose(scored.table["score"], np.r_[folds[oof.fold, np.arange(100)], folds.mean(axis=0)[100:]])
    assert scored.summary["trained_on"] == 100
    assert scored.summary["known"] == 0
    assert scored.summary["f1"] == pytest.approx(f1_score(rows.label, scored.table["predicted"]))


def test_random_labels_cannot_be_scored_well_by_remembering_them(store, truth):
    rows = truth.loc[~truth.known, ["author", "paper"]]
    rows = rows.assign(label=np.random.default_rng(0).integers(2, size=len(rows)))
    jobs.add_pairs("noise", rows, store=store)
    jobs.train("counts", pairs="noise", store=store, trees=30, learning_rate=0.5, min_leaf_rows=2, leaves=63, l2=0)
    assert roc_auc_score(rows.label, by_lightgbm(store, "noise").mean(axis=0)) > 0.9
    assert jobs.score("counts", pairs="noise", store=store).summary["auc"] == pytest.approx(0.5, abs=0.05)


def test_run_keeps_its_holdout_clear_of_a_labelled_test_set(store, truth):
    jobs.add_pairs("test", truth[["author", "paper", "label"]], store=store)
    summary = jobs.run(features="counts", store=store, **QUICK).summary
    assert (
        store.sql("SELECT count(*) FROM oof JOIN test.labels USING (author, paper, label) WHERE label = 1").iat[0, 0]
        == 0
    )
    assert summary["score"]["auc"] > 0.8


def test_training_on_the_users_own_sets_with_weights_and_author_folds(store, truth):
    rows = truth[["author", "paper", "label"]]
    jobs.add_pairs("first", rows[:1500].assign(weight=1 + 9 * rows.label[:1500]), store=store)
    jobs.add_pairs("even", rows[:1500], store=store)
    jobs.add_pairs("second", rows[1500:], store=store)
    for name in ("first", "even"):
        found = jobs.train("counts", pairs=[name, "second"], name=name, group_by_author=True, store=store, **QUICK)
        assert found["rows"] == 3000
    oof = store.sql("FROM oof")
    assert (oof.groupby(["model", "author"]).fold.nunique() == 1).all()
    assert oof[oof.model == "first"].score.mean() > oof[oof.model == "even"].score.mean() + 0.05
    with pytest.raises(ConfigError, match="no labels"):
        jobs.train("counts", pairs="test", store=store)


def test_the_row_protocol_reports_how_many_pairs_remain_in_the_graph(scholarly, tmp_path):
    reads = pd.DataFrame(np.r_[scholarly.reads, scholarly.reads[::2]], columns=["author", "paper"])
    store = Store(tmp_path / "store")
    jobs.ingest(reads=reads, store=store)
    found = jobs.train("counts", protocol="rows", store=store, **QUICK)
    held_out = store.sql("SELECT author, paper FROM oof WHERE label = 1").value_counts()
    remain = reads.value_counts()[held_out.index] > held_out
    assert found["remain_in_graph"] == pytest.approx(held_out[remain].sum() / held_out.sum())
    assert found["remain_in_graph"] > 0.5
    assert "remain_in_graph" not in jobs.train("counts", store=store, **QUICK)


def test_repeats_draw_and_train_again_with_the_next_seeds(trained):
    found = jobs.train("counts", repeats=2, store=trained, **QUICK)
    second = jobs.train("counts", seed=203, name="alone", store=trained, **QUICK)
    assert found["repeats"]["models"] == ["counts", "counts_seed203"]
    assert found["repeats"]["f1_mean"] == pytest.approx((found["f1"] + second["f1"]) / 2)
    assert found["repeats"]["f1_sd"] == pytest.approx(abs(found["f1"] - second["f1"]) / 2**0.5)


def test_a_rerun_does_nothing_and_runs_are_on_record(course_folder, tmp_path, cli):
    store = Store(tmp_path / "store")
    command = ("run", course_folder, "--features", "counts", "--trees", 30, "--store", store.path, "--json")
    first, before = json.loads(cli(*command).stdout), files_of(store)
    assert json.loads(cli(*command).stdout) == first
    assert files_of(store) == before
    recorded = store.sql(
        "SELECT verb, config->>'trees', (metrics->>'f1')::DOUBLE, versions->>'lightgbm', dataset->>'reads' "
        "FROM runs ORDER BY finished"
    ).values.tolist()
    assert recorded[0] == [
        "train",
        "30",
        first["train"]["f1"],
        lightgbm.__version__,
        store.manifest.dataset.inputs["reads"],
    ]
    assert [row[0] for row in recorded] == ["train", "score"]


def test_many_runs_stay_in_few_files(store, monkeypatch):
    monkeypatch.setattr(runs, "_MAX_PARTS", 3)
    for number in [*range(8), 0]:
        runs.record_run(store, "trial", "x", config={"n": number}, inputs={}, metrics={}, timings={"all": number})
    assert len(store.manifest.tables["runs"]) <= 3
    assert sorted(store.sql("FROM runs").seconds) == list(range(8))


def test_run_without_pairs_measures_a_model_and_recommends(scholarly, tmp_path):
    data = {
        "wrote": pd.DataFrame(scholarly.wrote, columns=["author", "paper"]),
        "cites": pd.DataFrame(scholarly.cites, columns=["citing", "cited"]),
    }
    options = {"features": "counts", "store": tmp_path / "store", **QUICK}
    assert jobs.run(**data, **options).summary["train"]["auc"] > 0.7
    with pytest.raises(InputError, match="test=FILE"):
        jobs.run(threshold=0.5, **options)
    jobs.run(out=tmp_path / "top.csv", **options)
    assert pd.read_csv(tmp_path / "top.csv").groupby("author")["rank"].max().max() == 10


def test_run_on_a_second_fold_forgets_the_first(scholarly, tmp_path):
    reads = pd.DataFrame(scholarly.reads, columns=["author", "paper"])
    for fold in (0, 1):
        held_out = reads.index % 5 == fold
        reads[~held_out].to_csv(tmp_path / f"train{fold}.csv", index=False)
        options = {"test": reads[held_out], "features": "counts", "store": tmp_path / "store", "trees": 5}
        assert jobs.run(reads=tmp_path / f"train{fold}.csv", **options).summary["score"]["known"] == 0
    assert jobs.run(**options).summary["ingest"]["reads"]["distinct"] == (~held_out).sum()


def test_run_on_other_data_does_not_score_the_earlier_datas_pairs(store, scholarly, tmp_path):
    other, before = tmp_path / "other.csv", store.manifest
    pd.DataFrame(scholarly.reads + 5000, columns=["author", "paper"]).to_csv(other, index=False)
    with pytest.raises(InputError, match="came with other data"):
        jobs.run(reads=other, features="counts", store=store, trees=3)
    assert store.manifest == before
    jobs.run(reads=other, test=other, features="counts", store=store, trees=3)
    other.write_text(other.read_text() + "5000,9000\n")  # an edit leaves it the same data
    again = jobs.run(reads=other, features="counts", store=store, trees=3)
    assert again.summary["score"]["known"] == len(scholarly.reads)


def test_the_pairs_that_one_citing_paper_makes_share_a_fold(scholarly, tmp_path):
    store = Store(tmp_path / "store")
    wrote = pd.DataFrame(scholarly.wrote, columns=["author", "paper"])
    jobs.ingest(wrote=wrote, cites=pd.DataFrame(scholarly.cites, columns=["citing", "cited"]), store=store)
    jobs.train("counts", store=store, trees=3)
    papers = store.sql(
        "SELECT citing, count(*) AS pairs, count(DISTINCT fold) AS folds FROM ("
        "  SELECT min(citing) AS citing, fold FROM oof JOIN wrote USING (author)"
        "  JOIN cites ON citing = wrote.paper AND cited = oof.paper WHERE label = 1 GROUP BY oof.row, fold"
        ") GROUP BY citing"
    )
    assert papers.pairs.max() > 5
    assert (papers.folds == 1).all()


def test_candidates_picked_for_their_popularity_get_the_notice(trained):
    popular = "SELECT paper FROM reads GROUP BY paper ORDER BY count(*) DESC, paper LIMIT 50"
    summary = score_of(trained, trained.sql(f"SELECT author, paper FROM authors, ({popular})")).summary
    assert summary["drift"]
    assert summary["graph_misfit"] > 0.3
