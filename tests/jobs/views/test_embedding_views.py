import logging
import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.models.embeddings.walks import Walks
from citehop.schemas import errors
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Snapshot
from citehop.schemas.recipes import built_in_recipes

WALK_VIEWS = ["deepwalk", *(f"deepwalk_{each}" for each in ("long", "wide", "wide_long", "reseeded", "no_coauthors"))]
WALK_VIEWS.append("node2vec")
SMALL = {f"{view}.{setting}": value for view in WALK_VIEWS for setting, value in (("dimensions", 16), ("length", 10))}
BUILT_IN = {name: settings for recipe in built_in_recipes() for name, settings in recipe.views.items()}
RUNS = [run | {"epochs": 3} for run in BUILT_IN["lightgcn_variants"]["runs"]]
SMALL |= {"lightgcn.epochs": 3, "lightgcn_variants.runs": RUNS, "bpr.dimensions": 8}


@pytest.fixture(scope="module")
def stack(ingested, scholarly, course_folder, tmp_path_factory):
    """`seed259` with small models, materialized on a graph with content."""
    pytest.importorskip("torch"), pytest.importorskip("implicit")
    store = Store(shutil.copytree(ingested, tmp_path_factory.mktemp("stack") / "store"))
    jobs.ingest(course_folder, content=scholarly.content(), store=store)
    jobs.define(overrides=SMALL, store=store)
    jobs.materialize("seed259", store=store)
    return store


def test_seed259_has_the_published_groups(stack):
    sizes = {view: len(columns) for view, columns in Catalog(stack).select("seed259").items()}
    assert sizes == {
        **{"lightgcn": 4, "counts": 18, "negative": 8, "lightgcn_variants": 43},
        **{"content_full": 4, "content_rich_full": 3 + 18},
        **{"bpr": 4, **dict.fromkeys(WALK_VIEWS, 11), "walk_ensemble": 11, "highorder": 24 + 45},
    }
    assert sum(sizes.values()) == 259
    assert sum(fitted.name == "LightGcn" for fitted in stack.manifest.fitted.values()) == 2


def test_seed259_compares_wide_content_at_its_full_width(tmp_path):
    rng = np.random.default_rng(0)
    content = rng.normal(size=(400, 300)).astype(np.float32)
    jobs.ingest(reads=pd.DataFrame({"author": range(400), "paper": range(400)}), content=content, store=tmp_path / "s")
    pairs = pd.DataFrame({"author": range(400), "paper": rng.permutation(400)})
    units = content / np.linalg.norm(content, axis=1, keepdims=True)
    catalog = Catalog(Store(tmp_path / "s"))
    of_kind = {catalog.settings[view]["kind"]: view for view in catalog.select("seed259")}
    for view, column in ((of_kind["content"], "score"), (of_kind["content_rich"], "top1")):
        found = jobs.export(view, pairs=pairs, to="pandas", store=tmp_path / "s")[f"{view}_{column}"]
        assert_allclose(found, (units * units[pairs.paper]).sum(axis=1), atol=1e-5)


def test_a_value_depends_on_the_snapshot_and_the_key_alone(stack):
    catalog = Catalog(stack)
    compute = OnDemand(ViewRunner(stack, Snapshot()), catalog, catalog.select("seed259"))
    table = stack.features("seed259", "test", to="arrow")
    stored = table.select(compute.names).to_pandas().to_numpy()
    author, paper = (stack.ids[side].encode(table[side]) for side in ("author", "paper"))
    assert np.isfinite(stored).all()
    for row in [*range(8), int(author.argmin()), int(paper.argmin())]:
        assert_array_equal(compute(Block(author[[row]], paper[[row]]))[:, 0], stored[row])


def test_derived_columns_are_what_they_say(stack):
    table = stack.features("seed259", "test")
    own = table[[f"{view}_author_z" for view in WALK_VIEWS]].to_numpy()
    assert_allclose(table["walks_z_std"], own.std(axis=1), atol=1e-5)
    assert_allclose(table["walks_z_agreement"], (own > 2).mean(axis=1), atol=1e-6)
    assert_allclose(table["lightgcn_variants_mean"], table.filter(regex=r"_mix\d_z$").mean(axis=1), atol=1e-5)
    assert_array_equal(table["missing_evidence"] == 3, table["has_local_evidence"] == 0)
    assert_array_equal(
        table["score_without_evidence"], table["lightgcn_author_pct"] * (1 - table["has_local_evidence"])
    )


def test_without_content_the_set_says_what_it_leaves_out_and_a_missing_extra_is_named(store, monkeypatch, caplog):
    monkeypatch.setitem(errors.EXTRA_MODULES, "gnn", "absent_module")
    with caplog.at_level(logging.INFO, "citehop"), pytest.raises(errors.MissingExtraError, match=r"pip install.*gnn"):
        jobs.materialize("seed259", store=store)
    assert "no content, so seed259 leaves out content_full, content_rich_full" in caplog.text


def test_statistics_of_any_other_kind_of_view(store, tmp_path):
    recipe = tmp_path / "views.toml"
    recipe.write_text(
        '[views.ranked]\nkind="relative"\nof={kind="counts"}\ncolumns=["apap"]\n[sets]\nboth=["counts","ranked"]'
    )
    jobs.define(recipe, store=store)
    table = jobs.export("both", store=store).to_pandas()
    one = table[table["author"] == table["author"][table["apap"].idxmax()]]
    assert one["apap"].corr(one["apap_author_z"]) == pytest.approx(1)
    assert one.sort_values("apap")["apap_author_pct"].is_monotonic_increasing


def test_exported_vectors_give_the_views_columns_and_are_not_trained_again(stack, cli, tmp_path, monkeypatch):
    gensim = pytest.importorskip("gensim")
    monkeypatch.setattr(Walks, "learn", None)
    cli("vectors", "deepwalk", "--out", tmp_path / "papers.bin", "--store", stack.path)
    cli("vectors", "deepwalk", "--out", tmp_path / "authors.parquet", "--side", "author", "--store", stack.path)
    papers = gensim.models.KeyedVectors.load_word2vec_format(tmp_path / "papers.bin", binary=True)
    authors = pd.read_parquet(tmp_path / "authors.parquet").set_index("author")["vector"]
    paper_out, author_out = (
        jobs.vectors("deepwalk", side=side, outputs=True, to="gensim", store=stack) for side in ("paper", "author")
    )
    for row in stack.features("deepwalk", "test").query("deepwalk_dot != 0").head(5).itertuples():
        author, paper = authors[row.author], papers[str(row.paper)]
        assert author @ paper == pytest.approx(row.deepwalk_dot, abs=1e-4)
        both_ways = author @ paper_out[str(row.paper)] + author_out[str(row.author)] @ paper
        assert both_ways == pytest.approx(row.deepwalk_score, abs=1e-4)


@pytest.mark.parametrize(
    ("words", "message"),
    [(["counts"], "has no vectors"), (["bfmr2vec"], "needs wrote"), (["bpr", "--outputs"], "no output vectors")],
)
def test_vectors_that_do_not_exist_are_refused(stack, cli, tmp_path, words, message):
    assert message in cli("vectors", *words, "--out", tmp_path / "v.parquet", "--store", stack.path, status=2).output


def test_an_id_with_a_space_is_refused_in_word2vecs_format(tmp_path):
    pytest.importorskip("gensim")
    reads = pd.DataFrame({"author": ["Ada L", "Bo"], "paper": ["p", "p"]})
    jobs.ingest(reads=reads, store=tmp_path / "store")
    with pytest.raises(errors.ConfigError, match="'Ada L'"):
        jobs.vectors("deepwalk", side="author", out=tmp_path / "v.txt", store=tmp_path / "store")
    assert not (tmp_path / "v.txt").exists()
