import json
from datetime import date, datetime

import pandas as pd
import pytest

USUAL = "SELECT venue, keywords, institutions FROM papers WHERE title = 'Tides'"
BASE = "id,title,year,authors,references"


def as_json(**fields):
    return json.dumps([{"title": "Tides", **fields}])


WAVES_AND_SAND = [{"display_name": "waves", "score": 0.5}, {"display_name": "wet sand"}]
OPENALEX = {
    "id": "https://openalex.org/W1",
    "publication_year": 2018,
    "referenced_works": ["https://openalex.org/W2"],
    "primary_location": {"is_oa": True, "source": {"id": "S1", "display_name": "Shore & Sea"}},
    "keywords": WAVES_AND_SAND,
    "authorships": [
        {"author": {"id": f"A{number}"}, "institutions": [{"display_name": name}]}
        for number, name in enumerate(["Univ A, Oslo", "Lab B", "Lab B"])
    ],
}
EXPORTS = {
    "vispub.csv": f"{BASE},Conference,Author Keywords,First Author Affiliation\n"
    'p1,Tides,2018,Ann Lee,p2,Shore &amp; Sea,"waves, wet sand","Univ A, Oslo|c|;;Lab B;"\n',
    "scopus.csv": f"{BASE},Source title,Author Keywords,Index Keywords,Affiliations,Source\n"
    'p1,Tides,2018,Ann Lee,p2,Shore & Sea,waves; wet sand,other,"Univ A, Oslo; Lab B",Scopus\n',
    "pandas.csv": pd.DataFrame([{"title": "Tides", **OPENALEX}]).to_csv(),
    "openalex.json": as_json(**OPENALEX),
    "crossref.json": as_json(
        DOI="10.9999/a",
        author=[{"family": "Lee", "affiliation": [{"name": "Univ A, Oslo"}, {"name": "Lab B"}]}],
        reference=[{"DOI": "10.9999/b"}],
        keywords=["waves", "wet sand"],
        **{"container-title": ["Shore &amp; Sea"]},
    ),
    "aminer.json": as_json(
        id=1,
        authors=[{"name": "Ann Lee", "org": "Univ A, Oslo"}, {"name": "Bo Yu", "org": "Lab B"}],
        references=[2],
        venue={"raw": "Shore & Sea", "id": 7},
        keywords=["waves", "wet sand", ""],
    ),
    "wos.txt": "FN Clarivate\nVR 1.0\nPT J\nAU Lee, A\nTI Tides\nSO Shore & Sea\nDE waves; wet\n   sand\n"
    "C1 [Lee, A; Yu, B] Univ A, Oslo\n   [Yu, B] Lab B\nCR Hale E, 2001, NOTES, V2, P1\nUT WOS:1\nER\nEF\n",
    "a.bib": "@article{a,\n author={Lee, Ann},\n title={Tides},\n journal={Shore \\& {S}ea},\n cites={b},\n"
    " keywords={waves, wet sand},\n affiliation={Univ A, Oslo; Lab B},\n}\n",
    "a.ris": "TY  - JOUR\nAU  - Lee, Ann\nTI  - Tides\nT2  - Shore & Sea\nKW  - waves\nKW  - wet sand\n"
    "AD  - Univ A, Oslo\nAD  - Lab B\nCR  - 10.9999/b\nER  - \n",
}


@pytest.mark.parametrize("name", EXPORTS)
def test_the_usual_attributes_are_the_same_in_every_format(write, ingest, name):
    rows = ingest(write(name, EXPORTS[name]))
    assert rows(USUAL) == [("Shore & Sea", ["waves", "wet sand"], ["Univ A, Oslo", "Lab B"])]


def test_a_column_gets_the_narrowest_type_that_loses_nothing(write, ingest):
    columns = {
        "Times Cited": (["12.0", "NA"], [12, None]),
        "zip": (["0150", "7491"], ["0150", "7491"]),
        "long": (["1" * 25, "2"], ["1" * 25, "2"]),
        "share": (["0.5", "1e-05"], [0.5, 1e-5]),
        "comma": (['"0,5"', "2"], [0.5, 2.0]),
        "thousands": (['"1,234"', "2"], ["1,234", "2"]),
        "arxiv id": (["2101.00010", "2101.1"], ["2101.00010", "2101.1"]),
        "isOpen": (["TRUE", "false"], [True, False]),
        "region": (["EU", "NA"], ["EU", "NA"]),
        "added": (["31.01.2024", ""], [date(2024, 1, 31), None]),
        "seen": (["2024-01-31T09:30:00", "2024-02-01"], [datetime(2024, 1, 31, 9, 30), datetime(2024, 2, 1)]),
        "venue": (["2019", "2020"], ["2019", "2020"]),
        "codes": (["\"['a', 'b']\"", "[]"], [["a", "b"], None]),
        "tags": (["a|b", "c"], [["a", "b"], ["c"]]),
    }
    lines = [f"p{n},T,2018,Ann Lee,p9," + ",".join(cells[n] for cells, _ in columns.values()) for n in (0, 1)]
    ingest(write("p.csv", "\n".join([",".join([BASE, *columns]), *lines])))
    papers = ingest.store.sql("FROM papers WHERE paper < 'p9'", to="arrow").to_pydict()
    names = {"Times Cited": "times_cited", "arxiv id": "arxiv_id", "isOpen": "is_open"}
    assert {name: repr(papers[names.get(name, name)]) for name in columns} == {
        name: repr(values) for name, (_, values) in columns.items()
    }


@pytest.mark.parametrize(
    ("cells", "terms"),
    [
        ([*["a|b"] * 4, "Art, Modern"], [*[["a", "b"]] * 4, ["Art, Modern"]]),
        (["a, b", "c, d", "e; f"], [["a", "b"], ["c", "d"], ["e", "f"]]),
        (["Art, Modern", "Art, Modern", "a; Art, Modern"], [["Art, Modern"], ["Art, Modern"], ["a", "Art, Modern"]]),
    ],
)
def test_the_whole_column_tells_whether_commas_part_its_terms(write, ingest, cells, terms):
    lines = [f'p{n},T{n},2018,Ann Lee,q,"{cell}"' for n, cell in enumerate(cells)]
    rows = ingest(write("p.csv", "\n".join([f"{BASE},genres", *lines])))
    assert [genres for (genres,) in rows("SELECT genres FROM papers WHERE paper < 'q' ORDER BY paper")] == terms


def test_a_missing_value_stays_missing_when_its_column_widens_to_lists(write, ingest):
    ingest(write("a.csv", f"{BASE},lab\np1,Tides,2018,Ann Lee,q,None\np2,Kelp,2018,Bo Yu,q,Sea\n"))
    rows = ingest(write("b.csv", f"{BASE},lab\np3,Sand,2018,Ann Lee,q,\"['a', 'b']\"\n"))
    assert rows("SELECT lab FROM papers WHERE paper < 'q' ORDER BY paper") == [(None,), (["Sea"],), (["a", "b"],)]


def test_names_that_collide_are_all_kept(write, ingest):
    header = ",id,name,Title,authors,references,Note,note,note,2020 uses,batch,record"
    rows = ingest(write("p.csv", f"{header}\n0,p1,Tides,Dr,Ann Lee,p2,a,b,c,4,5,6\n"), columns={"title": "name"})
    [row] = ingest.store.sql("FROM papers WHERE paper = 'p1'", to="arrow").drop_columns(["year", "doi"]).to_pylist()
    own = {"paper": "p1", "title": "Tides", "abstract": None, "paper_title": "Dr"}
    assert row == {**own, "note": "a", "note_2": "b", "note_3": "c", "_2020_uses": 4, "batch": 5, "record": 6}
    assert rows("SELECT note FROM papers WHERE paper = 'p2'") == [(None,)]


def test_the_latest_batch_that_says_anything_holds(write, ingest):
    ingest(write("a.csv", f"{BASE},venue,pages\np1,Tides,2018,Ann Lee,p2,Old,12\np3,Kelp,2018,Bo Yu,p2,Sea,7\n"))
    rows = ingest(write("b.csv", f"{BASE},venue,pages,lang\np1,Tides,2018,Ann Lee,p2,New,,en\np4,X,,Bo Yu,p2,,1-9,\n"))
    assert rows("SELECT venue, pages, lang FROM papers WHERE title IS NOT NULL ORDER BY paper") == [
        ("New", "12", "en"),
        ("Sea", "7", None),
        (None, "1-9", None),
    ]


def test_a_later_copy_of_an_openalex_work_replaces_its_attributes(write, ingest):
    first = {"title": "Tides", **OPENALEX, "biblio": {"volume": "12"}, "updated_date": "2024-05-01"}
    second = first | {"keywords": [], "biblio": {"volume": "13"}, "updated_date": "2024-06-01"}
    other = first | {"id": "https://openalex.org/W3"}
    rows = ingest(write("works.jsonl", "\n".join(map(json.dumps, [second, first, other]))))
    assert rows("SELECT keywords, biblio_volume FROM papers WHERE paper = 'W1'") == [(None, 13)]


def test_records_that_the_first_release_read_are_named_as_lacking_attributes(write, ingest, caplog):
    first = write("a.csv", f"{BASE}\np1,Tides,2018,Ann Lee,p2\n")
    ingest(first)
    with ingest.store.editing() as draft:
        draft.dataset.sources[0].reader_version = 1
    ingest(write("b.csv", f"{BASE},venue\np3,Kelp,2018,Bo Yu,p2,Sea\n"))
    assert "The papers of a.csv have no venues" in caplog.text
    caplog.clear()
    ingest(first)
    assert "no venues" not in caplog.text
