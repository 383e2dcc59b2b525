import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import InputError

READS = pd.DataFrame({"author": ["ann", "ann", "bo", "bo"], "paper": ["p1", "p2", "p2", "p3"]})


@pytest.fixture
def small(tmp_path):
    jobs.ingest(reads=READS, store=tmp_path / "store")
    return Store(tmp_path / "store")


def column(store, name, table="papers"):
    return store.sql(f"SELECT {name} FROM {table} ORDER BY {table[:-1]}", to="arrow")[0].to_pylist()


@pytest.mark.parametrize("missing", ["-", "None", "NA", "N/A"])
def test_a_word_for_a_missing_value_is_no_keyword_or_institution(small, tmp_path, missing):
    (tmp_path / "p.csv").write_text(f"paper,keywords,institutions\np1,ice; snow,Bern\np2,{missing},{missing}\n")
    jobs.ingest(papers=tmp_path / "p.csv", store=small)
    assert column(small, "keywords") == [["ice", "snow"], None, None]
    assert column(small, "institutions") == [["Bern"], None, None]


def test_tables_describe_the_ids_that_the_graph_has_and_add_none(small, cli, tmp_path):
    (tmp_path / "a.csv").write_text("Staff, 2024\n\nUser ID;Name;h-index\nbo;Bo Yu;7\nzed;Zed;1\n")
    before = small.manifest.graph_inputs()
    said = cli("ingest", "--authors", tmp_path / "a.csv", "--store", small.path).output
    assert "1 of the 2 rows" in said and "'zed'" in said
    assert small.sql("FROM authors", to="arrow").to_pydict() == {
        "author": ["ann", "bo"],
        "name": [None, "Bo Yu"],
        "h_index": [None, 7],
    }
    assert small.manifest.graph_inputs() == before
    jobs.ingest(reads=pd.DataFrame({"author": ["zed"], "paper": ["p1"]}), store=small)
    assert column(small, "h_index", "authors") == [None, 7, 1]


def test_a_frame_keeps_its_types_and_can_give_years(small):
    frame = pd.DataFrame(
        {
            "paper": ["p3", "p1"],
            "year": [2001, None],
            "price": [0.5, None],
            "open": [True, False],
            "added": pd.to_datetime(["2024-01-31 09:30", "2024-02-01 00:00"]),
            "Journal": pd.Categorical(["A", "B"]),
            "labels": [["x", "y"], []],
        }
    )
    jobs.ingest(papers=frame.set_index("paper"), store=small)
    [row] = small.sql("SELECT * EXCLUDE (title, doi, abstract) FROM papers WHERE paper = 'p3'", to="arrow").to_pylist()
    assert row == frame.iloc[0].rename({"Journal": "journal"}).to_dict() | {"venue": "A"}
    assert "years" in small.manifest.dataset.inputs


def test_ids_are_matched_as_people_write_them(tmp_path):
    ids = ["https://openalex.org/W1", "W2", "W3", "W4"]
    works = pd.DataFrame({"id": ids, "doi": ["", "10.1000/Ab", "", ""], "title": ["A", "B", "Sea-ice, again", "D"]})
    works = works.assign(authors=["Zoë Müller", "Bo Yu", "Bo Yu", "Bo Yu"], references="W4")
    spellings = ["https://openalex.org/w1", "https://doi.org/10.1000/aB", "sea ice again", "W9"]
    papers = pd.DataFrame({"id": spellings, "n": [1, 2, 3, 9]})
    authors = pd.DataFrame({"name": ["zoe muller"], "country": ["NO"]})
    jobs.ingest(works, papers=papers, authors=authors, store=tmp_path / "s", text_model="none")
    store = Store(tmp_path / "s")
    assert column(store, "n") == [1, 2, 3, None]
    assert column(store, "(name, country)::TEXT", "authors") == ["(Bo Yu, NULL)", "(Zoë Müller, NO)"]


def test_an_id_in_another_case_does_not_take_the_place_of_the_exact_one(small):
    jobs.ingest(papers=pd.DataFrame({"paper": ["p1", "P1", "P2"], "n": [1, 9, 2]}), store=small)
    assert column(small, "n") == [1, 2, None]


def test_edits_replace_and_deltas_add_and_both_can_be_undone(small, tmp_path):
    file = tmp_path / "papers.csv"

    def ingest(text):
        file.write_text(text)
        jobs.ingest(papers=file, store=small)

    ingest("paper,venue,old\np1,A,x\np2,B,y\n")
    ingest("paper,venue\np1,A\np2,\n")
    assert column(small, "venue") == ["A", None, None] and "old" not in small.sql("FROM papers")
    jobs.restore(store=small)
    assert column(small, "old") == ["x", "y", None]
    ingest("paper,venue\np3,C\n")
    ingest("paper,venue\np1,D\n")
    assert column(small, "venue") == ["D", "B", "C"]
    jobs.drop("source", small.sql("FROM sources")["name"].iloc[-1], store=small)
    assert column(small, "venue") == ["A", "B", "C"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("paper,venue\n17,A\n18,B\n", r"No row of .*t\.csv.*'17'.*'p1'"),
        ("code,venue\np1,A\n", "no column holds the papers' ids"),
        ("paper\np1\n", "no column besides"),
        ("paper,year\np1,2001\np2,soon\n", "line 3: the year 'soon'"),
    ],
)
def test_a_table_that_cannot_be_used_changes_nothing(small, tmp_path, text, message):
    (tmp_path / "t.csv").write_text(text)
    before = small.manifest, sorted(small.path.rglob("*.parquet"))
    with pytest.raises(InputError, match=message):
        jobs.ingest(papers=tmp_path / "t.csv", store=small)
    assert (small.manifest, sorted(small.path.rglob("*.parquet"))) == before
