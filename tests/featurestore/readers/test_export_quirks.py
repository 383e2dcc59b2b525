"""Details of vendors' exports that one clean example of each does not show."""

import io
import json
import zipfile

import pandas as pd
import pytest

from citehop.schemas.errors import InputError

EDGES = "SELECT citing, cited FROM cites"
LENS = [
    {
        "lens_id": "001-00X",
        "title": "Shingle in winter",
        "year_published": 2018,
        "external_ids": [{"type": "doi", "value": "10.1000/a"}],
        "authors": [{"first_name": "Ed", "last_name": "Hale", "ids": [{"type": "magid", "value": "1"}]}],
        "references": [{"lens_id": "009-001"}],
    },
    {"lens_id": "002-001", "authors": [{"collective_name": "Coast Group"}], "references": [{"lens_id": "001-00X"}]},
]


@pytest.mark.parametrize("indent", [None, 1])
@pytest.mark.parametrize(
    "page",
    [LENS, {"total": 2, "data": LENS, "results": 2}, {"results": 2, "data": LENS}, {"query": "x", "works": LENS}],
)
def test_lens_json(write, ingest, page, indent):
    rows = ingest(write("lens.json", json.dumps(page, indent=indent)))
    assert rows(EDGES) == [("001-00X", "009-001"), ("002-001", "001-00X")]
    assert rows("SELECT author, paper FROM wrote") == [("Coast Group", "002-001"), ("Hale, Ed", "001-00X")]
    assert rows("SELECT year, doi FROM papers WHERE paper = '001-00X'") == [(2018, "10.1000/a")]


def test_json_saved_column_by_column_is_named(write, ingest):
    with pytest.raises(InputError, match='orient="records"'):
        ingest(write("lens.json", pd.DataFrame(LENS).to_json()))


def test_opencitations_index_by_omid_and_single_authors(write, ingest):
    meta = (
        "id,title,author,pub_date\n"
        'omid:br/061 doi:10.1000/a,Shingle,"Hale, Ed [omid:ra/061]",2018\n'
        'omid:br/062 pmid:5,Dunes,"Wu, Yi [orcid:0000-0001 omid:ra/062]",2019\n'
    )
    index = write("index.csv", "id,citing,cited,creation\noci:062-061,omid:br/062,omid:br/061,2019\n")
    rows = ingest(write("meta.csv", meta), cites=index)
    assert rows(EDGES) == [("omid:br/062", "10.1000/a")]
    assert rows("SELECT name FROM authors") == [("Hale, Ed",), ("Wu, Yi",)]


def test_lists_as_r_writes_them(write, ingest):
    text = 'id,authors,references\nW1,Ed Hale,"c(""W9"", ""W8"")"\nW2,Yi Wu,W1\nW3,Yi Wu,character(0)\n'
    assert ingest(write("r.csv", text))(EDGES) == [("W1", "W8"), ("W1", "W9"), ("W2", "W1")]


def test_scopus_names_after_initials_and_placeholders(write, ingest):
    text = (
        "EID,Authors,Title,Year,Abstract,References\n"
        'A,"E., Hale, Ed; Y.-H., Wu, Yi",Shingle in winter,2018,[No abstract available],\n'
        'B,"Y.-H., Wu, Yi",[No title available],2019,Sand,"Hale E., Shingle in winter, Coast, (2018)"\n'
    )
    rows = ingest(write("s.csv", text))
    assert rows(EDGES) == [("B", "A")]
    assert rows("SELECT name FROM authors") == [("Hale, Ed",), ("Wu, Yi",)]
    assert rows("SELECT title, abstract FROM papers") == [("Shingle in winter", None), (None, "Sand")]


def test_ris_without_types(write, ingest):
    record = "TI  - {}\nAU  - Hale E.\nPY  - 2018\nDO  - 10.1000/{}\nN1  - References: {}\nER  - \n\n"
    text = record.format("Shingle", "a", "10.1000/x") + record.format("Dunes", "b", "Hale E., Shingle (2018) Coast")
    assert ingest(write("s.ris", text))(EDGES) == [("10.1000/a", "10.1000/x"), ("10.1000/b", "10.1000/a")]


def test_an_opendocument_sheet(write, ingest):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    cells = [("id", "authors", "references"), ("A", "Hale, Ed; Wu, Yi", "X; Y"), ("B", "Wu, Yi", "A")]
    sheet = "".join(f"<table:table-row>{''.join(map(cell.format, row))}</table:table-row>" for row in cells)
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    book = io.BytesIO()
    with zipfile.ZipFile(book, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml",
            f"<office:document-content {spaces}><office:body><office:spreadsheet>"
            f'<table:table table:name="Papers">{sheet}</table:table>'
            "</office:spreadsheet></office:body></office:document-content>",
        )
    assert ingest(write("p.ods", book.getvalue()))(EDGES) == [("A", "X"), ("A", "Y"), ("B", "A")]


BIBTEX = (
    "@ARTICLE{%s,\nauthor={Hale, E.},\ndoi={10.1000/a},\nabstract={%s},\nreferences={10.1000/x},\nsource={%s},\n}\n"
)


@pytest.mark.parametrize(
    ("key", "abstract"), [("Hale, Jr.2018", "Mud"), ("H", "A set {a, b"), ("H", "A set a, b} of mud")]
)
def test_scopus_bibtex_with_unescaped_marks(write, ingest, key, abstract):
    assert ingest(write("s.bib", BIBTEX % (key, abstract, "Scopus")))(EDGES) == [("10.1000/a", "10.1000/x")]


def test_a_stray_brace_loses_no_references_in_silence(write, ingest):
    whole = BIBTEX % ("H", "Mud", "Mine")
    assert ingest(write("a.bib", whole + "\n" + whole[1:]))(EDGES) == [("10.1000/a", "10.1000/x")]
    with pytest.raises(InputError, match="a brace ends this entry before its last fields"):
        ingest(write("b.bib", whole + BIBTEX % ("I", "A set a, b} of mud", "Mine")))
