"""Training on and scoring users' own labelled pairs, which may be most of the graph."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.featurestore import Store
from citehop.featurestore.groups import load_groups

PAIR = ["author", "paper"]
QUICK = {"trees": 60, "learning_rate": 0.15, "min_leaf_rows": 20, "folds": 3}


def with_non_edges(positives, reads, seed=0):
    rng = np.random.default_rng(seed)
    drawn = pd.DataFrame({side: rng.choice(reads[side].unique(), 2 * len(positives)) for side in PAIR})
    negatives = drawn.drop_duplicates().merge(reads.assign(read=1), how="left").query("read != 1")[: len(positives)]
    return pd.concat([positives.assign(label=1), negatives[PAIR].assign(label=0)], ignore_index=True)


def groups_of(store, pairs):
    """The pair set's snapshots, and each row's group, author index and paper index."""
    groups = load_groups(store.files, store.manifest, store.ids, pairs)
    rows = store.sql(f"FROM {pairs}.pairs ORDER BY row", to="arrow")
    author, paper = (store.ids[side].encode(rows[side]) for side in PAIR)
    return groups.snapshots, groups.of_rows(rows, store.ids), author, paper


@pytest.fixture(scope="module")
def reads(scholarly):
    return pd.DataFrame(scholarly.reads, columns=PAIR).sample(frac=1, random_state=0)


@pytest.fixture
def bibliography(tmp_path):
    graph, store = generate(200, 2000, seed=2), Store(tmp_path / "bibliography")
    wrote, cites = pd.DataFrame(graph.wrote, columns=PAIR), pd.DataFrame(graph.cites, columns=["citing", "cited"])
    jobs.ingest(wrote=wrote, cites=cites, store=store)
    return store


def test_training_on_the_file_that_the_reads_came_from_is_as_good_as_a_drawn_holdout(reads, tmp_path):
    rows = with_non_edges(reads, reads).sample(frac=1, random_state=0)
    store = Store(tmp_path / "store")
    jobs.ingest(reads=rows[3000:], test=rows[:3000], store=store)
    jobs.add_pairs("train", rows[3000:], store=store)
    jobs.train("counts", name="drawn", holdouts=5, store=store, **QUICK)
    jobs.train("counts", name="own", pairs="train", store=store, **QUICK)
    drawn, own = (jobs.score(model, store=store).summary["auc"] for model in ("drawn", "own"))
    assert own > drawn - 0.01 > 0.8
    assert jobs.score("drawn", pairs="train", keep_features=False, store=store).summary["auc"] > drawn - 0.02


def test_each_group_sees_the_graph_without_its_own_rows_and_no_label_matters(reads, tmp_path):
    store, rows = Store(tmp_path / "store"), with_non_edges(reads[:4000], reads)
    jobs.ingest(reads=reads, store=store)
    jobs.add_pairs("many", rows, store=store)
    jobs.add_pairs("flipped", rows.assign(label=1 - rows.label), store=store)
    found, flipped = (jobs.export("counts", pairs=name, store=store).to_pandas() for name in ("many", "flipped"))
    pd.testing.assert_frame_equal(found.drop(columns="label"), flipped.drop(columns="label"))
    snapshots, group, *_ = groups_of(store, "many")
    assert len(snapshots) > 2
    for number in range(len(snapshots)):
        own = rows[group == number]
        left = reads.merge(own, how="left").query("label.isna()")
        expected = left.paper.value_counts().reindex(own.paper, fill_value=0)
        assert found.paper_readers[group == number].tolist() == expected.tolist()
    assert not list(store.path.glob("features/*/groups"))


def test_a_bibliographys_groups_are_alike_and_hide_little(bibliography):
    store = bibliography
    reads = store.sql("SELECT author, paper FROM reads")
    rows = with_non_edges(reads.sample(frac=0.2, random_state=0), reads)
    jobs.add_pairs("fifth", rows, store=store)
    snapshots, group, author, paper = groups_of(store, "fifth")
    for number, snapshot in enumerate(snapshots):
        graph, own = store.graph(snapshot), group == number
        assert not graph.has_read(author[own], paper[own]).any()
        assert 0.85 < graph.reads.nnz / len(reads) < 0.95
        assert rows.label[own].mean() == pytest.approx(0.5, abs=0.005)


def test_negatives_drawn_among_papers_with_readers_do_not_make_unread_papers_positive(bibliography):
    store = bibliography
    reads = store.sql("SELECT author, paper FROM reads")
    jobs.add_pairs("train", with_non_edges(reads, reads), store=store)
    jobs.train("counts", pairs="train", store=store, **QUICK)
    unread = store.sql("SELECT DISTINCT paper FROM wrote ANTI JOIN reads USING (paper)")
    jobs.add_pairs("unread", unread.assign(author=np.resize(reads.author.unique(), len(unread)))[PAIR], store=store)
    assert jobs.score("counts", pairs="unread", store=store).table["score"].to_numpy().mean() < 0.4


def test_a_large_outer_holdout_is_hidden_whole_and_leaves_most_of_a_bibliography(bibliography):
    store = bibliography
    reads = store.sql("SELECT author, paper FROM reads")
    rows = with_non_edges(reads.sample(frac=0.1, random_state=0), reads)
    jobs.add_pairs("tenth", rows, store=store)
    (holdout,) = jobs.train("counts", hide="tenth", store=store, **QUICK)["pairs"]
    graph = store.graph(store.manifest.pairs[holdout].snapshot)
    assert not graph.has_read(*groups_of(store, "tenth")[2:]).any()
    assert graph.reads.nnz > 0.7 * len(reads)


def test_holdouts_draw_from_a_bibliography_and_its_clicks(bibliography):
    store, rng = bibliography, np.random.default_rng(0)
    clicks = pd.DataFrame({"author": rng.integers(500, 550, 1000), "paper": rng.integers(2000, size=1000)})
    jobs.ingest(reads=clicks, store=store)
    jobs.train("counts", store=store, **QUICK)
    held = store.sql("SELECT author >= 500 AS clicks, count(*) AS n FROM oof WHERE label = 1 GROUP BY 1 ORDER BY 1").n
    assert held[0] > 200
    assert 75 < held[1] <= 100


@pytest.mark.parametrize("labelled", [0.15, 1.0])
def test_coin_flips_on_reads_cannot_be_learned(reads, tmp_path, labelled):
    rows = reads.sample(frac=labelled, random_state=1)
    rows = rows.assign(label=np.random.default_rng(0).integers(2, size=len(rows)))
    store = Store(tmp_path / "store")
    jobs.ingest(reads=reads, store=store)
    jobs.add_pairs("coin", rows, store=store)
    assert jobs.train("counts", pairs="coin", store=store, **QUICK)["auc"] == pytest.approx(0.5, abs=0.06)
    assert jobs.score("counts", pairs="coin", store=store).summary["auc"] == pytest.approx(0.5, abs=0.06)


@pytest.mark.parametrize("has_content", [False, True])
def test_random_edges_cannot_be_learned(tmp_path, has_content):
    rng = np.random.default_rng(0)
    noise = pd.DataFrame({"author": rng.integers(4000, size=12_000), "paper": rng.integers(12_000, size=12_000)})
    noise, store = noise.drop_duplicates(), Store(tmp_path / "store")
    content = rng.normal(size=(12_000, 4)) if has_content else None
    rows = with_non_edges(noise, noise).sample(frac=1, random_state=0)
    options = {"features": "counts", "holdouts": 3, "store": store, **QUICK}
    summary = jobs.run(reads=noise, content=content, test=rows[:4000], **options).summary
    assert summary["train"]["auc"] == pytest.approx(0.5, abs=0.035)
    assert summary["score"]["auc"] == pytest.approx(0.5, abs=0.035)
    held = store.features("counts", summary["train"]["pairs"][0])
    assert roc_auc_score(held.label, held.paper_readers == 0) == pytest.approx(0.5, abs=0.005)
    jobs.add_pairs("train", rows, store=store)
    own = jobs.train("counts", pairs="train", store=store, **QUICK)
    assert own["strangers"] > 500
    assert own["auc"] == pytest.approx(0.5, abs=0.035)


def test_a_random_bibliographys_own_labels_cannot_be_learned(tmp_path):
    rng, store = np.random.default_rng(0), Store(tmp_path / "store")
    wrote = pd.DataFrame({"author": rng.integers(300, size=2000), "paper": np.arange(2000) // 2})
    cites = pd.DataFrame({"citing": np.arange(5000) // 5, "cited": rng.integers(1000, size=5000)})
    jobs.ingest(wrote=wrote, cites=cites, store=store)
    reads = store.sql("SELECT author, paper FROM reads")
    rows = with_non_edges(reads, reads).sample(frac=1, random_state=0)
    jobs.add_pairs("test", rows[:5000], store=store)
    jobs.add_pairs("train", rows[5000:], store=store)
    found = jobs.train("counts", pairs="train", store=store, **QUICK | {"trees": 150, "leaves": 63})
    assert found["auc"] == pytest.approx(0.5, abs=0.04)
    assert jobs.score("counts", store=store).summary["auc"] == pytest.approx(0.5, abs=0.04)


def test_an_unlabelled_test_may_take_a_labelled_ones_place(store, reads):
    rows = with_non_edges(reads[:300], reads)
    jobs.run(test=rows, features="counts", store=store, **QUICK)
    jobs.add_pairs("test", rows[PAIR], store=store)
    assert jobs.score("counts", store=store).summary["rows"] == 600


def dated(rows):
    days = pd.to_timedelta(np.random.default_rng(0).integers(1000, size=len(rows)), "D")
    return rows.assign(time=(pd.Timestamp("2020-01-01") + days).strftime("%Y-%m-%d")).sort_values("time")


def test_training_on_the_dated_file_that_the_reads_came_from_is_as_good_as_a_drawn_holdout(reads, tmp_path):
    rows, store = dated(with_non_edges(reads, reads)), Store(tmp_path / "store")
    train, test = rows.query("time < '2022-06'"), rows.query("time >= '2022-06'")
    jobs.ingest(reads=train, test=test, store=store)
    jobs.add_pairs("train", train, store=store)
    jobs.train("counts", name="drawn", holdouts=3, split="random", store=store, **QUICK)
    jobs.train("counts", name="own", pairs="train", store=store, **QUICK)
    drawn, own = (jobs.score(model, store=store).summary["auc"] for model in ("drawn", "own"))
    assert own > drawn - 0.01 > 0.8


def test_a_long_timed_set_sees_all_but_the_latest_of_its_past_and_none_of_its_future(reads, tmp_path):
    events, store = dated(reads.assign(author=reads.author % 3).drop_duplicates()), Store(tmp_path / "store")
    asked = events[::7].sample(frac=1, random_state=0)
    jobs.ingest(reads=events, test=asked, store=store)
    jobs.materialize("counts", pairs="test", store=store)
    seen = store.features("counts", "test")["author_reads"].to_numpy()
    earlier = np.array([((events.author == row.author) & (events.time < row.time)).sum() for row in asked.itertuples()])
    assert (seen <= earlier).all()
    assert (earlier - seen).max() < 0.11 * len(events) / 2

    jobs.train("counts", store=store, **QUICK)
    jobs.add_pairs("later", pd.concat([asked, asked.assign(time="2023-01-01")]), store=store)
    known = jobs.score("counts", pairs="later", store=store).table["known"].to_numpy()
    assert not known[: len(asked)].any()
    assert known[len(asked) :].mean() > 0.85
