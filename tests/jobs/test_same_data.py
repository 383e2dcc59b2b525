"""The same data, said differently, gives the same result through every verb."""

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from citehop import jobs
from citehop.featurestore import Store

LISTS = {"trees": 5, "min_leaf_rows": 20, "lists": 60, "candidates": 30}
RANKER = {"trees": 5, "min_leaf_rows": 20, "training_lists": 300, "keep": 0, "lists": "random"}
STACKER = {"features": "highorder", "trees": 10, "min_leaf_rows": 10}


@pytest.fixture(scope="module")
def tables():
    """A bibliography of ten years in five fields, its edge lists, clicks, and pairs to score."""
    rng = np.random.default_rng(0)
    numbers = np.arange(20, 320)
    papers = pd.DataFrame({"paper": [f"p{number}" for number in numbers], "year": 2000 + (numbers - 20) // 30})
    papers["title"] = "About " + papers.paper
    papers["authors"] = [[f"a{n * 5 + number % 5}" for n in rng.choice(12, 2, replace=False)] for number in numbers]
    papers["references"] = [
        [f"p{n * 5 + number % 5}" for n in rng.choice(number // 5, 4, replace=False)] for number in numbers
    ]
    wrote = papers.explode("authors").rename(columns={"authors": "author"})[["author", "paper"]]
    cites = papers.explode("references")[["paper", "references"]].set_axis(["citing", "cited"], axis=1)
    reader, year = rng.integers(60, size=1500), rng.integers(2001, 2010, size=1500)
    read = rng.integers((year - 2000) * 6) * 5 + reader % 5
    clicks = pd.DataFrame({"author": [f"a{n}" for n in reader], "paper": [f"p{n}" for n in read], "time": year})
    pairs = pd.DataFrame({"author": clicks.author, "paper": rng.permutation(clicks.paper), "time": 2008})[:200]
    for column in ("authors", "references"):
        papers[column] = papers[column].str.join(";")
    return {"papers": papers, "wrote": wrote, "cites": cites, "clicks": clicks, "pairs": pairs}


def dated(table, day):
    return table.assign(time=table.time.astype(str) + day)


def in_files(table, folder, count):
    paths = [folder / f"{'-'.join(table.columns)}-{number}.csv" for number in range(count)]
    for number, path in enumerate(paths):
        table.sample(frac=1, random_state=0)[number::count].to_csv(path, index=False)
    return paths


def results(store, pairs):
    """What `run`, `train`, `recommend` and `topn` make of a store."""
    store = Store(store)
    jobs.add_pairs("test", pairs, store=store)
    jobs.run(store=store, **STACKER)
    scores = store.sql("SELECT author, paper, score FROM test.scores ORDER BY ALL")
    auc = jobs.train(store=store, name="other", seed=1, **STACKER)["auc"]
    lists = jobs.recommender(store=store, **LISTS).recommend_all(5)[["author", "paper", "score"]]
    return scores, auc, lists, jobs.topn(top=10, store=store, **LISTS)


@pytest.fixture(scope="module")
def expected(tables, tmp_path_factory):
    store = tmp_path_factory.mktemp("plain")
    jobs.ingest(tables["papers"], reads=tables["clicks"], text_model="none", store=store)
    return results(store, tables["pairs"])


@pytest.mark.parametrize("form", ["dates", "edge lists", "five files"])
def test_run_train_recommend_and_topn(tables, expected, tmp_path, form):
    papers, clicks, pairs = tables["papers"], tables["clicks"], tables["pairs"]
    options = {"text_model": "none", "store": tmp_path / "store"}
    if form == "dates":
        jobs.ingest(papers, reads=dated(clicks, "-06-01"), **options)
        pairs = dated(pairs, "-01-01")
    elif form == "edge lists":
        edges = {"wrote": tables["wrote"], "cites": tables["cites"], "reads": clicks}
        jobs.ingest(papers[["paper", "title", "year"]], **edges, **options)
    else:
        jobs.ingest(*in_files(papers, tmp_path, 5), *in_files(clicks, tmp_path, 5), **options)
    scores, auc, lists, figures = results(tmp_path / "store", pairs)
    assert_frame_equal(scores, expected[0])
    assert auc == expected[1] > 0.7
    assert_frame_equal(lists, expected[2])
    assert figures == expected[3]
    assert figures["year"] == 2009


def test_rank(tables, tmp_path):
    clicks = tables["clicks"]
    offered = np.random.default_rng(1).choice(clicks.paper.unique(), (5, 100))
    queries = clicks[["author"]][:100].assign(time=2009, **{f"c{at + 1}": column for at, column in enumerate(offered)})

    def ranked(name, events, queries):
        return jobs.rank(events, queries=queries, store=tmp_path / name, **RANKER).table

    expected = ranked("years", clicks, queries)
    assert len(np.unique(expected["c1"])) > 10
    # Events of 2009 may lie after any day of that year, so a query sees none of them.
    assert ranked("years", clicks, dated(queries, "-12-31")) == expected
    jobs.ingest(*in_files(clicks, tmp_path, 5), store=tmp_path / "five")
    assert ranked("five", None, queries) == expected
    by_date = ranked("dates", dated(clicks, "-06-01"), dated(queries, "-01-01"))
    assert ranked("dates", dated(clicks, "-06-01"), queries) == by_date


def test_point_in_time_views_see_the_same_events_by_year_and_by_date(tables, tmp_path):
    clicks = tables["clicks"]
    pairs = clicks.drop_duplicates()[:300]
    earlier = pairs.reset_index().merge(clicks, on=["author", "paper"]).query("time_y < time_x")
    counts = earlier["index"].value_counts().reindex(pairs.index, fill_value=0)
    assert counts.any()
    forms = [(clicks, dated(pairs, "-12-31")), (dated(clicks, "-06-01"), pairs)]
    for number, (events, asked) in enumerate(forms):
        store = Store(tmp_path / str(number))
        jobs.ingest(reads=events, store=store)
        jobs.add_pairs("asked", asked, store=store)
        jobs.materialize("history", pairs="asked", store=store)
        assert store.features("history", "asked").pair_count.tolist() == counts.tolist()
