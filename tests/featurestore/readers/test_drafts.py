import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.featurestore.drafts import DraftReader
from citehop.featurestore.readers.pools import read_pool
from citehop.featurestore.readers.works import Work
from citehop.schemas.errors import InputError

OUTSIDE = "Lund J., Salt marshes of the northern coast, Shore Studies, 3, pp. 1-9, (1999)"
LIBRARY = f"""id,doi,title,year,author ids,authors,references
p1,10.9999/Tide,Tidal sorting of pebbles on beaches,2018,a1;a2,"Quill, Ada; Müller, Ben",
p2,,Lantern fish of the deep water,2020,a3,"Okoro, Chi","{OUTSIDE}"
p3,,Kelp census,2021,a4,"Okoro, Chi",p1
"""


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("drafts")
    (folder / "library.csv").write_text(LIBRARY, "utf-8")
    jobs.ingest(folder / "library.csv", store=folder / "store", text_model="none")
    return Store(folder / "store")


@pytest.fixture
def reader(store):
    return DraftReader(store)


def named(store, side, matrix):
    return [sorted(store.ids[side].decode(row.nonzero()[0]).to_pylist()) for row in matrix.toarray()]


@pytest.mark.parametrize(
    ("reference", "paper"),
    [
        ("p2", "p2"),
        ("https://doi.org/10.9999/TIDE", "p1"),
        ("Quill, A., & Muller, B. (2018). Tidal sorting of pebles on beaches. Shore Studies, 2, 1-5.", "p1"),
        ("Lund, J. (1999). Salt marshes of the northern coast. Shore Studies, 3, 1-9.", OUTSIDE),
    ],
)
def test_a_reference_is_found_in_any_spelling(store, reader, reference, paper):
    drafts = reader.read(pd.DataFrame({"id": [7], "title": ["Waves"], "references": [reference]}))
    assert named(store, "paper", drafts.references) == [[paper]]
    assert drafts.ids.to_pylist() == ["7"]


def test_authors_are_found_and_namesakes_are_not_guessed(store, reader, write):
    before = (store.path / "manifest.json").read_bytes()
    rows = 'Submission ID,Title,Author\nb,Waves,"ben MULLER; Nobody, N."\na,Tides,Chi Okoro\nc,Reefs,a4\n'
    drafts = reader.read(write("drafts.csv", rows))
    assert drafts.ids.to_pylist() == ["b", "a", "c"]
    assert named(store, "author", drafts.authors) == [["a2"], [], ["a4"]]
    assert named(store, "author", drafts.namesakes) == [["a2"], ["a3", "a4"], ["a4"]]
    assert drafts.unknown_authors == ["Nobody, N.", "Chi Okoro"]
    assert (store.path / "manifest.json").read_bytes() == before


def test_each_draft_may_part_its_authors_in_its_own_way(store, reader):
    teams = ["Quill, Ada; Müller, Ben", "Ada Quill, Ben Müller", "Ada Quill and Ben Müller", "van Dam, Jan Willem"]
    drafts = reader.read(pd.DataFrame({"id": list("abcd"), "title": "Waves", "authors": teams}))
    assert named(store, "author", drafts.authors) == [["a1", "a2"]] * 3 + [[]]
    assert drafts.unknown_authors == ["van Dam, Jan Willem"]


def test_each_draft_may_part_its_references_in_its_own_way(store, reader):
    cited = ["p1; p2", "p1, p2", "p1 p2 p9"]
    drafts = reader.read(pd.DataFrame({"id": list("abc"), "title": "Waves", "references": cited}))
    assert named(store, "paper", drafts.references) == [["p1", "p2"]] * 3
    assert drafts.unknown_references == ["p9"]


@pytest.mark.parametrize(("name", "fitting"), [("Quill, A.", ["a1"]), ("Quill AB", ["a1"]), ("Abe Quill", [])])
def test_initials_only_tell_who_may_be_an_author(store, reader, name, fitting):
    drafts = reader.of_works([Work("d", "", "Waves", None, "", [("", name)], None)])
    assert named(store, "author", drafts.namesakes) == [fitting]
    assert not drafts.authors.nnz


def test_a_draft_is_a_stored_paper_by_its_doi_or_title_but_not_by_its_id(store, reader):
    described = [("x", "10.9999/tide", "Other"), ("y", "", "Lantern Fish of the Deep Water."), ("p3", "", "Waves")]
    drafts = reader.of_works(Work(*fields, None, "", None, None) for fields in described)
    assert store.ids["paper"].decode(drafts.stored).to_pylist() == ["p1", "p2", None]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("id,title\n1,Waves\n1,Tides\n", "given to both"),
        ("title,abstract\nUntitled,On waves\nUntitled,On tides\n", "different abstracts"),
        ("id,title\n", "lists no papers"),
        ("1,2\n", "no list of"),
    ],
)
def test_a_bad_file_is_explained(reader, write, rows, message):
    with pytest.raises(InputError, match=message):
        reader.read(write("drafts.csv", rows))


def test_a_pool_without_columns_has_no_members():
    assert read_pool(pd.DataFrame()) == []
