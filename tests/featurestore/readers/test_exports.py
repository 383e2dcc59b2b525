"""One small bibliography, as each vendor and tool would save it."""

import csv
import io
import json
import zipfile
from xml.sax.saxutils import escape

import pandas as pd
import pytest

from citehop.schemas.errors import InputError

TITLES = ["Gulls & terns of the north", "Eels in cold rivers", "A count of otters"]
TEAMS = [[("Äsh", "Ann"), ("Birch", "Bo")], [("Cole", "Cy")], [("Cole", "Cy"), ("Dale", "Di")]]
CITED = [[], [0], [0, 1]]
PAPERS = range(3)


def author_id(family):
    return str(7_000_000_000 + ord(family[0]))


def doi(i):
    return f"10.1000/w_{i}"


def as_csv(rows):
    text = io.StringIO()
    csv.writer(text).writerows(rows)
    return text.getvalue()


def old_reference(i):
    names = ", ".join(f"{family}, {given[0]}." for family, given in TEAMS[i])
    return f"{names}, {TITLES[i]} ({2001 + i}) Fauna, {i + 1} (2), pp. 10-19"


def new_reference(i, joint):
    names = joint.join(f"{family} {given[0]}." for family, given in TEAMS[i])
    return f"{names}, {TITLES[i]}, Fauna, {i + 1}, 2, pp. 10-19, ({2001 + i})"


def old_scopus(padded=False):
    rows = [["Authors", "Author(s) ID", "Title", "Year", "Funding Text 1", "Funding Text 2", "References", "EID"]]
    for i in PAPERS:
        names = ", ".join(f"{family} {given[0]}." for family, given in TEAMS[i])
        ids = "".join(f"{author_id(family)};" for family, _ in TEAMS[i])
        funding, references = ["Thanks, all."] * (1 + i), "; ".join([*map(old_reference, CITED[i]), "(2019)"])
        rows.append([names, ids, TITLES[i], 2001 + i, *funding, references, f"2-s2.0-{i}"])
    rows.append(["[No author name available]", "[No author id available]", "", "", "", "", "", "2-s2.0-9"])
    return [row + [""] * (9 - len(row)) for row in rows] if padded else rows


def new_scopus(joint):
    rows = [["Author full names", "Author(s) ID", "Title", "Year", "References", "EID"]]
    for i in PAPERS:
        names = "; ".join(f"{family}, {given} ({author_id(family)})" for family, given in TEAMS[i])
        ids = "; ".join(author_id(family) for family, _ in TEAMS[i])
        references = "; ".join(new_reference(j, joint) for j in CITED[i])
        rows.append([names, ids, TITLES[i], 2001 + i, references, f"2-s2.0-{i}"])
    return rows


def names(i, joint="; "):
    return joint.join(f"{family}, {given}" for family, given in TEAMS[i])


def dimensions():
    rows = [["About the data: exported today."], ["Publication ID", "Title", "PubYear", "Authors", "Cited references"]]
    for i in PAPERS:
        cited = ";".join(f"[{names(j)}]|[ur.1; ur.2]|Fauna|2001|1|2|10-19|{doi(j)}|pub.{j}|4" for j in CITED[i])
        rows.append([f"pub.{i}", TITLES[i], 2001 + i, names(i), cited])
    return rows


def wos_reference(i):
    family, given = TEAMS[i][0]
    return f"{family}, {given[0]}, {2001 + i}, FAUNA, V{i + 1}, P10"


def wos_sheet():
    header = ["Author Full Names", "Article Title", "Cited References", "Publication Year", "Early Access Date"]
    rows = [[*header, "Volume", "Start Page", "UT (Unique ID)"]]
    for i in PAPERS:
        dates = ["", "MAR 2003"] if i == 2 else [2001 + i, ""]
        rows.append([names(i), TITLES[i], "; ".join(map(wos_reference, CITED[i])), *dates, i + 1, 10, f"WOS:{i}"])
    return rows


def workbook(rows):
    main = "http://schemas.openxmlformats.org/spreadsheetml/2006/main"
    links = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"

    def cell(value):
        return (
            f'<c t="inlineStr"><is><t>{escape(value)}</t></is></c>'
            if isinstance(value, str)
            else f"<c><v>{value}</v></c>"
        )

    cells = "".join(f"<row>{''.join(map(cell, row))}</row>" for row in rows)
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w") as book:
        target = f'<Relationship Id="r" Type="{links}/officeDocument" Target="xl/workbook.xml"/>'
        book.writestr("_rels/.rels", f"<Relationships>{target}</Relationships>")
        sheets = '<sheets><sheet name="Data" sheetId="1" r:id="s"/></sheets>'
        book.writestr("xl/workbook.xml", f'<workbook xmlns="{main}" xmlns:r="{links}">{sheets}</workbook>')
        target = f'<Relationship Id="s" Type="{links}/worksheet" Target="worksheets/sheet1.xml"/>'
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{target}</Relationships>")
        book.writestr(
            "xl/worksheets/sheet1.xml", f'<worksheet xmlns="{main}"><sheetData>{cells}</sheetData></worksheet>'
        )
    return content.getvalue()


def by_r(rows):
    header, *body = ([f'"{cell}"' for cell in (*row, 'a \\"quote\\"; and more')] for row in rows)
    return "".join(";".join(row) + "\n" for row in [header, *([f'"{n}"', *row] for n, row in enumerate(body, 1))])


def latex(text):
    return text.replace("Ä", '{\\"A}').replace("&", "\\&").replace("_", "\\_")


def bibtex(from_wos):
    entries = []
    for i in PAPERS:
        values = {"Author": latex(names(i, "\n   and ")), "Title": f"{{{latex(TITLES[i])}}}", "Year": 2001 + i}
        if from_wos:
            cited = [f"{wos_reference(j)}, DOI {latex(doi(j))}." if j else f"{wos_reference(j)}." for j in CITED[i]]
            values |= {"Unique-ID": f"{{WOS:{i}}}", "Cited-References": "\n   ".join(cited)}
            values |= {"Volume": i + 1, "Pages": "10-19", "DOI": latex(doi(i))}
        else:
            values["references"] = "; ".join(map(old_reference, CITED[i]))
        entries.append(
            "@ARTICLE{Same2001,\n" + "".join(f"{name} = {{{value}}},\n" for name, value in values.items()) + "}\n"
        )
    return "Scopus\nEXPORT DATE: 1 May 2020\n\n" + "\n".join(entries)


def ris():
    lines = []
    for i in PAPERS:
        lines += ["TY  - JOUR", f"TI  - {TITLES[i]}", f"PY  - {2001 + i}///", f"DO  - {doi(i)}"]
        lines += [f"AU  - {family}, {given}" for family, given in TEAMS[i]]
        lines += ["N1  - References: " + "; \r\n".join(map(old_reference, CITED[i]))] * bool(CITED[i])
        lines += ["N1  - Export Date: 1 May 2020", "ER  -", ""]
    return "\ufeff" + "\r\n".join(lines)


def people(i, key):
    return [{key: author_id(family), "name": f"{given} {family}"} for family, given in TEAMS[i]]


SCHOLAR = [
    {
        "paperId": f"f{i}",
        "externalIds": {"DOI": doi(i)},
        "title": TITLES[i],
        "year": 2001 + i,
        "authors": people(i, "authorId"),
        "references": [{"paperId": f"f{j}" if j else None, "title": TITLES[j]} for j in CITED[i]],
    }
    for i in PAPERS
]
CROSSREF = [
    {
        "DOI": doi(i),
        "title": [TITLES[i].replace("&", "&amp;").replace("terns", "<i>terns</i>")],
        "issued": {"date-parts": [[2001 + i, 5]]},
        "author": [{"given": given, "family": family} for family, given in TEAMS[i]],
        "reference": [
            {"DOI": doi(j).upper()} if i == 1 else {"unstructured": new_reference(j, ", ")} for j in CITED[i]
        ],
    }
    for i in PAPERS
]
OPENALEX = pd.DataFrame(
    {
        "id": f"https://openalex.org/W{i}",
        "title": TITLES[i],
        "publication_year": 2001 + i,
        "authorships": [{"author": {"id": f"A{one['id']}", "display_name": one["name"]}} for one in people(i, "id")],
        "referenced_works": [f"https://openalex.org/W{j}" for j in (*CITED[i], 4285719527)],
    }
    for i in PAPERS
)
OPENCITATIONS = [("id", "title", "author", "pub_date")]
OPENCITATIONS += [(f"omid:br/0{i} doi:{doi(i)}", TITLES[i], names(i), f"{2001 + i}-05") for i in PAPERS]
LINKS = [("oci", "citing", "cited")]
LINKS += [("1-2", f"omid:br/0{i} doi:{doi(i)} pmid:1", f"doi:{doi(j)} omid:br/0{j}") for i in PAPERS for j in CITED[i]]
WITH_ENTITIES = [("doi", "title", "year", "authors", "references")]
WITH_ENTITIES += [
    (doi(i), escape(TITLES[i]), 2001 + i, names(i).replace("Ä", "&Auml;"), ";".join(map(doi, CITED[i]))) for i in PAPERS
]

EXPORTS = {
    "scopus to 2022": {"a.csv": as_csv(old_scopus())},
    "scopus to 2022, saved again": {"a.csv": as_csv(old_scopus(padded=True))},
    "scopus 2023": {"a.csv": as_csv(new_scopus(", "))},
    "scopus 2025": {"a.csv": as_csv(new_scopus("; "))},
    "scopus workbook": {"a.xlsx": workbook([["My search"], [], *new_scopus("; ")])},
    "scopus bibtex": {"a.bib": bibtex(from_wos=False)},
    "scopus ris": {"a.ris": ris()},
    "web of science workbook": {"a.xlsx": workbook(wos_sheet())},
    "web of science bibtex": {"a.bib": bibtex(from_wos=True)},
    "written by r": {"a.csv": by_r(wos_sheet())},
    "dimensions": {"a.csv": as_csv(dimensions())},
    "semantic scholar": {"a.json": json.dumps({"total": float("nan"), "data": [*SCHOLAR, None]})},
    "semantic scholar by pandas": {"a.csv": pd.DataFrame(SCHOLAR).to_csv()},
    "crossref": {"a.json": json.dumps({"status": "ok", "message": {"items": CROSSREF}}, indent=1)},
    "crossref, a work a line": {"a.jsonl": "\n".join(json.dumps({"status": "ok", "message": one}) for one in CROSSREF)},
    "openalex by pandas": {"a.csv": OPENALEX.to_csv()},
    "openalex by pandas from parquet": {"a.csv": pd.read_parquet(io.BytesIO(OPENALEX.to_parquet())).to_csv()},
    "opencitations": {"a.csv": as_csv(OPENCITATIONS), "b.csv": as_csv(LINKS)},
    "html entities": {"a.csv": as_csv(WITH_ENTITIES)},
}


def check(rows):
    titles = (
        "SELECT a.title, b.title AS t FROM cites JOIN papers a ON a.paper = citing JOIN papers b ON b.paper = cited"
    )
    assert set(rows(titles)) == {(TITLES[i], TITLES[j]) for i in PAPERS for j in CITED[i]}
    wrote = rows("SELECT name, title, year FROM wrote JOIN authors USING (author) JOIN papers USING (paper)")
    families = {family for team in TEAMS for family, _ in team}
    found = [(*families & set(name.replace(",", "").split()), title, year) for name, title, year in wrote]
    assert sorted(found) == sorted((family, TITLES[i], 2001 + i) for i in PAPERS for family, _ in TEAMS[i])
    assert rows("SELECT count(*), count(*) FILTER (name LIKE '%(%') FROM authors") == [(4, 0)]


@pytest.mark.parametrize("form", EXPORTS)
def test_every_export_gives_the_same_graph(write, ingest, form):
    check(ingest(*(write(name, content) for name, content in EXPORTS[form].items())))


def test_a_parquet_snapshot_holds_more_than_works(write, ingest):
    others = pd.DataFrame({"id": ["https://openalex.org/A1"], "display_name": ["Ann Äsh"], "works_count": [1]})
    write("authors/part_0.parquet", others.to_parquet())
    rows = ingest(write("works/part_0.parquet", OPENALEX.to_parquet()).parents[1])
    check(rows)
    assert rows("SELECT paper FROM papers") == [("W0",), ("W1",), ("W2",)]


def test_a_library_without_references_describes_an_edge_list(write, ingest):
    rows = [("Key", "Item Type", "Publication Year", "Author", "Title", "DOI")]
    library = write(
        "zotero.csv", as_csv(rows + [(f"K{i}", "book", 2001 + i, names(i), TITLES[i], doi(i)) for i in PAPERS])
    )
    check(ingest(library, cites=write("c.csv", as_csv((doi(i), doi(j)) for i in PAPERS for j in CITED[i]))))


def test_the_account_says_what_was_read_and_left_out(write, ingest, caplog):
    rows = old_scopus()
    rows[1][-2] += "; Outside, O., (1990) A Book of Mud"
    with caplog.at_level("INFO", "citehop"):
        ingest(write("scopus.csv", as_csv(rows)))
    for line in (
        "names ← Authors",
        "4 records",
        "3 of their 4 references (75%)",
        "3 references with neither",
        "1 placeholders",
    ):
        assert line in caplog.text


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", "PMID- 1\nTI  - Eels\nand elvers.\n", "line 3: this is neither a MEDLINE field"),
        ("a.txt", "#*Eels\n#@Cy Cole\n#t2002\n#index1\n", "AMiner's old text form"),
        ("a.xml", "<?xml version='1.0'?>\n<records/>", "XML"),
        ("a.ris", ris()[:-12], "line 19: this record has no closing ER"),
        ("a.bib", bibtex(from_wos=True)[:-6], r"line \d+: this entry is not valid BibTeX"),
        ("a.xlsx", workbook(wos_sheet())[:-30], "damaged"),
        ("a.xlsx", workbook([["author", "paper"], [1, 2**60]]), "line 2: .* rounded by a spreadsheet"),
        ("a.csv", "id,authors,references\n1,\"[{'name': 'Cy\",2\n", "line 2: the list .* is cut short"),
        ("a.csv", as_csv([*old_scopus()[:2], [*old_scopus()[3][:-1], "", ""]]), "line 3: expected 8 columns"),
    ],
    ids=range(9),
)
def test_what_is_not_read_is_named(write, ingest, name, content, message):
    with pytest.raises(InputError, match=message):
        ingest(write(name, content))
