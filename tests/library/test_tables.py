"""pandas, Arrow and Polars, going in and coming out."""

import sys

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import citehop

KINDS = {"pandas": pd.DataFrame, "arrow": pa.Table, "polars": pl.DataFrame}
FORMS = {
    "arrow": pa.table,
    "polars": pl.DataFrame,
    "polars, as Arrow's views": lambda columns: pa.table(pl.DataFrame(columns)),
    "categories": lambda columns: pl.DataFrame(columns).with_columns(pl.col(pl.String).cast(pl.Categorical)),
    "a stream that can be read once": lambda columns: pa.table(columns).to_reader(2),
    "duckdb": lambda columns: duckdb.from_arrow(pa.table(columns)),
}
PAPERS = {
    "doi": ["10.1000/a", "10.1000/b", "10.1000/c"],
    "title": ["On sparse matrices", "On graphs", None],
    "year": [2001, 2002, 2003],
    "authors": [["Ann Lee"], ["Bo Kim", "Ann Lee"], ["Cy Ng"]],
    "references": [[], ["10.1000/a"], ["10.1000/a", "10.1000/b"]],
}
READS = {"author": ["Cy Ng", "Di Wu"], "paper": ["10.1000/c", "10.1000/a"]}
VECTORS = {"paper": PAPERS["doi"], "vector": [[1.0, 0.0], [0.0, 1.0], [0.6, 0.8]]}
LABELS = {"author": ["Bo Kim", "Di Wu", "Ann Lee"], "paper": ["10.1000/c"] * 3, "label": [1, 0, 1]}


def all_that_follows_from(form, store):
    citehop.ingest(form(PAPERS), reads=form(READS), content=form(VECTORS), test=form(READS), store=store)
    citehop.add_pairs("mine", form(LABELS), store=store)
    tables = ("papers", "authors", "reads", "cites", "content", "test.pairs", "mine.pairs")
    held = [citehop.sql(f"FROM {table} ORDER BY ALL", store=store).to_pylist() for table in tables]
    return held, citehop.evaluate(form({"predicted": [1, 1, 0]}), form({"label": LABELS["label"]}), store=store)


@pytest.fixture(scope="module")
def from_pandas(tmp_path_factory):
    held, figures = all_that_follows_from(pd.DataFrame, tmp_path_factory.mktemp("pandas"))
    assert all(held)
    assert figures.f1 == 0.5
    return held, figures


@pytest.mark.parametrize("form", FORMS)
def test_any_table_gives_what_pandas_gives(form, from_pandas, tmp_path):
    assert all_that_follows_from(FORMS[form], tmp_path) == from_pandas


@pytest.mark.parametrize("other", [pl.DataFrame(READS).lazy(), [("a", "b")], pl.Series(["a"])])
def test_what_is_no_table_is_named(other, tmp_path):
    with pytest.raises(citehop.CitehopError, match=type(other).__name__):
        citehop.ingest(reads=other, store=tmp_path / "store")
    assert not (tmp_path / "store").exists()


def rank(**to):
    times = pl.int_range(600, eager=True)
    events = pl.DataFrame({"src": times % 20, "dst": 50 + times % 40, "time": times})
    queries = pl.DataFrame({"src": [1], "time": [601], "c1": [51], "c2": [60]})
    return citehop.rank(events, queries=queries, trees=5, store="events", **to)


DRAFT = {"id": ["mine"], "title": ["Untitled"], "references": ["42; 43"]}
RETURNING = {
    "status": ("arrow", lambda **to: citehop.status(**to)),
    "verify": ("arrow", lambda **to: citehop.verify(**to)),
    "sql": ("arrow", lambda **to: citehop.sql("FROM papers", **to)),
    "export": ("arrow", lambda **to: citehop.export("counts", **to)),
    "vectors": ("arrow", lambda **to: citehop.vectors("content", **to)),
    "recommend": ("arrow", lambda **to: citehop.recommend(pl.Series([17, 18]), **to)),
    "compare": ("arrow", lambda **to: citehop.compare(**to)),
    "ablate": ("arrow", lambda **to: citehop.ablate("counts", trees=5, **to)),
    "score": ("arrow", lambda **to: citehop.score(**to).table),
    "rank": ("arrow", lambda **to: rank(**to).table),
    "Store.sql": ("pandas", lambda **to: citehop.Store("citehop-store").sql("FROM papers", **to)),
    "Store.features": ("pandas", lambda **to: citehop.Store("citehop-store").features("counts", "test", **to)),
    "Recommender.recommend": ("pandas", lambda **to: citehop.recommender().recommend(17, **to)),
    "Recommender.recommend_all": ("pandas", lambda **to: citehop.recommender().recommend_all(2, **to)),
    "Recommender.like": ("pandas", lambda **to: citehop.recommender().like(42, **to)),
    "Recommender.drafts": ("pandas", lambda **to: citehop.recommender().drafts(pl.DataFrame(DRAFT), **to)),
    "Recommender.features": ("pandas", lambda **to: citehop.recommender().features(17, 42, **to)),
    "run": ("arrow", lambda **to: citehop.run(trees=20, **to).table),
}


@pytest.mark.parametrize("name", RETURNING)
def test_every_table_comes_in_every_kind(name, notebook):
    default, call = RETURNING[name]
    usual = call()
    assert type(usual) is KINDS[default]
    for to in KINDS.keys() - {default}:
        table = call(to=to)
        assert type(table) is KINDS[to]
        pd.testing.assert_frame_equal(as_pandas(table), as_pandas(usual), check_dtype=False)
    with pytest.raises(citehop.CitehopError, match="polars"):
        call(to="numpy")


def as_pandas(table):
    return table if isinstance(table, pd.DataFrame) else table.to_pandas()


def test_without_polars_a_job_is_refused_before_it_starts(store, monkeypatch):
    monkeypatch.setitem(sys.modules, "polars", None)
    with pytest.raises(citehop.CitehopError, match="needs polars"):
        citehop.export("counts", to="polars", store=store)
    assert not store.manifest.features


def test_an_index_that_is_named_like_a_column_is_one(tmp_path):
    reads, papers = pd.DataFrame(READS | {"time": [2004, 2005]}), pd.DataFrame(PAPERS)
    forms = {
        "plain": (papers, reads),
        "indexed": (papers.set_index("doi"), reads.set_index(["time", "author"])),
        "repeated": (papers.set_index("doi", drop=False), reads.rename_axis("line")),
    }
    held = []
    for name, (own_papers, own_reads) in forms.items():
        citehop.ingest(own_papers, reads=own_reads, store=tmp_path / name)
        held.append(citehop.sql("FROM reads ORDER BY ALL", store=tmp_path / name))
    assert held[0] == held[1] == held[2]
