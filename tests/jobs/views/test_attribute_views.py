import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.schemas.errors import CitehopError, NotFoundError, ViewError
from citehop.schemas.graph import is_attribute

READS = [("ann", "p1", 2001), ("ann", "p1", 2002), ("ann", "p2", 2002), ("ann", "p3", 2003), ("bo", "p4", 2001)]
READS += [("bo", "p5", 2009), ("bo", "p2", 2001), ("bo", "p3", 2001)]
PAPERS = {"paper": ["p1", "p2", "p3", "p4", "p5"], "venue": ["ACL", "acl", "LREC", "ACL", "ACL"], "pages": range(5)}
PAPERS["keywords"] = ["a; b", "b", "c", "a; b; z", None]
VIEWS = """
[views.text]
kind = "attributes"
categories = ["venue", "author.lab"]
shares = ["paper.venue", "keywords"]

[views.own]
kind = "sql"
columns = { at_home = "Paper.Venue.lower() = author.lab", tagged = "list_contains(paper.keywords, 'z')" }

[views.long]
kind = "sql"
depends = ["counts"]
columns = { pages_a_reader = "paper.pages / paper_readers" }
"""


def define(store, text, folder):
    (folder / "views.toml").write_text(text)
    jobs.define(folder / "views.toml", store=store)


def pairs(text, **more):
    return pd.DataFrame([pair.split("-") for pair in text.split()], columns=["author", "paper"]).assign(**more)


@pytest.fixture
def small(tmp_path):
    reads, authors = pd.DataFrame(READS, columns=["author", "paper", "time"]), {"author": ["ann"], "lab": ["acl"]}
    jobs.ingest(reads=reads, papers=pd.DataFrame(PAPERS), authors=pd.DataFrame(authors), store=tmp_path / "store")
    define(tmp_path / "store", VIEWS, tmp_path)
    return Store(tmp_path / "store")


def exported(store, view, rows):
    jobs.add_pairs("rows", rows, store=store)
    return jobs.export(view, pairs="rows", store=store, to="pandas")


def test_values_worked_out_on_paper(small):
    rows = pairs("ann-p4 ann-p5 bo-p1 ann-new new-p3")
    text = exported(small, "text", rows)
    assert_allclose(text["venue_read_share"], [2 / 3, 2 / 3, 3 / 4, np.nan, np.nan])
    assert_allclose(text["keywords_read_share"], [2 / 3, np.nan, 2 / 4, np.nan, np.nan])
    assert list(pd.factorize(text["paper_venue__category"])[0]) == [0, 0, 0, -1, 1]
    assert list(text["author_lab__category"].isna()) == [False, False, True, False, True]
    own = exported(small, "own", rows)
    assert_allclose(own["at_home"], [1, 1, np.nan, np.nan, np.nan])
    assert_allclose(own["tagged"], [1, np.nan, 0, np.nan, 0])
    assert_allclose(exported(small, "long", rows)["pages_a_reader"], [3, 4, 0, np.nan, 1])


def test_a_snapshot_hides_reads_from_shares_and_the_attributes_of_what_it_does_not_know(small):
    hidden = exported(small, "text", pairs("ann-p2 bo-p5 bo-new", label=[1, 1, 0]))
    assert_allclose(hidden["venue_read_share"], [1 / 2, np.nan, np.nan])
    assert list(hidden["paper_venue__category"].isna()) == [False, True, True]
    dated = exported(small, "text", pairs("ann-p4 ann-p5", time=2003))
    assert_allclose(dated["venue_read_share"], [1, np.nan])


def test_only_a_change_to_an_attribute_that_a_view_uses_makes_it_stale(small):
    jobs.add_pairs("rows", pairs("ann-p2 bo-p1", label=[1, 0]), store=small)
    for view in ("text", "own", "long"):
        jobs.materialize(view, pairs="rows", store=small)

    def stale_after(**columns):
        return set(jobs.ingest(papers=pd.DataFrame({"paper": ["p1"], **columns}), store=small)["stale"])

    assert stale_after(colour="red", venue="ACL") == set()
    assert stale_after(pages=99) == {"rows.long"}
    assert stale_after(keywords="q") == {"rows.long", "rows.text", "rows.own"}


def test_a_python_view_sees_the_ids_and_just_the_attributes_that_it_uses(small):
    def labelled(graph, block, wanted):
        is_p4 = graph.ids("paper")[block.paper] == "p4"
        return {"x": graph.attribute(wanted)[block.paper] + 100 * is_p4}

    settings = {"columns": {"x": "x"}, "uses": ["paper.pages"], "store": small}
    jobs.define(labelled, params={"wanted": "paper.pages"}, **settings)
    assert_allclose(exported(small, "labelled", pairs("ann-p4 ann-p5 ann-new"))["x"], [103, 4, np.nan])
    jobs.define(labelled, params={"wanted": "paper.venue"}, **settings)
    with pytest.raises(ViewError, match=r"Add 'paper\.venue'"):
        jobs.export("labelled", pairs="rows", store=small)


def test_an_unknown_attribute_is_named_and_changes_nothing(small, tmp_path):
    before = small.manifest
    with pytest.raises(NotFoundError, match=r"named 'paper\.venu'.*paper\.venue.*view 'own'"):
        define(small, VIEWS.replace("Paper.Venue", "paper.venu"), tmp_path)
    assert small.manifest == before
    define(small, VIEWS.replace("Paper.Venue.lower() = author.lab", "paper.venue"), tmp_path)
    with pytest.raises(CitehopError, match='kind "attributes"'):
        exported(small, "own", pairs("ann-p4"))


def test_no_built_in_view_uses_an_attribute(small):
    catalog = Catalog(small)
    built_in = catalog.settings.keys() - {"text", "own", "long"}
    assert len(built_in) > 20 and not [name for name in built_in if any(map(is_attribute, catalog.view(name).uses))]


def test_a_model_of_categories_scores_the_same_after_an_ingest_adds_values(tmp_path):
    rng, store = np.random.default_rng(0), tmp_path / "store"
    reads = pd.DataFrame({"author": rng.integers(200, size=6000), "paper": rng.integers(400, size=6000)})
    papers = pd.DataFrame({"paper": range(400), "venue": [f"v{number % 20}" for number in range(400)]})
    jobs.ingest(reads=reads, papers=papers, store=store)
    define(store, '[views.kinds]\nkind = "attributes"\ncategories = ["venue"]', tmp_path)
    rows = pd.DataFrame({"author": rng.integers(200, size=3000), "paper": rng.integers(400, size=3000)})
    rows = rows.drop_duplicates()
    jobs.add_pairs("train", rows.assign(label=(rows["paper"] % 2).astype(int)), store=store)
    jobs.train("kinds", pairs=["train"], trees=5, leaves=2, store=store)
    asked = pd.DataFrame({"author": 0, "paper": range(40)})
    jobs.add_pairs("test", asked, store=store)
    before = jobs.score("kinds", store=store).table["score"].to_numpy()
    assert before[1::2].min() > before[::2].max()

    jobs.ingest(papers=pd.DataFrame({"paper": [0, 399], "venue": ["a first", "v1 again"]}), store=store)
    after = jobs.score("kinds", store=store).table["score"].to_numpy()
    assert_allclose(after[1:], before[1:])


@pytest.mark.parametrize("hiding", [{"label": 1}, {"time": 2005}])
def test_a_title_from_a_table_of_attributes_does_not_give_away_a_hidden_read(tmp_path, hiding):
    """Nobody has read p6, so it is not in the data. p5 is there only through the read that is asked about."""
    titles = ["sparse graphs", "sparse trees", "dense trees", "dense graphs", "sparse graphs", "sparse graphs"]
    papers = pd.DataFrame({"paper": [*PAPERS["paper"], "p6"], "title": titles, "year": 2000, "venue": "ACL"})
    reads = pd.DataFrame(READS, columns=["author", "paper", "time"])
    jobs.ingest(reads=reads, papers=papers, store=tmp_path / "store")
    views = '[views.text]\nkind = "attributes"\ncategories = ["venue"]\n'
    define(tmp_path / "store", f'{views}[sets]\nall = ["text", "venue_affinity", "content_rich"]', tmp_path)
    values = exported(tmp_path / "store", "all", pairs("bo-p5 bo-p6 bo-p1", **hiding))
    hidden, unread, known = values.drop(columns=["author", "paper", *hiding]).to_numpy(float)
    assert_allclose(hidden, unread)
    assert not np.allclose(known, unread, equal_nan=True)
