import json
import shutil
import threading

import duckdb
import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pandas.testing import assert_frame_equal

from citehop import jobs
from citehop.featurestore import Store, pairsets
from citehop.featurestore.features import FeatureReader
from citehop.schemas.errors import ConfigError, QueryError, StaleError, StoreError
from citehop.schemas.view import View


@pytest.fixture
def small_blocks(monkeypatch):
    monkeypatch.setattr(pairsets, "BLOCK_ROWS", 64)
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 5)


def asked(rows=700):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"author": rng.integers(130, size=rows), "paper": rng.integers(1250, size=rows)})
    frame.loc[:150, "author"] = 7  # overfills a block
    return pd.concat([frame, frame[::9]], ignore_index=True).sample(frac=1, random_state=0, ignore_index=True)


def test_features_come_in_the_inputs_order_with_repeats_and_strangers(store, course_folder, small_blocks):
    pairs = asked()
    jobs.add_pairs("mine", pairs, store=store)
    jobs.materialize("counts", pairs="mine", store=store)
    features = store.features("counts", "mine")
    reads = pd.read_csv(course_folder / "bipartite_train_ann.txt", sep=" ", names=["author", "paper"])
    assert len(store.manifest.pairs["mine"].parts) > 10
    assert_frame_equal(features[["author", "paper"]], pairs)
    for side, column in (("author", "author_reads"), ("paper", "paper_readers")):
        assert features[column].tolist() == pairs[side].map(reads[side].value_counts()).fillna(0).tolist()
    assert_frame_equal(pd.concat(store.features("counts", "mine", batch_rows=100), ignore_index=True), features)
    assert store.sql("SELECT count(*) FROM mine.counts").iloc[0, 0] == len(pairs.drop_duplicates())


@pytest.mark.parametrize("stranger", [{}, {"author": "nobody"}, {"paper": "nothing"}])
def test_one_pair_is_found_among_the_parts(store, small_blocks, stranger):
    pairs = asked(300)
    jobs.add_pairs("mine", pd.concat([pairs, pairs[:1].assign(**stranger)]).astype(str), store=store)
    table = jobs.export("counts", pairs="mine", store=store).to_pandas()
    reader = FeatureReader(store.files, store.manifest, "mine", store.manifest.feature_set("counts"))
    for row in range(0, len(pairs), 7):
        assert reader.of_pair(*pairs.iloc[row].tolist())[:, 0].tolist() == table.iloc[row, 2:].tolist()
    assert [reader.of_pair(*absent) for absent in ((-1, 0), (7, 9999), (9999, 0), ("x", "y"))] == [None] * 4


def test_an_author_of_many_reads_has_fewer_others_in_their_block(tmp_path, small_blocks):
    store, reads_each = Store(tmp_path / "store"), [1] * 7 + [22, 14] + [1] * 11 + [25]  # 3.8 on average
    reads = pd.DataFrame([(author, paper) for author, count in enumerate(reads_each) for paper in range(count)])
    jobs.ingest(reads=reads, test=pd.DataFrame({"author": range(21), "paper": 0}), store=store)
    blocks = [store.files.read_table(part)["author"].to_pylist() for part in store.manifest.pairs["test"].parts]
    assert blocks == [[0, 1, 2, 3, 4], [5, 6, 7], [8, 9, 10, 11], [12, 13, 14, 15, 16], [17, 18, 19], [20]]


def test_values_depend_neither_on_threads_nor_on_ids(store, course_folder, tmp_path):
    def renamed(stem, *sides):
        table = pd.read_csv(course_folder / f"{stem}_ann.txt", sep=" ", names=["from", "to"])
        return pd.DataFrame(
            {end: side + (table[end] * 7919 % 10007).astype(str) for end, side in zip(table, sides, strict=True)}
        )

    other = Store(tmp_path / "other")
    files = {"reads": ("bipartite_train", "a", "p"), "test": ("bipartite_test", "a", "p")}
    files |= {"cites": ("paper_file", "p", "p"), "coauthors": ("author_file", "a", "a")}
    jobs.ingest(store=other, **{role: renamed(*how) for role, how in files.items()})
    for opened, threads in ((store, 1), (other, 3)):
        jobs.define(overrides={"highorder.top_k": 40}, store=opened)
        jobs.materialize("highorder", store=opened, threads=threads)
    first, second = (opened.features("highorder", "test").iloc[:, 2:] for opened in (store, other))
    assert (first != 0).any().all()
    assert_frame_equal(first, second, check_exact=True)


def test_a_labelled_set_sees_the_graph_without_its_pairs_whatever_their_labels(store, tmp_path):
    reads = store.sql("SELECT author, paper FROM reads")
    labelled = reads[::10].assign(label=1)
    labelled.loc[labelled.index[:20], "label"] = 0
    jobs.add_pairs("valid", labelled, store=store)
    without = Store(tmp_path / "without")
    rest = {name: store.sql(f"SELECT * EXCLUDE (count, time) FROM {name}") for name in ("cites", "coauthors")}
    jobs.ingest(store=without, reads=reads.drop(labelled.index), test=labelled[["author", "paper"]], **rest)
    mine, theirs = jobs.export("counts", pairs="valid", store=store), jobs.export("counts", store=without)
    assert mine["label"].to_pylist() == labelled["label"].tolist()
    assert mine.drop_columns("label").equals(theirs)


def test_only_what_depends_on_a_change_is_redone(store, course_folder, tmp_path):
    recipe = tmp_path / "mine.toml"
    recipe.write_text(
        '[views.near]\nkind = "paths"\npaths.near = "R C"\n[sets]\nmine = ["near", "counts", "highorder.sr"]'
    )
    jobs.define(recipe, store=store)

    def redone():
        return set(jobs.materialize("mine", store=store)["computed"])

    assert redone() == {"near", "counts", "highorder"}
    written = {path: path.stat().st_mtime_ns for path in store.path.rglob("*.*") if path.suffix != ".lock"}
    jobs.ingest(course_folder, store=store)
    assert redone() == set()
    assert written == {path: path.stat().st_mtime_ns for path in store.path.rglob("*.*") if path.suffix != ".lock"}
    jobs.define(overrides={"highorder.top_k": 9}, store=store)
    assert redone() == {"highorder"}
    recipe.write_text(recipe.read_text().replace("R C", "R C.T"))
    assert redone() == {"near"}
    first, last = store.sql("SELECT min(author), max(author) FROM authors").iloc[0]
    jobs.ingest(coauthors=pd.DataFrame({"author": [first], "coauthor": [last]}), store=store)
    states = jobs.status(store=store).to_pandas().set_index("name")["state"]
    assert states[["test.near", "test.counts"]].tolist() == ["fresh", "stale"]
    with pytest.raises(StaleError, match="counts"):
        store.features("mine", "test")
    with pytest.raises(QueryError, match=r"\Atest\.counts is stale[^\n]*\Z"):
        store.sql("SELECT 1 AS highorder FROM test.counts")
    assert redone() == {"counts", "highorder"}


def test_sql_shows_views_sets_and_descriptions(store, tmp_path, cli):
    (tmp_path / "sets.toml").write_text('[sets]\nboth = ["counts", "highorder"]')
    cli("materialize", "both", "--config", tmp_path / "sets.toml", "--store", store.path)
    exported = store.features("both", "test").query("author == 17").drop_duplicates()
    queried = store.sql('FROM test."both" WHERE author = ? ORDER BY paper', [17])
    assert_frame_equal(queried, exported.sort_values("paper", ignore_index=True))
    described = store.sql("SELECT name FROM columns WHERE length(description) > 5", to="arrow")
    assert described["name"].to_pylist() == list(queried.columns[2:])
    printed = cli("sql", "SELECT count(*) AS n FROM test.pairs", "--format", "json", "--store", store.path)
    assert json.loads(printed.stdout) == [{"n": 3000}]
    assert "nothing" in cli("sql", "FROM nothing", "--store", store.path, status=2).stderr
    parts = [str(store.path / part) for part in store.manifest.features["test"]["counts"].parts]
    assert len(duckdb.read_parquet(parts)) == store.manifest.pairs["test"].distinct


def test_sql_and_export_work_while_a_job_is_writing(store, cli, tmp_path):
    jobs.materialize("counts", store=store)
    inside, done = threading.Event(), threading.Event()

    def produce(block):
        inside.set()
        done.wait(30)
        return {"one": np.ones(len(block))}

    jobs.define(View("slow", {"one": "Always 1"}, lambda _: produce), store=store)
    writer = threading.Thread(target=jobs.materialize, args=["slow"], kwargs={"store": store.path})
    writer.start()
    try:
        assert inside.wait(30)
        assert len(store.sql("FROM test.counts")) == store.manifest.pairs["test"].distinct
        cli("export", "counts", "--out", tmp_path / "counts.csv", "--store", store.path)
        with pytest.raises(QueryError):
            store.sql("FROM test.slow")
    finally:
        done.set()
        writer.join()
    assert len(pd.read_csv(tmp_path / "counts.csv")) == 3000
    assert store.sql("SELECT min(one) FROM test.slow").iloc[0, 0] == 1


@pytest.mark.parametrize(
    ("papers", "kind"),
    [(["1", "9007199254740993"], pa.int64()), (["0001", "1"], pa.string()), (["1", "1" * 25], pa.string())],
)
def test_ids_are_integers_only_where_all_survive_the_round_trip(tmp_path, papers, kind):
    edges = pd.DataFrame({"author": [1, 2], "paper": papers})
    jobs.ingest(reads=edges, test=edges, store=tmp_path / "store")
    exported = jobs.export("counts", store=tmp_path / "store")
    assert exported["paper"].type == kind
    assert list(map(str, exported["paper"].to_pylist())) == papers
    assert exported["paper_readers"].to_pylist() == [1, 1]


@pytest.mark.parametrize("name", ["../../up", "a/b\\c", 'it\'s "x"; DROP TABLE reads; --', "数据 *?[1]"])
def test_awkward_names_and_ids_stay_text(tmp_path, name):
    store = Store(tmp_path / "in" / "year=2024 'o[1]*" / "store")
    edges = pd.DataFrame({"author": [name, "=1+1"], "paper": ["p", name]})
    jobs.ingest(reads=edges, store=store)
    jobs.add_pairs(name, edges, store=store)
    jobs.define(lambda graph, block: {"one": np.ones(len(block))}, name=name, columns={"one": name}, store=store)
    jobs.export(name, pairs=name, out=tmp_path / "out.csv", store=store)
    quoted = '"' + name.replace('"', '""') + '"'
    assert store.sql(f"FROM {quoted}.{quoted} WHERE author = ?", [name]).values.tolist() == [[name, "p", 1]]
    assert pd.read_csv(tmp_path / "out.csv")["author"].tolist() == [name, "'=1+1"]
    assert all(store.path in path.parents for path in (tmp_path / "in").rglob("*") if path.is_file())


def test_names_that_sql_would_confuse_are_refused(store):
    for name in ("TEST", "main", " "):
        with pytest.raises(ConfigError):
            jobs.add_pairs(name, asked(), store=store)


def test_a_moved_store_opens_and_is_still_fresh(store, tmp_path):
    expected = jobs.export("counts", store=store)
    moved = Store(shutil.move(store.path, tmp_path / "elsewhere"))
    assert moved.features("counts", "test", to="arrow").equals(expected)
    assert jobs.materialize("counts", store=moved)["computed"] == {}


def test_what_is_not_a_store_of_this_format_is_refused(store, course_folder, tmp_path):
    (store.path / "manifest.json").write_text('{"format": 99}')
    with pytest.raises(StoreError, match="format 99"):
        store.sql("SELECT 1")
    with pytest.raises(StoreError, match="no store"):
        jobs.status(store=tmp_path / "absent")
    with pytest.raises(StoreError, match="other files"):
        jobs.ingest(course_folder, store=tmp_path)


@pytest.mark.parametrize("spelling", ["{:d}", "{:.1f}", "{:.2f}", "{:.18e}"])
def test_labels_saved_as_floats_are_labels(store, tmp_path, spelling):
    (tmp_path / "pairs.txt").write_text("".join(f"3 {paper} {spelling.format(paper % 2)}\n" for paper in range(4)))
    jobs.add_pairs("saved", tmp_path / "pairs.txt", store=store)
    assert store.sql("FROM saved.labels ORDER BY paper")["label"].tolist() == [0, 1, 0, 1]


@pytest.mark.parametrize("batch_rows", [0, -1])
def test_a_batch_needs_rows(store, tmp_path, batch_rows):
    with pytest.raises(ConfigError, match="batch_rows must be 1 or more"):
        jobs.export("counts", store=store, out=tmp_path / "out.csv", batch_rows=batch_rows)
