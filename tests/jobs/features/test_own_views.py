import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import forget_view
from citehop.schemas.errors import CitehopError, FeatureMismatchError, ViewError
from citehop.schemas.view import View

RECIPE = """
[views.activity]
kind = "python"
file = "mine.py"
function = "activity"
params = { scale = 2 }
columns = { twice = "Twice the author's reads" }

[views.venue]
kind = "parquet"
file = "venue.parquet"

[views.mixed]
kind = "sql"
depends = ["activity", "venue", "counts"]
columns = { mixed = "twice + coalesce(impact, -1) * paper_readers" }

[sets]
mine = ["mixed", "activity", "venue", "counts.author_reads", "counts.paper_readers"]
"""
FUNCTION = """
import numpy as np

def activity(graph, block, scale):
    return {"twice": scale * np.diff(graph.reads.indptr)[block.author]}
"""


@pytest.fixture
def recipe(tmp_path):
    (tmp_path / "mine.py").write_text(FUNCTION)
    pd.DataFrame({"paper": np.arange(600), "impact": np.arange(600) / 4, "venue": "x"}).to_parquet(
        tmp_path / "venue.parquet"
    )
    (tmp_path / "mine.toml").write_text(RECIPE)
    return tmp_path / "mine.toml"


def test_python_parquet_and_sql_views(store, recipe, cli, tmp_path):
    cli("define", recipe, "--store", store.path)
    cli("export", "mine", "--out", tmp_path / "mine.parquet", "--store", store.path)
    got = pd.read_parquet(tmp_path / "mine.parquet")
    in_dataset = got["paper"].isin(store.sql("FROM papers")["paper"])
    assert list(got) == ["author", "paper", "mixed", "twice", "impact", "author_reads", "paper_readers"]
    assert_array_equal(got["twice"], 2 * got["author_reads"])
    assert_array_equal(got["impact"], (got["paper"] / 4).where((got["paper"] < 600) & in_dataset))
    assert_allclose(got["mixed"], got["twice"] + got["impact"].fillna(-1) * got["paper_readers"])


def test_an_edited_function_is_stale_with_all_above_it(store, recipe):
    jobs.define(recipe, store=store)
    jobs.materialize("mine", store=store)
    recipe.with_name("mine.py").write_text(FUNCTION.replace("scale *", "scale +"))
    assert jobs.status(store=store).to_pandas().query("state == 'stale'")["name"].tolist() == [
        "test.activity",
        "test.mixed",
    ]
    assert set(jobs.materialize("mine", store=store)["computed"]) == {"activity", "mixed"}


def test_stored_features_outlive_their_declarations(store, recipe):
    jobs.define(recipe, store=store)
    expected = jobs.export("mine", store=store)
    for name in ("mine.py", "mine.toml", "venue.parquet"):
        recipe.with_name(name).unlink()
    assert jobs.export("mine", store=store).to_pandas().equals(expected.to_pandas())


def test_a_function_in_memory_is_stale_when_a_value_that_it_uses_changes(store):
    def constant(value):
        jobs.define(lambda graph, block: {"c": np.full(len(block), value)}, name="c", columns={"c": "c"}, store=store)
        redone = bool(jobs.materialize("c", store=store)["computed"])
        return redone, store.features("c", "test")["c"].max()

    assert [constant(1), constant(1), constant(2)] == [(True, 1), (False, 1), (True, 2)]


def test_a_view_sees_only_what_it_declares(store):
    def edges(graph, block):
        return {"reads": np.full(len(block), graph.reads.nnz), "cites": np.full(len(block), graph.cites.nnz)}

    jobs.define(edges, columns={"reads": "r", "cites": "c"}, uses=["reads"], store=store)
    row = jobs.export("edges", store=store).to_pylist()[0]
    assert (row["reads"], row["cites"]) == (store.manifest.dataset.rows["reads"], 0)


@pytest.mark.parametrize("returned", [{"other": [1]}, {"x": [1]}, {"x": ["text"]}, [1]])
def test_a_view_is_held_to_its_declaration(store, returned):
    jobs.define(lambda graph, block: returned, name="wrong", columns={"x": "x"}, store=store)
    with pytest.raises(ViewError, match="wrong"):
        jobs.materialize("wrong", store=store)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('[views.v]\nkind="sql"\ndepends=["counts"]\ncolumns.x="rank() OVER (ORDER BY aap)"', "other pairs"),
        ('[views.v]\nkind="sql"\ndepends=["counts"]\ncolumns.x="avg(aap)"', "aggregates"),
        ('[views.v]\nkind="sql"\ndepends=["counts"]\ncolumns.x="nope"', "nope"),
        ('[views.v]\nkind="sql"\ndepends=["v"]\ncolumns.x="1"', "circle"),
        ('[views.v]\nkind="highorder"\ntopk=3', "topk: unknown setting"),
        ('[views.v]\nkind="paths"\npaths.label="R"', "cannot have a column"),
        ('[views.w]\nkind="counts"\n[sets]\nv=["w", "counts"]', "both have a column"),
        ('[sets]\nv=["counts.aapp"]', "aap"),
        ("[views.v", "TOML"),
    ],
)
def test_a_bad_declaration_names_its_cause(store, tmp_path, text, cause):
    (tmp_path / "bad.toml").write_text(text)
    with pytest.raises(CitehopError, match=cause):
        jobs.define(tmp_path / "bad.toml", store=store)
        jobs.materialize("v", store=store)
    assert jobs.materialize("counts", store=store)["pairs"] == "test"


def test_fitted_arrays_are_kept_until_the_views_version_changes(store):
    fits = []

    def prepare(context):
        fitted = context.fitted("once", {}, lambda: fits.append(1) or {"value": np.array(len(fits))})
        return lambda block: {"x": np.full(len(block), fitted["value"])}

    def value(version, params):
        jobs.define(View("fitted", {"x": "x"}, prepare, params, version), store=store)
        return jobs.export("fitted", store=store)["x"][0].as_py()

    assert [value("1", 0), value("1", 1), value("2", 1)] == [1, 1, 2]


def test_a_dropped_file_gives_a_built_in_name_back_without_its_overrides(store, tmp_path):
    built_in = jobs.export("counts", store=store)
    (tmp_path / "mine.toml").write_text('[views.counts]\nkind = "paths"\npaths.cocited = "R C.T C"')
    jobs.define(tmp_path / "mine.toml", overrides={"counts.top_k": 200}, store=store)
    assert jobs.export("counts", store=store).column_names[-1] == "cocited"
    jobs.drop("config", str(tmp_path / "mine.toml"), store=store)
    assert jobs.export("counts", store=store) == built_in


def test_a_model_refuses_pruned_walks_once_the_graph_outgrows_exact_ones(store):
    graph = store.graph()
    limit = graph.n_authors * (graph.n_authors + graph.n_papers)
    jobs.define(overrides={"diffusion.exact_up_to": limit}, store=store)
    jobs.train("diffusion", trees=2, store=store)
    assert jobs.score("diffusion", threshold=0.5, store=store).summary["rows"] == 3000
    jobs.ingest(reads=pd.DataFrame({"author": [9999], "paper": [1]}), store=store)
    with pytest.raises(FeatureMismatchError, match="diffusion"):
        jobs.score("diffusion", store=store)


def test_an_edit_to_a_file_that_a_python_view_reads_makes_it_stale(store, tmp_path, monkeypatch):
    folder = tmp_path / "project"
    folder.mkdir()
    number = folder / "number.txt"
    (folder / "mine.py").write_text(
        "from pathlib import Path\n"
        "def read(graph, block):\n"
        "    return {'n': block.paper * 0 + int(Path(__file__).with_name('number.txt').read_text())}\n"
    )
    (folder / "mine.toml").write_text(
        '[views.declared]\nkind = "python"\nfile = "mine.py"\nfunction = "read"\n'
        'columns = { n = "n" }\nfiles = ["number.txt"]\n'
    )
    with pytest.raises(CitehopError, match=r"number\.txt: no such file"):
        jobs.define(folder / "mine.toml", store=store)

    def in_memory(graph, block):
        return {"n": block.paper * 0 + int(number.read_text())}

    number.write_text("1")
    jobs.define(folder / "mine.toml", store=store)
    monkeypatch.chdir(folder)
    jobs.define(in_memory, columns={"n": "n"}, files=["number.txt"], store=store)
    monkeypatch.chdir(tmp_path)

    def states():
        return [row["state"] for row in jobs.status(store=store).to_pylist() if row["kind"] == "view"]

    for value in (1, 2):
        for view in ("declared", "in_memory"):
            assert set(jobs.export(view, store=store)["n"].to_pylist()) == {value}
        assert states() == ["fresh", "fresh"]
        assert set(store.features("declared", "test")["n"]) == {value}
        assert set(store.sql("FROM test.declared")["n"]) == {value}
        number.write_text(str(value + 1))
        assert states() == ["stale", "stale"]
        with pytest.raises(CitehopError, match="stale"):
            store.features("declared", "test")
        with pytest.raises(CitehopError, match=r"test\.declared is stale"):
            store.sql("FROM test.declared")
    jobs.materialize("in_memory", store=store)
    forget_view(store, "in_memory")  # as in another process
    assert states() == ["stale", "fresh"]
    number.write_text("9")
    assert states() == ["stale", "stale"]
    with pytest.raises(CitehopError, match="stale"):
        jobs.sql("FROM test.in_memory", store=store)


def test_no_reader_serves_the_values_of_an_earlier_version_of_a_view(store):
    made = jobs.export("counts", store=store)
    with store.editing() as draft:  # as an earlier citehop would have left it
        draft.views["counts"].code = "earlier"
        draft.features["test"]["counts"].fingerprint = draft.feature_fingerprint("test", "counts")
    assert store.manifest.is_fresh("test", "counts")
    with pytest.raises(CitehopError, match="stale"):
        store.features("counts", "test")
    with pytest.raises(CitehopError, match=r"test\.counts is stale"):
        store.sql("FROM test.counts")
    assert store.features("counts", "test", stale=True, to="arrow").equals(made)


def test_a_refused_definition_leaves_the_earlier_one_in_force(store):
    def constant(graph, block, n):
        return {"n": block.paper * 0 + n}

    jobs.define(constant, columns={"n": "n"}, params={"n": 1}, store=store)
    for name in ("constant", "other"):
        with pytest.raises(CitehopError, match="mistyped"):
            jobs.define(constant, name=name, columns={"n": "n"}, params={"n": 2}, depends=["mistyped"], store=store)
    assert set(jobs.export("constant", store=store)["n"].to_pylist()) == {1}
    with pytest.raises(CitehopError, match="named 'other'"):
        jobs.export("other", store=store)


def test_a_view_imports_its_listed_modules_as_they_are_now(store, tmp_path):
    for project, values in (("original", (1, 22)), ("copy", (333,))):
        folder = tmp_path / project
        folder.mkdir()
        (folder / "mine.toml").write_text(
            '[views.mine]\nkind = "python"\nfile = "mine.py"\nfunction = "f"\n'
            'files = ["my_constants.py"]\ncolumns = { n = "n" }\n'
        )
        (folder / "mine.py").write_text(
            "from my_constants import N\ndef f(graph, block):\n    return {'n': block.paper * 0 + N}\n"
        )
        for value in values:
            (folder / "my_constants.py").write_text(f"N = {value}\n")
            jobs.define(folder / "mine.toml", store=store)
            assert set(jobs.export("mine", store=store)["n"].to_pylist()) == {value}


@pytest.mark.parametrize("as_view", [False, True])
def test_a_view_that_edits_what_it_is_given_changes_no_other(store, tmp_path, as_view):
    def careless(graph, block):
        graph.reads.data[:] = 7
        graph.cites.indices[:] = 1  # an edit that several threads can make at once
        graph.content[:] = 0
        block.features["author_reads"][:] = -1
        block.paper[:] = 0
        return {"seven": np.full(len(block), graph.reads.max())}

    jobs.ingest(content=pd.DataFrame({"paper": np.arange(600), "x": np.arange(600) / 600, "y": 0.5}), store=store)
    declared = {"uses": ("reads", "cites", "content"), "depends": ("counts",)}
    view = View("careless", {"seven": "7"}, lambda context: lambda block: careless(context.graph, block), **declared)
    if as_view:
        jobs.define(view, store=store)
    else:
        jobs.define(careless, columns=view.columns, **declared, store=store)
    untouched = Store(shutil.copytree(store.path, tmp_path / "untouched"))

    query = "SELECT features(?, author, paper, true) AS f FROM reads ORDER BY author, paper LIMIT 20"
    assert store.sql(query, ["careless"], to="arrow")["f"][0].as_py() == [("seven", 7)]
    for other in ("counts", "habits", "content"):
        assert store.sql(query, [other], to="arrow") == untouched.sql(query, [other], to="arrow")
    (tmp_path / "both.toml").write_text('[sets]\nboth = ["careless", "counts"]')
    jobs.define(tmp_path / "both.toml", store=store)
    both, alone = (store.sql(query, [name], to="arrow")["f"].to_pylist() for name in ("both", "counts"))
    assert both == [[("seven", 7), *row] for row in alone]


def test_stored_features_train_a_model_where_their_function_is_out_of_reach(store):
    def readers(graph, block):
        return {"readers": graph.reads.sum(axis=0)[block.paper]}

    jobs.define(readers, columns={"readers": "Reads of the paper"}, uses=["reads"], store=store)
    pairs = store.sql("SELECT author, paper, row % 2 AS label FROM test.pairs WHERE row < 400")
    jobs.add_pairs("mine", pairs, store=store)
    jobs.materialize("readers", pairs="mine", store=store)
    forget_view(store, "readers")  # as in another process
    assert jobs.train("readers", pairs="mine", trees=5, folds=2, store=store).rows == 400


def test_a_recipe_may_name_a_file_in_the_home_folder(store, recipe, monkeypatch):
    monkeypatch.setenv("HOME", str(recipe.parent))
    recipe.write_text('[views.venue]\nkind = "parquet"\nfile = "~/venue.parquet"\n')
    jobs.define(recipe, store=store)
    pair = pd.DataFrame({"author": [1], "paper": [6]})
    assert jobs.export("venue", pairs=pair, store=store)["impact"].to_pylist() == [1.5]


def test_a_view_cannot_reorder_the_ids_that_others_see(store):
    def careless(graph, block):
        graph.ids("paper")[1:][::-1].sort()
        return {"zero": np.zeros(len(block))}

    jobs.define(careless, columns={"zero": "0"}, store=store)
    with pytest.raises(ValueError, match="read-only"):
        jobs.materialize("careless", store=store)
