"""Declared relations: their paths against dense products, their life in a store, and what is refused."""

import shutil

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.server.board import Board
from citehop.jobs.server.requests import PairsRequest
from citehop.jobs.server.service import Service
from citehop.schemas.errors import CitehopError
from citehop.schemas.manifest import Snapshot

PAPERS = pd.DataFrame(
    [
        ("p1", 2000, "ACL", "parsing; trees", "MIT", "Ann A", ""),
        ("p2", 2001, "acl", "Parsing", "CMU", "Bo B", "p1"),
        ("p3", 2002, "EMNLP", "trees; search", "MIT", "Cy C", "p1; p2"),
        ("p4", 2003, "NAACL", "search; robots", "ETH", "Ann A", "p3"),
    ],
    columns=["id", "year", "venue", "keywords", "institutions", "authors", "references"],
)
TAGS = "paper,tag,weight\np1,x,1\np2,x,3\np2,y,1\np3,y,0.5\np3,y,1.5\np4,y,0\np9,x,7\n"
OWN = """
[relations.T]
from = "paper"
to = "tag"
file = "tags.csv"
[views.tagged]
kind = "paths"
paths = { tagged = "R T T.T" }
[views.by_venue]
kind = "paths"
normalisation = "none"
paths = { by_venue = "R V V.T", by_keyword = "R K K.T", by_institution = "I I.T R" }
"""
EVERY_PAIR = pd.MultiIndex.from_product([["Ann A", "Bo B", "Cy C"], PAPERS.id], names=["author", "paper"])
READS = np.array([[0, 0, 1, 0], [1, 0, 0, 0], [1, 1, 0, 0]])


@pytest.fixture(scope="module")
def made(tmp_path_factory):
    folder = tmp_path_factory.mktemp("relations")
    (folder / "tags.csv").write_text(TAGS)
    (folder / "own.toml").write_text(OWN)
    jobs.ingest(PAPERS, store=folder / "store", text_model="none")
    jobs.add_pairs("test", EVERY_PAIR.to_frame(index=False), store=folder / "store")
    jobs.define(folder / "own.toml", store=folder / "store")
    return folder


@pytest.fixture
def project(made, tmp_path):
    return shutil.copytree(made, tmp_path / "project")


def values(project, view):
    table = jobs.export(view, pairs="test", store=project / "store")
    return {column: table[column].to_numpy().reshape(3, 4) for column in table.column_names[2:]}


def states(project):
    status = jobs.status(store=project / "store", to="pandas")
    return dict(zip(status.name, status.state, strict=True))


def edges_of(store, symbol, **snapshot):
    relation = store.graph(Snapshot(**snapshot), [symbol]).relations[symbol]
    rows, columns = relation.edges.tocoo().coords
    assert set(columns) == set(range(1, len(relation.names))), "a node with no edge has a column"
    return set(zip(store.ids[relation.source].decode(rows).to_pylist(), relation.names[columns], strict=True))


def by_rows(matrix):
    return matrix / np.maximum(matrix.sum(axis=1, keepdims=True), 1e-9)


def test_paths_over_attributes_and_weighted_edges_match_dense_products(project):
    venues, keywords = np.eye(3)[[0, 0, 1, 2]], np.array([[1, 1, 0, 0], [1, 0, 0, 0], [0, 1, 1, 0], [0, 0, 1, 1]])
    institutions, tags = np.array([[1, 0, 1], [0, 1, 0], [1, 0, 0]]), np.array([[1, 0], [3, 1], [0, 2], [0, 0]])
    found = values(project, "by_venue")
    assert_array_equal(found["by_venue"], READS @ venues @ venues.T)
    assert_array_equal(found["by_keyword"], READS @ keywords @ keywords.T)
    assert_array_equal(found["by_institution"], institutions @ institutions.T @ READS)
    assert_allclose(values(project, "tagged")["tagged"], by_rows(READS) @ by_rows(tags) @ by_rows(tags.T), rtol=1e-6)


def test_sql_shows_a_node_in_one_spelling(project):
    sizes = Store(project / "store").sql("SELECT venue, count(*) FROM relation_V GROUP BY 1 ORDER BY 1")
    assert sizes.to_numpy().tolist() == [["ACL", 2], ["EMNLP", 1], ["NAACL", 1]]


def test_relations_to_one_kind_share_their_nodes(project):
    likes = pd.DataFrame({"user": ["ann a", "Bo B", "Bo B"], "tags": [["Y"], ["a", "x"], []]})
    (project / "more.toml").write_text('[views.liked]\nkind = "paths"\nnormalisation = "none"\npaths.liked = "L T.T"')
    declared = {"L": {"from": "author", "to": "Tag", "file": likes}}
    assert jobs.define(project / "more.toml", relations=declared, store=project / "store") == ["L", "liked"]
    assert values(project, "liked")["liked"].tolist() == [[0, 1, 2, 0], [1, 3, 0, 0], [0, 0, 0, 0]]


def test_a_python_view_sees_the_relations_that_it_uses_and_no_others(project):
    def seen(graph, block):
        assert list(graph.relations) == ["T"]
        return {"seen": graph.relations["T"].edges.sum(axis=1)[block.paper]}

    jobs.define(seen, columns={"seen": "The weight of the paper's tags"}, uses=["T"], store=project / "store")
    assert values(project, "seen")["seen"][0].tolist() == [1, 4, 2, 0]


def test_an_edit_makes_stale_only_the_views_that_use_the_relation(project):
    store = Store(project / "store")
    jobs.add_pairs("held", pd.DataFrame({"author": ["Ann A"], "paper": ["p3"], "label": [1]}), store=store)
    for pairs in ("test", "held"):
        for view in ("tagged", "by_venue", "counts"):
            jobs.materialize(view, pairs=pairs, store=store)
    (project / "tags.csv").write_text("paper,tag\np1,x\np4,x\n")
    assert {name for name, state in states(project).items() if state == "stale"} == {"test.tagged", "held.tagged"}
    with pytest.raises(CitehopError, match="stale"):
        store.features("tagged", "test")
    assert values(project, "tagged")["tagged"][1].tolist() == [0.5, 0, 0, 0.5]
    assert {name for name, state in states(project).items() if state == "stale"} == {"held.tagged"}


def test_readers_see_an_edited_relation_at_once_and_write_nothing(project):
    store = Store(project / "store")
    service, request = Service(store, ["tagged"], Board(1)), PairsRequest(author=["Bo B"], paper=["p4"])

    def answers():
        [[in_sql]] = store.sql("SELECT features('tagged', 'Bo B', 'p4')['tagged']").to_numpy()
        service.refresh()
        return in_sql, service.answers.features(["tagged"], request)[0]["features"]["tagged"]

    assert answers() == (0, 0)
    files = {path: path.stat().st_mtime_ns for path in store.path.rglob("*")}
    (project / "tags.csv").write_text("paper,tag\np1,x\np4,x\n")
    assert answers() == (0.5, 0.5)
    assert {path: path.stat().st_mtime_ns for path in store.path.rglob("*")} == files
    (project / "tags.csv").write_text("paper,tag,weight\np1,x,heavy\n")
    with pytest.raises(CitehopError, match="line 2"):
        answers()
    assert not service.refresh()
    assert "line 2" in service.board.problem


def test_a_recommender_sees_an_edited_relation(project):
    def tagged(**settings):
        return jobs.recommender(store=project / "store", **settings).features("Bo B", ["p4"])["tagged"].item()

    assert tagged(features="tagged") == 0
    (project / "tags.csv").write_text("paper,tag\np1,x\np4,x\n")
    assert tagged() == 0.5


def test_a_relation_outlasts_its_file_and_follows_the_dataset(project):
    store = Store(project / "store")
    (project / "tags.csv").unlink()
    jobs.ingest(PAPERS[:1].assign(id="p9", references="p2"), store=store)
    jobs.gc(store=store, keep=0)
    assert not len(jobs.verify(store=store))
    found = store.sql("SELECT paper, tag, weight FROM relation_T").to_numpy().tolist()
    assert found == [["p1", "x", 1], ["p2", "x", 3], ["p2", "y", 1], ["p3", "y", 2], ["p9", "x", 7]]
    jobs.ingest(PAPERS[:3], store=store, replace=True)  # its ids may mean other papers there
    assert set(store.manifest.dataset.relations) == {"V", "K", "I"}


def test_appended_edges_keep_the_relations(store):
    tags = pd.DataFrame({"paper": [1, 99_999], "tag": [7, 7]})
    jobs.define(relations={"T": {"from": "paper", "to": "tag", "file": tags}}, store=store)
    assert edges_of(store, "T") == {(1, "7")}
    jobs.ingest(reads=pd.DataFrame({"author": [1], "paper": [99_999]}), store=store)
    assert edges_of(store, "T") == {(1, "7"), (99_999, "7")}


def test_drop_and_restore(project):
    store, before = project / "store", values(project, "tagged")["tagged"]
    assert jobs.drop("relation", "T", store=store) == ["relation T"]
    jobs.materialize("counts", pairs="test", store=store)  # which does not bring it back
    assert "relation_T" not in states(project)
    with pytest.raises(CitehopError, match="needs the relation T"):
        values(project, "tagged")
    with pytest.raises(CitehopError, match="V is built in"):
        jobs.drop("relation", "V", store=store)
    jobs.gc(store=store)
    jobs.restore(store=store)
    assert states(project)["test.tagged"] == "fresh"
    assert_array_equal(values(project, "tagged")["tagged"], before)


def test_no_output_replaces_an_edge_list(project):
    with pytest.raises(CitehopError, match="would overwrite"):
        jobs.export("tagged", pairs="test", out=project / "tags.csv", store=project / "store")


@pytest.mark.parametrize(
    ("text", "settings"),
    [
        ("p1 x\np2 y\np2 x\n", {}),
        ("Tags of 2024\n\nTag;Paper ID\r\nX;p1\r\ny;p2\r\n x ;p2\r\n;p3\r\nNA;p4\r\n", {}),
        (",doc,labels\n0,p1,x\n1,p2,x|y\n", {"list_separator": "|"}),
        ("a,b,c\nx,p1,?\nx,p2,?\ny,p2,?\n", {"columns": {"from": "b", "to": "a"}}),
    ],
)
def test_an_edge_list_as_people_save_it(project, text, settings):
    (project / "other.csv").write_text(text, "utf-8-sig")
    store = Store(project / "store")
    jobs.define(relations={"U": {"from": "paper", "to": "tag", "file": project / "other.csv", **settings}}, store=store)
    assert edges_of(store, "U") == {("p1", "x"), ("p2", "x"), ("p2", "y")}


@pytest.mark.parametrize(
    ("declaration", "message"),
    [
        ('[relations.U]\nfrom = "author"\nto = "tag"\nfile = "tags.csv"', "U: none of the ids.*'p1'.*'Ann A'"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"\nattribute = "venu"', "'venu'.*venue"),
        ('[relations.U]\nfrom = "author"\nto = "tag"\nattribute = "venue"', "through"),
        ('[relations.U]\nfrom = "paper"\nto = "author"\nattribute = "venue"', "new kind of node"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"', "either an attribute or a file"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"\nfile = "none.csv"', "none.csv: no such file"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"\nfile = "wide.csv"', "nothing tells which column"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"\nfile = "wide.csv"\ncolumns.weight = 3', "line 2: the weight '-1'"),
        ('[relations.U]\nfrom = "paper"\nto = "tag"\nfile = "wide.csv"\ncolumns.time = 3', "cannot be placed"),
        ('[relations.R]\nfrom = "paper"\nto = "tag"\nattribute = "venue"', "symbol 'R'"),
        ('[views.odd]\nkind = "paths"\npaths.odd = "R X X.T"', "relation.*'X'"),
        ('[views.odd]\nkind = "paths"\npaths.odd = "R V K.T"', "K.T starts from keywords, but the path is at venues"),
        ('[views.odd]\nkind = "paths"\npaths.odd = "R V"', "must end at papers"),
    ],
)
def test_a_wrong_declaration_is_named_and_changes_nothing(project, declaration, message):
    def contents():
        return {file: file.read_bytes() for file in (project / "store").rglob("*") if file.is_file()}

    (project / "wide.csv").write_text("p1,x,5\np2,x,-1\n")
    (project / "bad.toml").write_text(
        f'[relations.Good]\nfrom = "paper"\nto = "age"\nattribute = "Year"\n{declaration}'
    )
    jobs.define(project / "own.toml", store=project / "store")  # so that the store knows its new place
    before = contents()
    with pytest.raises(CitehopError, match=f"(?s){message}"):
        jobs.define(project / "bad.toml", store=project / "store")
    assert contents() == before


def test_a_paper_takes_its_edges_out_of_a_snapshot(project):
    store = Store(project / "store")
    jobs.add_pairs("held", pd.DataFrame({"author": ["Ann A"], "paper": ["p3"], "label": [1]}), store=store)
    for snapshot in ({"without": ("held",)}, {"before": 2003}):
        assert edges_of(store, "V", **snapshot) == {("p1", "acl"), ("p2", "acl"), ("p3", "emnlp")}
        assert edges_of(store, "I", **snapshot) == {("Ann A", "mit"), ("Bo B", "cmu"), ("Cy C", "mit")}
    assert ("Ann A", "eth") in edges_of(store, "I")


@pytest.mark.parametrize("times", [[2001, 2002], ["2001-12-31", "2002-01-01"], [20011231, 20020101]])
def test_timed_edges_follow_the_time_axis(project, times):
    store = Store(project / "store")
    tags = pd.DataFrame({"paper": "p1", "tag": ["early", "late"], "date": times})
    jobs.define(relations={"U": {"from": "paper", "to": "tag", "file": tags}}, store=store)
    assert [len(edges_of(store, "U", before=year)) for year in (2001, 2002, 2003)] == [0, 1, 2]


def test_affinity_matches_its_formulas(project):
    (project / "more.toml").write_text('[views.near]\nkind = "affinity"\nrelation = "T"')
    jobs.define(project / "more.toml", store=project / "store")
    found, tags = values(project, "near"), np.array([[1, 0], [3, 1], [0, 2], [0, 0]])
    spread, has_tags = by_rows(tags), np.where(tags.any(axis=1), 1, np.nan)
    wrote, cites = np.array([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]]), np.eye(4, k=-1)
    cites[2, 0] = 1
    node_reads, own = READS.sum(axis=0) @ spread, by_rows(wrote @ spread)
    as_lift = (spread / (node_reads / node_reads.sum() + 1e-4)).T * has_tags
    expected = {
        "reads": by_rows(READS @ spread) @ as_lift,
        "own": own @ as_lift,
        "flow": own @ by_rows(spread.T @ cites @ spread) @ by_rows(tags.T) * has_tags,
        "citers": own @ by_rows(cites.T @ spread).T,
        "size": np.tile(spread @ [2, 2] * has_tags, (3, 1)),
        "readers": np.tile(spread @ (node_reads / spread.sum(axis=0)) * has_tags, (3, 1)),
    }
    for column, wanted in expected.items():
        assert_allclose(found[f"near_{column}"], wanted, rtol=1e-5, err_msg=column)
