import csv
import io

import pytest

from citehop.schemas.errors import InputError

OLD_DOI = "10.1002/(SICI)1(1996)7:1<50::AID-X1>3.0.CO;2-#"
FIRST = {
    "PT": "J",
    "AU": ["Alpha, A", "Beta, B"],
    "AF": ["Alpha, Ann", "Beta, Bo"],
    "TI": '"Open quote and more',
    "CR": [
        f"Old O, 1996, J OLD, V7, P50, DOI {OLD_DOI}",
        "Gamma C, 2001, J SYN, V1, P10",
        "Delta D, 2000, J SYN, V1, P1, DOI DOI 10.1000/d",
        "Eps E, 2000, J SYN, DOI [10.1000/e, DOI 10.1000/E]",
        "Zeta Z., 1990, A BOOK",
        "[Anonymous], 1990, THESIS",
    ],
    "J9": "J SYN",
    "PY": "2002",
    "VL": "2",
    "BP": "20",
    "DI": "10.1000/First",
    "Q7": "an unknown tag",
    "UT": "WOS:1",
}
SECOND = FIRST | {"AU": ["Gamma, C"], "AF": ["Gamma, Cy"], "TI": "Second", "PY": "2001", "VL": "1", "BP": "10"}
SECOND |= {"CR": ["Alpha A, 2002, J SYN, DOI [10.1000/preprint, DOI 10.1000/FIRST]"], "DI": "", "UT": "WOS:2"}
CITES = [
    ("10.1000/First", "10.1000/d"),
    ("10.1000/First", "10.1000/e"),
    ("10.1000/First", OLD_DOI),
    ("10.1000/First", "WOS:2"),
    ("10.1000/First", "ZETA Z, 1990, A BOOK"),
    ("WOS:2", "10.1000/First"),
]


def joined(value, separator):
    return value if isinstance(value, str) else separator.join(value)


def tagged(*records):
    fields = ([tag + " " + joined(value, "\n   ") for tag, value in one.items() if value] for one in records)
    return "\ufeffFN Web of Science\nVR 1.0\n" + "".join("\n".join(one) + "\nER\n\n" for one in fields) + "EF\n"


def cells(*records):
    return [list(records[0]), *([joined(value, "; ") for value in one.values()] for one in records)]


def tabbed(*records):
    return "".join("\t".join(row) + "\t\r\n" for row in cells(*records))


def resaved(*records):
    text = io.StringIO()
    csv.writer(text).writerows(cells(*records))
    return text.getvalue()


@pytest.mark.parametrize(
    "content",
    [
        tagged(FIRST, SECOND),
        tagged(FIRST) + tagged(SECOND, FIRST),
        tabbed(FIRST, SECOND).encode("utf-8-sig"),
        tabbed(FIRST, SECOND).encode("utf-16"),
        resaved(FIRST, SECOND),
    ],
    ids=["tagged", "joined batches", "tabs", "utf-16", "csv"],
)
def test_every_form_gives_the_same_dataset(write, ingest, content):
    rows = ingest(write("savedrecs.txt", content))
    assert rows("SELECT citing, cited FROM cites") == CITES
    assert rows("SELECT author FROM authors") == [("Alpha, Ann",), ("Beta, Bo",), ("Gamma, Cy",)]
    assert rows("SELECT title, year FROM papers WHERE doi = '10.1000/first'") == [(FIRST["TI"], 2002)]


def test_authors_and_titles_agree_with_wosfile(write, ingest):
    wosfile = pytest.importorskip("wosfile")
    path = write("savedrecs.txt", tagged(SECOND | {"TI": ["Of two", "lines"], "Q7": ""}, FIRST | {"Q7": ""}))
    expected = {(record["TI"], name) for record in wosfile.records_from(str(path)) for name in record["AF"]}
    assert set(ingest(path)("SELECT title, author FROM wrote JOIN papers USING (paper)")) == expected


def test_a_new_batch_under_the_old_name_adds(write, ingest):
    ingest(write("savedrecs.txt", tagged(FIRST)))
    assert ingest(write("savedrecs.txt", tagged(SECOND)))("SELECT citing, cited FROM cites") == CITES


def test_a_folder_of_batches(write, ingest):
    write("notes.txt", "Searched on a Monday\n")
    write("later/savedrecs (1).txt", tabbed(SECOND))
    assert ingest(write("savedrecs.txt", tagged(FIRST)).parent)("SELECT citing, cited FROM cites") == CITES


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (tagged(FIRST)[:-8], "line 3: this record has no closing ER"),
        (tagged(FIRST, SECOND).replace("ER\n", "", 1), "line 3: this record has no closing ER"),
        (tabbed(FIRST, SECOND)[:-30], "line 3: expected 12 columns"),
    ],
    ids=range(3),
)
def test_an_incomplete_export_is_named(write, ingest, content, message):
    with pytest.raises(InputError, match=message):
        ingest(write("savedrecs.txt", content))


def test_an_export_without_cited_references_is_named(write, ingest, caplog):
    ingest(write("savedrecs.txt", tagged(FIRST | {"CR": ""})))
    assert "no references in" in caplog.text
    assert "cited references (CR)" in caplog.text
