"""Tables given to `export` and `score`, and SQL's `features` and `score`, against stored pair sets."""

import shutil
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pytest

import citehop
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError, InputError, NotFoundError, QueryError
from citehop.schemas.view import View

QUICK = {"trees": 20, "folds": 2, "holdouts": 1}


@pytest.fixture(scope="module")
def trained(ingested, tmp_path_factory):
    path = shutil.copytree(ingested, tmp_path_factory.mktemp("any") / "store")
    citehop.train("counts", store=path, **QUICK)
    return path


@pytest.fixture
def store(trained, tmp_path):
    return Store(shutil.copytree(trained, tmp_path / "store"))


@pytest.fixture
def pairs():
    """In no order, with repeats, reads and unknown ids, and more than DuckDB hands over at once."""
    rng = np.random.default_rng(0)
    drawn = pd.DataFrame({"author": rng.integers(125, size=5000), "paper": rng.integers(1230, size=5000)})
    return pd.concat([drawn, drawn[:50]], ignore_index=True)


@pytest.fixture
def library(tmp_path):
    reads = [
        ("Heer, J.", "10.1109/TVCG.1"),
        ("Heer, J.", "W20"),
        ("Munzner, T.", "10.1109/TVCG.1"),
        ("Munzner, T.", "W20"),
        ("Lee, B.", "W20"),
        ("LEE, B.", "W30"),
    ]
    citehop.ingest(reads=pd.DataFrame(reads, columns=["author", "paper"]), store=tmp_path / "library")
    return Store(tmp_path / "library")


def contents(store):
    return {path: path.read_bytes() for path in store.path.rglob("*") if path.is_file()}


def stored(store, features, rows):
    citehop.add_pairs("same", rows, store=store)
    return citehop.export(features, pairs="same", store=store, to="pandas")


@pytest.mark.parametrize("labelled", [False, True])
def test_a_table_gets_what_its_pair_set_would_and_leaves_nothing(store, pairs, labelled):
    rows = pairs.assign(label=np.arange(len(pairs)) % 2) if labelled else pairs
    mine = rows.assign(note=[f"n{row}" for row in rows.index], score=1.5).set_axis(rows.index[::-1] * 2)
    before = contents(store)
    features = citehop.export("counts", pairs=mine, store=store, to="pandas")
    scored = citehop.score("counts", pairs=mine, store=store, to="pandas").table
    assert contents(store) == before

    expected = stored(store, "counts", rows).set_axis(mine.index)
    pd.testing.assert_frame_equal(features, mine.join(expected.drop(columns=rows.columns)))
    expected = citehop.score("counts", pairs="same", store=store, to="pandas").table.set_axis(mine.index)
    pd.testing.assert_frame_equal(scored[expected.columns], expected)
    assert scored.note.equals(mine.note)
    assert (scored.given_score == 1.5).all()


def test_a_timed_table_sees_its_own_past(tmp_path):
    reads = pd.DataFrame({"author": [1, 2, 3], "paper": 7, "time": [2001, 2004, 2008]})
    citehop.ingest(reads=reads, store=tmp_path / "s")
    asked = pl.DataFrame({"user": [3, 3], "item": [7, 7], "time": [2010, 2005]})
    found = citehop.export("counts.paper_readers", pairs=asked, store=tmp_path / "s", to="polars")
    assert found.rows() == [(3, 7, 2010, 3), (3, 7, 2005, 2)]


def test_a_file_comes_back_with_its_columns_and_is_never_overwritten(store, cli, tmp_path):
    file, out = tmp_path / "asked.csv", tmp_path / "out.parquet"
    file.write_text("Who;What;zip;share\n3;40;007;0.5\n\n1;12;123;\n")
    options = ["--pairs", file, "--store", store.path, "--author-column", "Who", "--paper-column", "What"]
    cli("export", "counts.author_reads", "--out", out, *options)
    reads = stored(store, "counts", pd.DataFrame({"author": [3, 1], "paper": [40, 12]})).author_reads
    assert pl.read_parquet(out).rows() == [(3, 40, "007", 0.5, reads[0]), (1, 12, "123", None, reads[1])]
    cli("score", "counts", "--scores", out, *options)
    assert pl.read_parquet(out).columns == ["row", "Who", "What", "zip", "share", "score", "known", "predicted"]
    assert "would overwrite" in cli("export", "counts", "--out", file, *options, status=2).output
    assert "would overwrite" in cli("score", "counts", "--out", file, *options, status=2).output
    with pytest.raises(NotFoundError, match="Nor is that a file"):
        citehop.export("counts", pairs="tset", store=store)


def test_a_view_in_memory_serves_tables_and_sql_as_it_is_now(store):
    for factor in (2, 3):
        citehop.define(
            lambda graph, block, factor=factor: {"x": np.full(len(block), factor)},
            name="mine",
            columns={"x": "A constant"},
            store=store,
        )
        asked = pd.DataFrame({"author": [1], "paper": [2]})
        assert citehop.export("mine", pairs=asked, store=store)["x"].to_pylist() == [factor]
        assert store.sql("SELECT features('mine', 1, 2, true)['x'] AS x").x[0] == factor


def test_a_training_frame_holds_no_stranger_to_give_its_label_away(tmp_path):
    rng = np.random.default_rng(0)
    reads = pd.DataFrame({"author": rng.integers(200, size=3000), "paper": rng.integers(2500, size=3000)})
    reads = reads.drop_duplicates(ignore_index=True)
    citehop.ingest(reads=reads, store=tmp_path / "s")
    others = pd.DataFrame({"author": rng.integers(200, size=500), "paper": rng.choice(reads.paper, 500)})
    rows = pd.concat([reads[:500].assign(label=1), others.assign(label=0)], ignore_index=True)

    everything = citehop.export("counts", pairs=rows, store=tmp_path / "s", to="pandas")
    is_stranger = (everything.paper_readers == 0) | (everything.author_reads == 0)
    assert everything.label[is_stranger].mean() > 0.7
    frame = citehop.export("counts", pairs=rows, training=True, store=tmp_path / "s", to="pandas")
    pd.testing.assert_frame_equal(frame.drop(columns="weight"), everything[~is_stranger])
    assert (frame.weight > 0).all()
    with pytest.raises(ConfigError, match="needs a column `label`"):
        citehop.export("counts", pairs=reads, training=True, store=tmp_path / "s")


def test_sql_gives_the_values_of_an_unlabelled_pair_set(store, pairs):
    expected = stored(store, "counts", pairs).drop(columns=["author", "paper"])
    scores = citehop.score("counts", pairs="same", store=store, to="pandas").table.score
    query = "SELECT features('counts', author, paper::TEXT, true) AS f, score('counts@1', author, paper) AS s"
    for rows in (len(pairs), 3):  # rehearsed, and not
        found = store.sql(f"{query} FROM same.pairs WHERE row < {rows} ORDER BY row")
        pd.testing.assert_frame_equal(pd.DataFrame(map(dict, found.f)).astype("float32"), expected[:rows])
        assert found.s.equals(scores[:rows])
    cut = scores.median()
    best = store.sql(
        """SELECT row, features($set, author, paper, true)['apap'] AS apap
        FROM same.pairs JOIN authors USING (author) WHERE score($set, author, paper) > $cut ORDER BY row""",
        {"set": "counts", "cut": cut},
    )
    assert (
        best.apap.tolist()
        == expected.apap[(scores > cut) & pairs.author.isin(store.sql("FROM authors").author)].tolist()
    )


def test_sql_brings_an_authors_pairs_together_and_prepares_once(store, pairs, tmp_path):
    authors, preparations = [], []

    def prepare(context):
        preparations.append(1)
        return lambda block: authors.extend(block.authors) or {"x": block.paper}

    citehop.define(View("spy", {"x": "The paper's index"}, prepare), store=store)
    citehop.add_pairs("same", pairs, store=store)
    query = "SELECT features('spy', author, paper, true)['x'] AS x FROM same.pairs ORDER BY row"
    answer = store.sql(query)
    store.sql(f"COPY ({query}) TO '{tmp_path / 'x.parquet'}'")
    citehop.add_pairs("other", pairs[:5], store=store)
    store.sql(f"CREATE TABLE kept AS {query} -- a comment")
    assert set(Counter(authors).values()) == {3}, "once in each query"
    assert len(preparations) == 1
    assert store.sql("FROM kept").equals(answer)
    assert pd.read_parquet(tmp_path / "x.parquet").equals(answer)
    with ThreadPoolExecutor(2) as pool:
        assert all(found.equals(answer) for found in pool.map(store.sql, [query] * 3))


def test_a_rehearsal_that_is_cut_short_changes_nothing(store, monkeypatch):
    monkeypatch.setattr("citehop.featurestore.functions._REHEARSED_PAIRS", (3000, 70_000))
    pairs = "(SELECT range % 100 AS author, range // 100 AS paper FROM range(100000))"
    expected = stored(store, "counts.apap", store.sql(f"FROM {pairs}")).apap
    value = "features('counts.apap', author, paper, true)['apap']"
    assert store.sql(f"SELECT {value} AS apap FROM {pairs}").apap.equals(expected)
    with pytest.raises(QueryError, match="late"):
        store.sql(f"SELECT {value}, if(paper < 300, 0, error('late')) FROM {pairs}")


def test_sql_refuses_the_features_of_a_read(store):
    with pytest.raises(ConfigError, match=r"already read.*labelled pair set"):
        citehop.sql("SELECT features('counts', author, paper) FROM reads", store=store)
    unread = "FROM test.pairs ANTI JOIN reads USING (author, paper)"
    assert len(store.sql(f"SELECT features('counts', author, paper) {unread}")) == len(store.sql(unread)) > 0
    assert store.sql("SELECT count(score('counts', author, paper)) = count(*) AS whole FROM reads").whole[0]


@pytest.mark.parametrize("copies", [1, 1000])
def test_sql_takes_nulls_floats_and_several_names(store, copies):
    found = store.sql(
        f"""SELECT features(name, author, 5, true) AS f, score('counts', author, 5) AS s
        FROM (VALUES (0, 'counts.aap', 3.0::DOUBLE), (1, NULL, 3), (2, 'counts', NULL), (3, 'counts.author_reads', 3))
        AS asked(row, name, author), range({copies}) ORDER BY range, row""",
        to="arrow",
    )[:4]
    expected = stored(store, "counts", pd.DataFrame({"author": [3], "paper": [5]})).iloc[0]
    assert found["f"].to_pylist() == [[("aap", expected.aap)], None, None, [("author_reads", expected.author_reads)]]
    assert found["s"].is_null().to_pylist() == [False, False, True, False]
    for call in ("features", "score"):
        with pytest.raises(NotFoundError, match="'conuts'"):
            store.sql(f"SELECT {call}('conuts', 1, range) FROM range({copies * 3})")


def test_an_open_store_follows_the_data_the_models_and_the_users_files(store, tmp_path):
    def ask(call):
        return store.sql(f"SELECT {call} AS answer").answer[0]

    first = ask("score('counts', 1, 5)")
    citehop.train("counts", store=store.path, **QUICK, learning_rate=0.3)
    assert ask("score('counts@1', 1, 5)") == first != ask("score('counts', 1, 5)")

    assert ask("features('counts', 999, 5)['author_reads']") == 0
    citehop.ingest(reads=pd.DataFrame({"author": [999], "paper": [6]}), store=store.path)
    assert ask("features('counts', 999, 5)['author_reads']") == 1

    recipe = tmp_path / "own.toml"
    for factor in (2, 30):
        recipe.write_text(f'[views.own]\nkind = "sql"\ndepends = ["counts"]\ncolumns.x = "{factor} * author_reads"')
        if factor == 2:
            citehop.define(recipe, store=store.path)
        assert ask("features('own', 999, 5)['x']") == factor


def test_other_spellings_are_found_and_leave_the_snapshot(library):
    spelt = pd.DataFrame(
        {
            "author": ["heer, j.", "munzner t", "Nobody"],
            "paper": ["https://doi.org/10.1109/tvcg.1", "https://openalex.org/W20", "w30"],
        }
    )
    counts = ["author_reads", "paper_readers"]
    assert stored(library, "counts", spelt)[counts].to_numpy().tolist() == [[2, 2], [2, 3], [0, 1]]
    labelled = stored(library, "counts", spelt.assign(label=[1, 1, 0]))
    assert labelled[counts].to_numpy().tolist() == [[1, 1], [1, 2], [0, 1]]
    assert labelled.author.tolist() == ["Heer, J.", "Munzner, T.", "Nobody"]
    assert library.sql("SELECT features('counts', 'heer, j.', 'w30')['author_reads'] AS n").n[0] == 2
    with pytest.raises(ConfigError, match="already read"):
        library.sql("SELECT features('counts', 'heer, j.', 'w20')")
    with pytest.raises(InputError, match=r"'lee, b\.' fits 2 authors"):
        library.sql("SELECT features('counts', 'lee, b.', 'W20')")
    with pytest.raises(InputError, match=r"'lee, b\.' fits 2 authors"):
        citehop.add_pairs("unclear", spelt.assign(author="lee, b."), store=library)


def test_a_file_is_read_again_once_a_name_in_it_can_be_found(library, tmp_path):
    file = tmp_path / "asked.csv"
    file.write_text('author,paper\n"card, s.",W20\n')
    assert stored(library, "counts", file).author_reads[0] == 0
    citehop.ingest(reads=pd.DataFrame({"author": ["Card, S."], "paper": ["W30"]}), store=library)
    assert stored(library, "counts", file).author_reads[0] == 1


def test_ids_that_lost_their_zeros_are_found_and_none_comes_back_as_a_float(tmp_path):
    file, store = tmp_path / "reads.csv", tmp_path / "s"
    file.write_text("user,paper,source_id\n007,2101.00010,1.10\n007,2101.00200,1.20\n120,2101.00200,1.30\n")
    citehop.ingest(reads=file, store=store)
    found = citehop.export("counts.author_reads", pairs=file, store=store).to_pylist()[0]
    assert found == {"user": "007", "paper": "2101.00010", "source_id": "1.10", "author_reads": 2}
    stripped = pd.DataFrame({"user": [7, 120, 12], "paper": "2101.00200"})
    assert citehop.export("counts.author_reads", pairs=stripped, store=store)["author_reads"].to_pylist() == [2, 1, 0]


@pytest.mark.parametrize("drop", [True, False])
def test_a_frame_keeps_its_types_and_an_index_of_its_own_ids(store, drop):
    rows = pd.DataFrame({"author": [2, 0, 1], "paper": [5, 6, 7], "order": pd.array([2**60 + 1, None, 3], "Int64")})
    mine = rows.set_index("author", drop=drop)
    found = citehop.export("counts.author_reads", pairs=mine, store=store, to="pandas")
    pd.testing.assert_frame_equal(found, mine.assign(author_reads=stored(store, "counts", rows).author_reads.values))


def test_a_label_under_another_name_is_not_left_in_the_graph(store, caplog):
    reads = store.sql("SELECT author, paper FROM reads LIMIT 20")
    rows = pd.concat([reads.assign(bought=True), reads.assign(paper=-1, bought=False)])
    with pytest.raises(InputError, match="'bought' tells which pairs are reads"):
        citehop.export("counts", pairs=rows, store=store)
    named = citehop.export("counts", pairs=rows, columns={"label": "bought"}, store=store, to="pandas")
    assert named.apap.tolist() == stored(store, "counts", rows.rename(columns={"bought": "label"})).apap.tolist()
    with caplog.at_level("INFO", "citehop"):  # yes and no that tell nothing are just a column
        citehop.export("counts.aap", pairs=rows.assign(bought=[0, 1] * 20), store=store)
    assert "In 20 rows the author has already read the paper" in caplog.text


def test_a_column_that_only_has_the_name_of_a_role_can_be_passed_over(store):
    rows = pd.DataFrame({"author": [1, 2], "paper": 5, "class": ["toys", "food"], "date": [None, "soon"]})
    found = citehop.export("counts", pairs=rows, columns={"label": "none", "time": "none"}, store=store, to="pandas")
    assert found.drop(columns=["class", "date"]).equals(stored(store, "counts", rows[["author", "paper"]]))


def test_sql_names_a_mistyped_column_and_a_date_that_it_cannot_take(store):
    for taken in ("['apapp']", ".apapp"):
        with pytest.raises(NotFoundError, match=r"'apapp'\. Did you mean apap"):
            store.sql(f"SELECT features('counts', abs(1), 5, true){taken}")
    assert store.sql("SELECT features('counts', 1, 5, true).cardinality() AS n").n[0] == 18
    for call in ("features", "score"):
        with pytest.raises(QueryError, match="a table with a column `time`"):
            store.sql(f"SELECT {call}('counts', 1, 5, 2015)")
