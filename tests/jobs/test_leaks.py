"""Every built-in view, on a dataset that has some edges held out and on one that never had them."""

import tomllib
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pkgutil import iter_modules

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

from citehop import jobs
from citehop.data.scholarly import generate
from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.featurestore.pairsets import read_part
from citehop.jobs import views as families
from citehop.jobs.datasets.ingesting import ingest_inputs
from citehop.jobs.features.catalog import Catalog, declare_view
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.schemas.recipes import built_in_recipes

BUILT_IN = {name: settings for recipe in built_in_recipes() for name, settings in recipe.views.items()}
# Kinds that no recipe declares, and the pruned form of diffusion.
OWN = """
[views.own_paths]
kind = "paths"
paths = { own_reads = "R R.T R", own_team = "S R C.und", own_wrote = "W C" }
[views.own_venues]
kind = "paths"
paths = { own_venue = "R V V.T", own_read_venue = "ReadIn ReadIn.T:sym R" }
[views.own_keywords]
kind = "paths"
paths = { own_keyword = "R K:sym K.T", own_institution = "I I.T R" }
[views.own_attributes]
kind = "attributes"
categories = ["track"]
shares = ["track"]
[views.own_relative]
kind = "relative"
of = { kind = "paths", paths = { own_cited = "R C.und" } }
[views.own_sql]
kind = "sql"
depends = ["counts"]
columns = { own_sum = "apap + paper_readers" }
[views.own_python]
kind = "python"
file = "own.py"
function = "read"
columns = { own_read = "The label itself, if the snapshot lets it through" }
[views.own_pruned]
kind = "diffusion"
exact_up_to = 0
top_k = 20
"""
DECLARED = BUILT_IN | tomllib.loads(OWN)["views"]
VIEWS = list(DECLARED)
SMALL = {"dimensions": 8, "epochs": 2, "walks": 1, "length": 8, "topics": 6, "runs": [{"epochs": 2, "dimensions": 8}]}
# These describe a ranking query's candidates, so they are meant to depend on the other keys.
OF_THE_LIST = {"offers", "within"}
TIMED = next(recipe.sets["temporal"] for recipe in built_in_recipes() if "temporal" in recipe.sets)


@dataclass
class Worlds:
    full: Store  # has the held-out edges, which its pair set `held` must not see and `open` does
    clean: Store  # never had them
    clean_pairs: str = "open"


def prepared(folder, keys, *data, **inputs):
    folder.mkdir()
    (folder / "own.toml").write_text(OWN)
    (folder / "own.py").write_text(
        "def read(graph, block):\n    return {'own_read': graph.has_read(block.author, block.paper)}\n"
    )
    tracks = pd.DataFrame({"paper": range(901), "track": [f"Track {paper % 5}" for paper in range(901)]})
    jobs.ingest(*data, papers=tracks, store=folder / "store", **inputs)
    store = Store(folder / "store")
    overrides = {
        f"{name}.{setting}": value
        for name, settings in BUILT_IN.items()
        for setting, value in SMALL.items()
        if setting in getattr(type(declare_view(name, settings).params), "model_fields", ())
        or (setting == "runs" and setting in settings)
    }
    venues = pd.DataFrame({"paper": range(901), "venue": np.arange(901) % 7, "weight": 1 + np.arange(901) % 3})
    relations = {"ReadIn": {"from": "author", "to": "venue", "file": venues, "through": "reads"}}
    if data:
        relations["ReadIn"] |= {"file": None, "attribute": "venue"}
    else:
        relations["V"] = {"from": "paper", "to": "venue", "file": venues}
    jobs.define(folder / "own.toml", overrides=overrides, relations=relations, store=store)
    jobs.add_pairs("open", keys.drop(columns="label"), store=store)
    jobs.add_pairs("held", keys, store=store)
    return store


def with_non_edges(positives, reads, rng):
    drawn = zip(*(rng.choice(side, 200) for side in np.array(sorted(reads)).T), strict=True)
    rows = [(*pair, 1) for pair in sorted(positives)] + [(*pair, 0) for pair in sorted(set(drawn) - reads)]
    return pd.DataFrame(rows, columns=["author", "paper", "label"])


def edge_list_worlds(folder, graph, rng):
    reads = pd.DataFrame(graph.reads, columns=["author", "paper"]).sample(frac=1, random_state=0)
    # Both worlds must know the same ids, so no node loses its first edge.
    is_held = reads.duplicated("author") & reads.duplicated("paper") & (rng.random(len(reads)) < 0.2)
    kept, held = reads[~is_held], reads[is_held]
    keys = with_non_edges(set(map(tuple, reads[is_held].to_numpy())), set(map(tuple, graph.reads)), rng)
    others = {
        "cites": pd.DataFrame(graph.cites, columns=["citing", "cited"]),
        "coauthors": pd.DataFrame(graph.coauthors, columns=["author", "coauthor"]),
        "content": graph.content(8),
    }
    repeated = pd.concat([kept, held, held])
    full, clean = (prepared(folder / n, keys, reads=rows, **others) for n, rows in (("a", repeated), ("b", kept)))
    return Worlds(full, clean)


def bibliography_worlds(folder, graph, rng, *, titled=False):
    authors = [graph.wrote[graph.wrote[:, 1] == paper, 0].tolist() for paper in range(graph.n_papers)]
    references = [graph.cites[graph.cites[:, 0] == paper, 1].tolist() for paper in range(graph.n_papers)]

    def made_by(papers):
        return {(author, cited) for paper in papers for author in authors[paper] for cited in references[paper]}

    first_late = graph.n_papers * 4 // 5
    known = {author for team in authors[:first_late] for author in team}
    late = [paper for paper in range(first_late, graph.n_papers) if known.issuperset(authors[paper])]
    if titled:  # a held-out paper keeps its text for those who cite it
        late = sorted(set(late) - set(graph.cites[:, 1]))
    earlier = made_by(set(range(graph.n_papers)) - set(late))
    held = {paper for paper in late if made_by([paper]) - earlier}
    keys = with_non_edges(made_by(held) - earlier, made_by(range(graph.n_papers)), rng)
    keys["author"] = keys.author.map("Author {}".format)

    def table(without):
        def joined(lists, form):
            return ["" if p in without else "; ".join(map(form.format, some)) for p, some in enumerate(lists)]

        columns = {"authors": joined(authors, "Author {}"), "references": joined(references, "{}")}
        columns["venue"] = joined(graph.topic[:, None], "Venue {}")
        columns["keywords"] = joined([[paper % 11, paper // 2] for paper in range(graph.n_papers)], "word {}")
        columns["institutions"] = joined([[paper // 3] for paper in range(graph.n_papers)], "Institute {}")
        if titled:
            columns["title"] = joined([[paper, *cited] for paper, cited in enumerate(references)], "term{}")
        return pd.DataFrame({"id": range(graph.n_papers), "year": graph.year, **columns})

    inputs = {} if titled else {"content": graph.content(8), "text_model": "none"}
    full, clean = (prepared(folder / n, keys, table(without), **inputs) for n, without in (("a", ()), ("b", held)))
    return Worlds(full, clean)


@pytest.fixture(scope="module", params=[edge_list_worlds, bibliography_worlds])
def worlds(request, tmp_path_factory):
    return request.param(tmp_path_factory.mktemp("worlds"), generate(40, 400, seed=3), np.random.default_rng(0))


@pytest.fixture(scope="module")
def event_worlds(tmp_path_factory):
    """Events among one kind of node. What is held out is the future, from the very time of the keys."""
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("events")
    events = pd.DataFrame(rng.integers([30, 30, 100], size=(900, 3)), columns=["author", "paper", "time"])
    keys = events[events.time >= 70].drop_duplicates(["author", "paper"]).assign(time=70, label=1)
    stores = []
    for name, rows in (("a", events), ("b", events[events.time < 70])):
        jobs.ingest(reads=rows, store=folder / name)
        ingest_inputs([], store=folder / name, shared_ids=True)
        jobs.add_pairs("held", keys, store=folder / name)
        jobs.add_pairs("open", keys.assign(time=100), store=folder / name)
        stores.append(Store(folder / name))
    return Worlds(*stores, clean_pairs="held")


def features(store, view, pairs):
    """The view's producer on the pair set's snapshot, and the pair set's keys."""
    catalog = Catalog(store)
    produce = OnDemand(ViewRunner.for_pairs(store, pairs), catalog, catalog.select(view))
    (part,) = (
        read_part(store.files, store.manifest.pairs[pairs], n) for n in range(len(store.manifest.pairs[pairs].parts))
    )
    return produce, part.block(store.ids, store.time_axis)


def values(store, view, pairs):
    produce, block = features(store, view, pairs)
    return produce(block)


def some_of(block, chosen):
    keys = {side: getattr(block, side) for side in ("author", "paper", "time", "query", "horizon")}
    return replace(block, **{side: column[chosen] for side, column in keys.items() if column is not None})


@pytest.mark.parametrize("view", [view for view in VIEWS if view not in (*TIMED, "words")])
def test_neither_held_out_edges_nor_other_keys_change_a_view(worlds, view):
    check(worlds, view)


def test_neither_held_out_papers_nor_other_keys_change_the_view_of_words(tmp_path):
    worlds = bibliography_worlds(tmp_path, generate(40, 400, seed=3), np.random.default_rng(0), titled=True)
    assert not Catalog(worlds.full).lacking("words")
    check(worlds, "words")


@pytest.mark.parametrize("view", [*TIMED, "counts", "diffusion"])
def test_neither_the_future_nor_other_keys_change_a_view(event_worlds, view):
    check(event_worlds, view)


def check(worlds, view):
    catalog = Catalog(worlds.full)
    if catalog.lacking(view):
        pytest.skip("the view is for the other kind of dataset")
    extras = {catalog.view(name).extra for name in catalog.with_dependencies([view])} - {None}
    if extras and not all(map(find_spec, ("torch", "implicit"))):
        pytest.skip(f"the extra {min(extras)} is not installed")
    with use_threads(1):  # lock-free SGD repeats itself only on one thread
        # The whole graph goes first, so that whatever it leaves in the store is there to leak.
        exposed, (produce, block) = values(worlds.full, view, "open"), features(worlds.full, view, "held")
        hidden = produce(block)
        assert_array_equal(hidden, values(worlds.clean, view, worlds.clean_pairs))
        if view != "offers":  # it looks at no edge
            assert not np.array_equal(hidden, exposed, equal_nan=True), "the held-out edges would not show"
        if view not in OF_THE_LIST:
            scattered = np.flatnonzero(np.random.default_rng(1).random(len(block)) < 0.2)
            for chosen in (scattered, np.flatnonzero(block.author == block.authors[20]), [len(block) - 1]):
                assert_array_equal(produce(some_of(block, chosen)), hidden[:, chosen])


def test_a_node_known_only_through_hidden_edges_looks_like_a_made_up_id(tmp_path):
    graph = generate(40, 400, seed=3)
    reads = pd.DataFrame([*graph.reads, (900, 5), (7, 900)], columns=["author", "paper"])
    keys = pd.DataFrame([(900, 5, 1), (7, 900, 1), (901, 5, 0), (7, 901, 0)], columns=["author", "paper", "label"])
    store = prepared(tmp_path / "a", keys, reads=reads, cites=pd.DataFrame(graph.cites, columns=["citing", "cited"]))
    pd.DataFrame({"paper": [5, 900], "own_column": [1.0, 2.0]}).to_parquet(tmp_path / "own.parquet")
    (tmp_path / "more.toml").write_text('[views.own_parquet]\nkind = "parquet"\nfile = "own.parquet"')
    jobs.define(tmp_path / "more.toml", store=store)
    schools = pd.DataFrame({"author": [7, 8, 900], "school": "a"})
    (tmp_path / "schools.toml").write_text('[views.own_schools]\nkind = "paths"\npaths.own_school = "A A.T R"')
    declared = {"A": {"from": "author", "to": "school", "file": schools}}
    jobs.define(tmp_path / "schools.toml", relations=declared, store=store)
    for features in ("default", "own_parquet", "own_venues", "own_schools"):
        found = jobs.export(features, pairs="held", store=store).to_pandas().iloc[:, 3:].to_numpy()
        assert_array_equal(found[:2], found[2:])


def test_every_kind_of_view_is_covered():
    kinds = {module.name for module in iter_modules(families.__path__) if not module.name.startswith("_")}
    covered = {settings["kind"] for settings in DECLARED.values()}
    assert kinds - covered == {"parquet"}  # a user's own columns, which see no graph


def test_shuffled_labels_cannot_be_learned(store):
    quick = {"trees": 30, "learning_rate": 0.2, "folds": 3, "min_leaf_rows": 20, "store": store}
    honest = jobs.train("default", holdouts=1, holdout_share=0.3, **quick)
    rows = store.features("counts", honest["pairs"][0])[["author", "paper", "label"]]
    shuffled = rows.assign(label=np.random.default_rng(0).permutation(rows.label.to_numpy()))
    jobs.add_pairs("shuffled", shuffled, store=store)
    assert honest["auc"] > 0.85
    assert jobs.train("default", pairs="shuffled", name="shuffled", **quick)["auc"] == pytest.approx(0.5, abs=0.035)
