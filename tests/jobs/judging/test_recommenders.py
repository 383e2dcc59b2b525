import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.judging.kinds import judge_of
from citehop.schemas.errors import ConfigError, InputError, NotFoundError

QUICK = {"lists": 100, "candidates": 40, "min_leaf_rows": 5}


@pytest.fixture(scope="module")
def trained(ingested, tmp_path_factory):
    folder = tmp_path_factory.mktemp("recommenders")
    store = Store(shutil.copytree(ingested, folder / "store"))
    (folder / "own.toml").write_text('[sets]\nsmall = ["retrieval", "counts"]')
    jobs.define(folder / "own.toml", store=store)
    jobs.recommender(store=store, features="small", **QUICK)
    jobs.recommender("stump", store=store, features="counts", trees=1, leaves=2, **QUICK)
    return store


def test_each_recommender_keeps_its_own_settings_and_a_misspelt_name_trains_nothing(trained):
    before = trained.manifest
    assert jobs.recommender("stump", store=trained).model.config["trees"] == 1
    assert jobs.recommend(3, model="stump", store=trained) != jobs.recommend(3, store=trained)
    with pytest.raises(NotFoundError, match="stump"):
        jobs.recommend(3, model="stumb", store=trained)
    assert trained.manifest == before


def test_explain_and_score_give_the_lists_own_scores(trained, cli):
    listed = jobs.recommender(store=trained).recommend(3, 5)
    found = json.loads(cli("explain", 3, listed["paper"][3], "--json", "--store", trained.path).stdout)
    assert (found["model"], found["rank"], found["reason"]) == ("recommender", 4, listed["reason"][3])
    assert found["score"] == listed["score"][3] == pytest.approx(1 / (1 + np.exp(-found["log_odds"])))
    jobs.add_pairs("listed", listed[["author", "paper"]], store=trained)
    scored = jobs.score("recommender", pairs="listed", store=trained).table.to_pandas()
    assert_allclose(scored["score"], listed["score"])
    assert scored["predicted"].tolist() == [1, 0, 0, 0, 0]


def test_compare_agrees_with_topn_and_changes_no_model(trained):
    before = trained.manifest.models
    rows = {row["name"]: row for row in jobs.compare(store=trained).to_pylist()}
    figures = jobs.topn(top=20, store=trained, features="small", **QUICK)
    own = rows["recommender"]
    assert list(rows) == ["recommender", "stump", "retrieval", "most_read"]
    assert own["recall@20"] == pytest.approx(figures["recall@20"])
    assert [own["recall@20_low"], own["recall@20_high"]] == pytest.approx(figures["intervals"]["recall@20"])
    assert rows["most_read"]["ndcg@20"] == pytest.approx(figures["baselines"]["most_read"]["ndcg@20"])
    assert rows["most_read"]["gain_high"] < 0 < figures["gain_intervals"]["most_read"]["recall@20"][0]
    assert trained.manifest.models == before


def test_topn_of_another_length_is_no_rerun(trained):
    asked = {"store": trained, "features": "counts", **QUICK}
    assert jobs.topn(top=20, **asked)["recall@20"] > jobs.topn(top=np.int64(3), **asked)["recall@3"]


def test_a_variant_equals_a_recommender_of_those_columns(trained):
    rows = {row["variant"]: row for row in jobs.ablate("recommender", full=True, store=trained).to_pylist()}
    alone = jobs.topn(top=20, store=trained, features="counts", **QUICK)
    assert rows["only counts"]["ndcg@20"] == pytest.approx(alone["ndcg@20"])
    assert rows["only counts"]["ndcg@20"] != rows["all"]["ndcg@20"]


def test_reads_that_it_may_have_trained_on_are_never_judged(trained):
    reads = trained.sql("SELECT DISTINCT author, paper, 1 AS label FROM reads ORDER BY ALL LIMIT 200")
    unread = jobs.recommender(store=trained).recommend(reads["author"].unique(), 3)[["author", "paper"]]
    jobs.add_pairs("old", pd.concat([reads, unread.assign(label=0)]), store=trained)
    with pytest.raises(InputError, match="cannot have trained on"):
        jobs.compare("recommender", pairs="old", store=trained)


def test_the_report_has_the_rankings_sections(trained, tmp_path):
    page = jobs.report(out=tmp_path / "report.html", store=trained).read_text("utf-8")
    recall = jobs.compare("recommender", store=trained).to_pylist()[0]["recall@20"]
    assert f"<b>{recall:.4f}</b>Recall@20" in page
    assert "without counts" in page and "most_read" in page and "Drift" not in page


def test_models_of_two_kinds_are_neither_compared_nor_replaced(trained, tmp_path):
    store = Store(shutil.copytree(trained.path, tmp_path / "store"))
    jobs.train("counts", store=store, trees=2, folds=2)
    with pytest.raises(ConfigError, match="'counts' is a stacker, 'stump' is a recommender"):
        jobs.compare("counts", "stump", store=store)
    with pytest.raises(ConfigError, match="taken by a recommender"):
        jobs.train("counts", name="stump", store=store)
    with pytest.raises(ConfigError, match="taken by a stacker"):
        jobs.recommender("counts", store=store)


def test_a_recommender_without_trees_is_explained_by_retrieval(tmp_path):
    reads = pd.DataFrame({"author": [1, 2, 2, 3, 3, 3], "paper": [7, 7, 8, 7, 8, 9]})
    jobs.ingest(reads=reads, store=tmp_path)
    first = jobs.recommender(store=tmp_path).recommend(1).iloc[0]
    found = jobs.explain(1, first["paper"], store=tmp_path)
    assert (found["score"], found["rank"], found["views"]) == (first["score"], 1, [])


def test_kept_ranks_give_way_to_an_edited_attribute(trained, tmp_path):
    store = Store(shutil.copytree(trained.path, tmp_path / "store"))
    readers = store.sql("SELECT paper, count(*) AS fame FROM reads GROUP BY paper")
    (tmp_path / "fame.toml").write_text('[views.fame]\nkind = "sql"\ncolumns = { fame = "paper.fame" }')

    def ranks_with(fame):
        jobs.ingest(papers=readers.assign(fame=fame), store=store)
        if "famous" not in store.manifest.models:
            jobs.define(tmp_path / "fame.toml", store=store)
            jobs.recommender("famous", store=store, features="fame", trees=5, **QUICK)
        [ranks] = judge_of(store.pinned(), ["famous"]).one_by_one(["famous"], 0).models.values()
        return ranks.tolist()

    assert ranks_with(readers["fame"]) != ranks_with(readers["paper"] % 2)
