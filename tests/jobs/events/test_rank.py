import json
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from citehop import jobs
from citehop.data.events import generate_events, random_candidates
from citehop.featurestore import Store
from citehop.featurestore.answers import verify_answer
from citehop.featurestore.readers import queries as query_reader
from citehop.schemas.errors import ConfigError, InputError

SMALL = {"trees": 20, "learning_rate": 0.2, "training_lists": 1200, "keep": 0}


@pytest.fixture(scope="module")
def stream():
    return pd.DataFrame(dict(zip(("src", "dst", "time"), generate_events(4000, 300, 480), strict=True)))


@pytest.fixture(scope="module")
def task(stream):
    """Events, queries that lie after them, and each query's true column."""
    events, later = stream[:3500], stream[3500:]
    lists, column = random_candidates(later.dst.to_numpy(), 300, 800, 20, np.random.default_rng(0))
    return events, later[["src", "time"]].assign(**{f"c{at + 1}": lists[:, at] for at in range(20)}), column


@pytest.fixture(scope="module")
def answered(task, tmp_path_factory):
    folder = tmp_path_factory.mktemp("rank")
    ranked = jobs.rank(task[0], queries=task[1], out=folder / "answer.csv", store=folder / "store", **SMALL)
    return folder, ranked


def mrr(probabilities, column):
    true = probabilities[np.arange(len(column)), column][:, None]
    return np.mean(2 / ((probabilities > true).sum(1) + (probabilities >= true).sum(1) + 1))


def test_evaluation_beats_the_rules_and_opens_its_features_to_sql(stream, tmp_path, cli):
    stream.to_csv(tmp_path / "events.txt", sep=" ", header=False, index=False)
    options = ("--store", tmp_path / "store", "--trees", 20, "--training-lists", 1500, "--keep", 30, "--json")
    figures = json.loads(cli("rank", tmp_path / "events.txt", *options).stdout)
    test = figures["test"]
    assert test["queries"] == test["repeated_pairs"]["queries"] + test["new_pairs"]["queries"] == 600
    assert test["mrr"] > 0.98 * test["recency"] > test["edgebank"] > test["popularity"]
    assert test["new_pairs"]["mrr"] > test["new_pairs"]["recency"]
    assert figures["training"]["inserted_positives"] == 0 < figures["training"]["lists_dropped"]
    counts = Store(tmp_path / "store").sql(
        "SELECT pair_count, (SELECT coalesce(sum(count), 0) FROM reads r "
        "WHERE r.author = h.author AND r.paper = h.paper AND r.time < h.time) AS counted FROM ranked.history h"
    )
    assert counts.pair_count.any()
    assert_array_equal(counts.pair_count, counts.counted.astype(float))


def test_changing_the_test_period_changes_neither_weights_nor_validation(stream, tmp_path):
    changed = stream.copy()
    changed.loc[3400:, "dst"] = changed.dst[3400:].to_numpy()[::-1]
    stores = [Store(tmp_path / name) for name in "ab"]
    first, second = (
        jobs.rank(events, store=s, **SMALL).summary for events, s in zip((stream, changed), stores, strict=True)
    )
    assert len({s.files.read_bytes(s.manifest.models["rank"].boosters[0]) for s in stores}) == 1
    assert first["validation"] == second["validation"]
    assert second["test"]["mrr"] < first["test"]["mrr"] / 2


def test_answers_queries_as_well_as_validation_says(task, answered):
    folder, ranked = answered
    written, summary = np.loadtxt(folder / "answer.csv", delimiter=","), ranked.summary
    assert verify_answer(folder / "answer.csv") == []
    assert_allclose(written, ranked.table.to_pandas(), atol=3e-7)
    assert mrr(written, task[2]) == pytest.approx(summary["validation"]["mrr"], abs=0.06)
    assert summary["validation"]["mrr"] > summary["validation"]["recency"] > 0.4
    assert (summary["training"]["candidates"], summary["training"]["inserted_positives"]) == ("random", 1)
    assert summary["training"]["trained_gap"] == pytest.approx(summary["training"]["gap"], rel=0.01)
    assert summary["label_free_views"] == ["offers"]


def test_threads_shards_and_orders_change_no_score(task, answered, tmp_path, monkeypatch):
    monkeypatch.setattr(query_reader, "_SHARD_CELLS", 2000)
    events, queries, _ = task
    turned = queries[["src", "time", *queries.columns[:1:-1]]][::-1]
    ranked = jobs.rank(events.sample(frac=1, random_state=0), queries=turned, store=tmp_path, threads=1, **SMALL)
    assert len(ranked.scores.parts) > 1
    assert_allclose(ranked.table.to_pandas().to_numpy()[::-1, ::-1], answered[1].table.to_pandas())

    lost, *others = (tmp_path / part for part in ranked.scores.parts)
    written = [path.stat().st_mtime_ns for path in others]
    lost.unlink()
    assert jobs.rank(queries=turned, store=tmp_path, **SMALL).scores.parts == ranked.scores.parts
    assert lost.exists()
    assert [path.stat().st_mtime_ns for path in others] == written


def test_retrieved_lists_get_no_true_item_and_dates_and_text_ids_work(task, tmp_path, cli):
    events, queries, _ = task
    favourites = events.groupby("src").dst.agg(lambda own: np.resize(own.unique(), 6).tolist())
    queries = queries[queries.src.isin(favourites.index)].copy()
    queries.iloc[:, 2:8] = np.array(favourites[queries.src].tolist())
    for name, table in (("events", events), ("queries", queries)):
        dated = ("n" + table.astype(str)).assign(time=pd.to_datetime(table.time, unit="m"))
        dated.to_csv(tmp_path / f"{name}.csv", index=False)
    options = ("--out", tmp_path / "a.csv", "--zip", tmp_path / "a.zip", "--store", tmp_path / "s", "--trees", 10)
    result = cli(
        "rank", tmp_path / "events.csv", "--queries", tmp_path / "queries.csv", *options, "--keep", 5, "--json"
    )
    figures = json.loads(result.stdout)
    assert (figures["training"]["candidates"], figures["training"]["inserted_positives"]) == ("retrieved", 0)
    assert "offers" not in figures["views"]
    assert verify_answer(tmp_path / "a.zip") == []


def test_fusion_is_the_weighted_sum_of_standardised_scores(task, answered, tmp_path):
    pytest.importorskip("torch")
    shutil.copytree(answered[0] / "store", tmp_path / "store")

    def scores(ranked):
        return ranked.scores.read(ranked.scores.parts[0])

    settings = {"queries": task[1], "store": tmp_path / "store", "seeds": 2, "hidden": 16, **SMALL}
    network, fusion = jobs.rank(ranker="network", threads=1, **settings), jobs.rank(ranker="fusion", **settings)
    assert mrr(scores(network), task[2]) > 0.4
    assert_allclose(scores(fusion), 0.75 * scores(answered[1]) + 0.25 * scores(network), atol=1e-5)


def test_a_fitted_weight_is_no_worse_on_validation_than_either_part(stream, tmp_path):
    pytest.importorskip("torch")
    settings = {**SMALL, "training_lists": 2400, "seeds": 1, "hidden": 16, "shortlist": 10}
    validation = jobs.rank(stream, store=tmp_path, ranker="fusion", tree_weight="fitted", **settings).summary[
        "validation"
    ]
    assert validation["mrr"] >= max(validation["tree"], validation["network"]) - 1e-4


def test_without_torch_the_tree_runs_alone_and_says_so(task, answered, monkeypatch, caplog):
    monkeypatch.setattr("citehop.jobs.verbs.rank.has_extra", lambda _: False)
    ranked = jobs.rank(queries=task[1], store=answered[0] / "store", ranker="fusion", **SMALL)
    assert ranked.summary["ranker"] == "tree"
    assert "the tree model runs alone" in caplog.text


def test_one_kind_of_node_learns_to_reply_and_takes_any_graph_view(tmp_path):
    asker, asked = np.random.default_rng(0).integers(0, 60, (2, 700))
    events = pd.DataFrame({"src": np.c_[asker, asked].ravel(), "dst": np.c_[asked, asker].ravel()})
    (tmp_path / "own.toml").write_text('[sets]\nown = ["temporal", "counts"]')
    timed = events.assign(time=events.index / 8)
    summary = jobs.rank(timed, store=tmp_path / "s", config=tmp_path / "own.toml", features="own", **SMALL).summary
    assert {"social", "counts"} <= set(summary["views"])
    assert 0.6 > summary["test"]["mrr"] > 0.45 > 3 * summary["test"]["recency"]


def test_mistakes_are_refused_and_lose_nothing(task, store, tmp_path):
    events, queries, _ = task
    before = store.manifest
    with pytest.raises(InputError, match="would mix"):
        jobs.rank(events, store=store)
    with pytest.raises(InputError, match="have no times"):
        jobs.rank(store=store)
    assert store.manifest == before
    with pytest.raises(InputError, match="no column of times"):
        jobs.rank(events[["src", "dst"]], store=tmp_path / "new")
    with pytest.raises(InputError, match="cannot be split"):
        jobs.rank(events.assign(time=1), store=tmp_path / "new")
    with pytest.raises(InputError, match="No candidate is an id"):
        jobs.rank(events, queries=queries + 10_000, store=tmp_path / "new")
    queries.to_csv(tmp_path / "q.csv", index=False)
    with pytest.raises(ConfigError, match="which this command reads"):
        jobs.rank(events, queries=tmp_path / "q.csv", out=tmp_path / "q.csv", store=tmp_path / "new")


def test_queries_among_the_events_see_nothing_from_their_time_on(stream, task, tmp_path):
    queries = task[1][:200].assign(src=lambda table: table.src.where(table.index % 7 > 0, 9999))
    changed = stream.copy()
    later = (changed.time >= queries.time.iloc[100]).to_numpy()
    changed.loc[later, "dst"] = changed.dst[later].to_numpy()[::-1]
    first, second = (
        jobs.rank(events, queries=queries, store=tmp_path / name, **SMALL).table.to_pandas()
        for events, name in ((stream, "a"), (changed, "b"))
    )
    assert first[:101].equals(second[:101])
    assert not first[101:].equals(second[101:])


def test_a_stored_version_answers_on_newer_events_without_training(answered, task, stream, tmp_path):
    (folder, first), (_, queries, column) = answered, task
    store = Store(shutil.copytree(folder / "store", tmp_path / "store"))
    jobs.rank(queries=queries, store=store, **{**SMALL, "trees": 1})
    assert jobs.rank(queries=queries, model="rank@1", store=store, keep=0).table == first.table

    models, asked = store.manifest.models, {"queries": queries[300:], "model": "rank@1", "keep": 0, "to": "pandas"}
    before = jobs.rank(store=store, **asked).table.to_numpy()
    after = jobs.rank(stream[:3800], store=store, **asked).table.to_numpy()
    assert mrr(after, column[300:]) > mrr(before, column[300:])
    assert store.manifest.models == models

    with pytest.raises(InputError, match="may know the answers"):
        jobs.rank(queries=queries.assign(time=stream["time"][2000]), model="rank", store=store)
    with pytest.raises(ConfigError, match="no setting of training"):
        jobs.rank(queries=queries, model="rank", trees=5, store=store)


@pytest.mark.parametrize("one_kind", [False, True])
def test_the_written_scores_give_the_test_figure(stream, tmp_path, one_kind):
    # Coarse times make ties, repeats and several true destinations at once. The shortlist misses many.
    events = stream.assign(time=stream.time.rank() // 8, dst=stream.dst - 250 * one_kind)
    path = tmp_path / "scores.parquet"
    ranked = jobs.rank(events, scores=path, one_kind=one_kind, shortlist=8, store=tmp_path / "store", **SMALL)
    sheet = pd.read_parquet(path)
    tested = events[events.time > events.time.quantile(0.85)]
    assert sorted(zip(sheet.source, sheet.destination, sheet.time, strict=True)) == sorted(map(tuple, tested.values))

    true_then = tested.groupby(["src", "time"]).dst.agg(set)
    ranks = []
    for row in sheet.itertuples():
        assert set(row.rivals) == set(events.dst) - true_then[row.source, row.time]
        ranks.append(1 + ((row.rival_scores > row.score).sum() + (row.rival_scores >= row.score).sum()) / 2)
    assert np.mean(1 / np.array(ranks)) == pytest.approx(ranked.summary["test"]["mrr"], abs=1e-9)
