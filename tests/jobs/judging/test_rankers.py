import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citehop import jobs
from citehop.data.events import generate_events, random_candidates
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError, InputError

SMALL = {"trees": 10, "learning_rate": 0.2, "training_lists": 600}


@pytest.fixture(scope="module")
def stream():
    return pd.DataFrame(dict(zip(("src", "dst", "time"), generate_events(3000, 200, 300), strict=True)))


@pytest.fixture(scope="module")
def evaluated(stream, tmp_path_factory):
    store = Store(tmp_path_factory.mktemp("rankers"))
    return store, jobs.rank(stream[:2700], store=store, shortlist=12, keep=1, **SMALL).summary


def candidates(events):
    """Each event's destination and random others: as queries, and as a labelled pair set."""
    lists, column = random_candidates(events.dst.to_numpy(), 200, 500, 8, np.random.default_rng(0))
    queries = events[["src", "time"]].assign(**{f"c{at + 1}": lists[:, at] for at in range(8)})
    pairs = pd.DataFrame({"author": events.src.repeat(8), "paper": lists.ravel(), "time": events.time.repeat(8)})
    return queries, pairs.assign(query=pairs.index, label=(np.arange(8) == column[:, None]).ravel().astype(int))


def test_compare_repeats_the_test_figures_without_training(evaluated, monkeypatch):
    store, summary = evaluated
    monkeypatch.delattr("citehop.jobs.judging.rankers._trained")
    rows = {row["name"]: row for row in jobs.compare(store=store).to_pylist()}
    assert rows["rank"]["mrr_low"] < rows["rank"]["mrr"] == pytest.approx(summary["test"]["mrr"])
    assert rows["recency"]["mrr"] == pytest.approx(summary["test"]["recency"])
    assert rows["popularity"]["gain_high"] < 0


def test_explain_gives_the_score_of_the_pair_in_its_shortlist(evaluated, cli):
    store, _ = evaluated
    kept = store.sql("SELECT author, paper, time FROM ranked.history")
    scored = jobs.score("rank", pairs="ranked", store=store).table.to_pandas()
    best = scored.loc[scored["score"].idxmax()]
    options = ("--time", kept["time"][0], "--json", "--store", store.path)
    found = json.loads(cli("explain", best["author"], best["paper"], *options).stdout)
    assert (found["score"], found["rank"], found["candidates"]) == (pytest.approx(best["score"]), 1, len(kept))
    counted = store.sql(
        "SELECT coalesce(sum(count), 0) AS n FROM reads WHERE author = ? AND paper = ? AND time < ?",
        [int(best["author"]), int(best["paper"]), kept["time"][0]],
    )
    assert {row["column"]: row["value"] for row in found["columns"]}["pair_count"] == counted["n"][0]
    assert jobs.explain(best["author"], best["paper"], store=store)["time"] > store.sql("FROM reads")["time"].max()


def test_only_lists_later_than_its_training_are_judged(evaluated, stream, tmp_path):
    store = Store(shutil.copytree(evaluated[0].path, tmp_path / "store"))
    _, early = candidates(stream[1000:1050])
    _, late = candidates(stream[2700:2800])
    jobs.add_pairs("both", pd.concat([early, late]), store=store)
    scored = jobs.score("rank", pairs="both", store=store)
    scores = scored.table["score"].to_numpy()[len(early) :].reshape(-1, 8)
    true = scores[late["label"].to_numpy().reshape(-1, 8) == 1][:, None]
    assert (scored.summary["trained_on"], scored.summary["lists"]) == (len(early), 100)
    places = map(np.arange, (scores > true).sum(1) + 1, (scores >= true).sum(1) + 1)
    assert scored.summary["mrr"] == pytest.approx(np.mean([np.mean(1 / tied) for tied in places]))
    assert scored.summary["baselines"]["recency"]["mrr"] > scored.summary["baselines"]["popularity"]["mrr"]
    jobs.add_pairs("early", early, store=store)
    with pytest.raises(InputError, match="cannot have trained on"):
        jobs.compare(pairs="early", store=store)
    for columns, message in ((["author", "paper"], "no column `time`"), (["author", "paper", "time"], "stands alone")):
        jobs.add_pairs("bare", late[columns].drop_duplicates("author"), store=store)
        with pytest.raises(ConfigError, match=message):
            jobs.score("rank", pairs="bare", store=store)


def test_a_ranker_of_queries_scores_as_it_answered_and_is_judged_by_a_twin(evaluated, stream, tmp_path):
    store = Store(shutil.copytree(evaluated[0].path, tmp_path / "store"))
    queries, pairs = candidates(stream[2700:])
    ranked = jobs.rank(queries=queries, store=store, name="asked", keep=0, **SMALL)
    jobs.add_pairs("asked", pairs.drop(columns="label"), store=store)
    scores = jobs.score("asked", pairs="asked", store=store).table["score"].to_numpy()
    assert_allclose(scores.reshape(-1, 8), ranked.scores.read(ranked.scores.parts[0]), atol=1e-5)
    twin = jobs.rank(store=store, name="twin", keep=0, **SMALL).summary["test"]
    assert jobs.compare("asked", store=store).to_pylist()[0]["mrr"] == pytest.approx(twin["mrr"])


def test_the_ablation_and_the_report(evaluated, tmp_path):
    store, summary = evaluated
    rows = {row["variant"]: row for row in jobs.ablate("rank", store=store).to_pylist()}
    assert rows["all"]["mrr"] == pytest.approx(summary["test"]["mrr"])
    assert rows["only factors"]["gain_high"] < 0
    page = jobs.report(out=tmp_path / "report.html", store=store).read_text("utf-8")
    assert f"<b>{summary['test']['mrr']:.4f}</b>MRR" in page and "without history" in page


def test_versions_that_stopped_before_the_test_are_judged_themselves(evaluated, stream, tmp_path):
    store = Store(shutil.copytree(evaluated[0].path, tmp_path / "store"))
    newer = jobs.rank(stream, store=store, shortlist=12, keep=0, **SMALL).summary["test"]
    old, new = jobs.compare("rank@1", "rank@2", store=store).to_pylist()[:2]
    assert new["mrr"] == pytest.approx(newer["mrr"])
    assert old["mrr"] != pytest.approx(new["mrr"])  # a twin of the same settings would be equal
