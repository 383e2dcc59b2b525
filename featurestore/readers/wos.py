"""Web of Science exports: plain text with two-letter tags, tab-delimited, or saved again by a spreadsheet."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from citehop.featurestore.readers.attributes import attribute_positions
from citehop.featurestore.readers.citations import DOI_START, split_citations
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.tables import open_table
from citehop.featurestore.readers.textfiles import text_lines
from citehop.featurestore.readers.works import Work, any_year, bare_doi, parse_year, without_html
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

MAPPING = "paper ← DI, else UT; title ← TI; year ← PY, else EA; abstract ← AB; names ← AF, else AU; references ← CR"
_TAG_OF = {
    "utuniquewosid": "UT",
    "utuniqueid": "UT",
    "doi": "DI",
    "articletitle": "TI",
    "publicationyear": "PY",
    "earlyaccessdate": "EA",
    "abstract": "AB",
    "authorfullnames": "AF",
    "authors": "AU",
    "citedreferences": "CR",
    "journalabbreviation": "J9",
    "volume": "VL",
    "startpage": "BP",
}
_TAG_OF |= {tag.lower(): tag for tag in _TAG_OF.values()}
USUAL_NAMES = frozenset(_TAG_OF)
_LISTS = ("AU", "AF", "CR", "C1")
_WITH_ROLES = ("DI", "TI", "PY", "AB", "AF", "AU", "CR")
# The names that the Excel export has for the usual tags, so that attributes are the same in every form.
_NAME_OF = {
    "UT": "UT",
    "PT": "Publication Type",
    "SO": "Source Title",
    "LA": "Language",
    "DT": "Document Type",
    "CT": "Conference Title",
    "DE": "Author Keywords",
    "ID": "Keywords Plus",
    "C1": "Addresses",
    "C3": "Affiliations",
    "FU": "Funding Orgs",
    "NR": "Cited Reference Count",
    "TC": "Times Cited, WoS Core",
    "Z9": "Times Cited, All Databases",
    "PU": "Publisher",
    "SN": "ISSN",
    "J9": "Journal Abbreviation",
    "JI": "Journal ISO Abbreviation",
    "PD": "Publication Date",
    "EA": "Early Access Date",
    "VL": "Volume",
    "IS": "Issue",
    "BP": "Start Page",
    "EP": "End Page",
    "PG": "Number of Pages",
    "WC": "WoS Categories",
    "SC": "Research Areas",
    "PM": "Pubmed Id",
    "OA": "Open Access Designations",
}
_TAGGED = re.compile(r"([A-Z][A-Z0-9])(?:\s(.*))?")
_CITED_DOI = re.compile(rf"{DOI_START}\S+")
_FROM_SCOPUS = re.compile(r"^[^;]*\.,[^;]* \(\d{4}\)")

Records = Iterator[tuple[int, Mapping[str, str]]]
"""Each record's first line, and its values by tag."""


def is_tagged(start: str) -> bool:
    return bool(re.match(r"\s*(FN\s.*\s+VR\s|PT [A-Z]\s+[A-Z]\w )", start))


def is_wos_header(header: Iterable[str]) -> bool:
    names = set(map(plain_name, header))
    return bool(names & {"utuniquewosid", "utuniqueid"}) or (bool(names & {"au", "af"}) and {"ti", "ut"} <= names)


def read_wos(path: Path, start: str, layout: Layout) -> Iterator[Work]:
    """`start` is how the file begins."""
    if is_tagged(start):
        records = _tagged(path, layout)
    elif start.startswith("PT\t"):
        records = _tabbed(path, layout)
    else:
        records = _resaved(path, layout)
    for line, record in records:
        try:
            yield wos_work(record)
        except ValueError as error:
            raise InputError(f"{path}, line {line}: {error}") from None


def _tagged(path: Path, layout: Layout) -> Records:
    # Read on past `EF`, which wosfile does not: users join their batches end to end.
    fields: dict[str, list[str]] = {}
    first, tag = 0, ""
    for number, line in text_lines(path, layout.encoding):
        tagged = _TAGGED.fullmatch(line.strip("\ufeff\x1a").rstrip())
        if line[0].isspace() and fields:
            fields[tag].append(line.strip())
        elif not fields and line.lstrip("\ufeff").startswith(("FN", "VR", "EF", "\x1a")):
            continue
        elif not tagged:
            raise InputError(f"{path}, line {number}: expected a two-letter tag or an indent. Mend the line.")
        elif tagged[1] == "ER":
            yield first, {tag: ("; " if tag in _LISTS else " ").join(values) for tag, values in fields.items()}
            fields = {}
        elif tagged[1] == "EF" or (tagged[1] in ("PT", "UT") and tagged[1] in fields):
            break
        else:
            if not fields:
                first = number
            tag = tagged[1]
            fields.setdefault(tag, []).append(tagged[2] or "")
    if fields:
        raise InputError(f"{path}, line {first}: this record has no closing ER. Export the batch again.")


def _tabbed(path: Path, layout: Layout) -> Records:
    """Web of Science quotes nothing, so a title may start with a quote that never closes."""
    lines = text_lines(path, layout.encoding)
    tags = next(lines)[1].strip().split("\t")
    for number, line in lines:
        cells = [_unquoted(cell.strip("\ufeff\x1a ")) for cell in line.split("\t")]
        if cells[: len(tags)] == tags or not any(cells):
            continue
        if any(cells[len(tags) :]) or ("UT" in tags and len(cells) <= tags.index("UT")):
            raise InputError(
                f"{path}, line {number}: expected {len(tags)} columns as in the header, found {len(cells)}. "
                "Mend or remove the line."
            )
        yield number, dict(zip(tags, cells, strict=False))


def _unquoted(cell: str) -> str:
    return cell[1:-1].replace('""', '"') if re.fullmatch(r'"(?:[^"]|"")*"', cell) else cell


def _resaved(path: Path, layout: Layout) -> Records:
    header, _, chunks, _ = open_table(path, layout, USUAL_NAMES, announce=False)
    positions = {_TAG_OF.get(plain_name(name), name): i for name, i in attribute_positions(header or ()).items()}
    for rows in chunks:
        columns = [rows.columns[position].to_pylist() for position in positions.values()]
        for line, *cells in zip(rows.lines, *columns, strict=True):
            yield line, {tag: "" if cell is None else str(cell) for tag, cell in zip(positions, cells, strict=True)}


def wos_work(record: Mapping[str, str]) -> Work:
    """From a record's values by tag, with `; ` between the entries of a list."""
    attributes = {_NAME_OF.get(tag, tag): value for tag, value in record.items() if tag not in _WITH_ROLES}
    record = defaultdict(str, {tag: without_html(cell_text(value)) for tag, value in record.items()})
    doi = bare_doi(record["DI"])
    if not (paper := doi or record["UT"]):
        raise ValueError("the record has neither UT nor DI. Export the full record.")
    year = parse_year(record["PY"]) or any_year(record["EA"])
    authors = [("", name) for name in (record["AF"] or record["AU"]).split(";")]
    references, citations, aliases = _cited(record["CR"])
    if doi and record["UT"]:
        aliases.append((record["UT"], paper))
    if all(record[tag] for tag in ("AU", "J9", "VL", "BP")):
        first_author = record["AU"].split(";")[0].replace(",", "")
        aliases.append((_key(f"{first_author}, {year}, {record['J9']}, V{record['VL']}, P{record['BP']}"), paper))
    described = (paper, doi, record["TI"], year, record["AB"])
    return Work(*described, authors, references, citations, aliases, record["VL"], record["BP"], attributes=attributes)


def _cited(field: str) -> tuple[list[str], list[str], list[tuple[str, str]]]:
    """The references by DOI or key; those that say enough to be matched as text; and other names of those DOIs."""
    if _FROM_SCOPUS.search(field):  # bibliometrix keeps Scopus records under these tags too
        return [], split_citations(field), []
    references, citations, aliases = [], [], []
    for cited in re.split(r";(?:\s+|$)|(?<!\.CO);(?=[^\W\d_]{2})", field):
        described, _, tail = f" {cited}".partition(" DOI ")
        key = _key(described)
        has_place = re.search(r", V\w+, P\w+$", key)
        dois = [found.rstrip(",") for found in _CITED_DOI.findall(re.sub(r"^\[(.*)\]$", r"\1", tail.strip()))]
        if dois:
            references.append(dois[0])
            aliases += [(dois[0], other) for other in dois[1:] if other.lower() != dois[0].lower()]
            if has_place:
                aliases.append((key, dois[0]))
        elif key.startswith(("[ANONYMOUS]", "[NO TITLE CAPTURED]")):
            citations.append("")  # it would lump unrelated works together, so it is counted as left out
        elif has_place or (key and not re.search(r"[^\W\d_]{2}", key)):  # one without a word is a fragment
            citations.append(key)
        elif key:
            references.append(key)
    return references, citations, aliases


def _key(cited: str) -> str:
    """A reference without a DOI is known by its text: first author, year, source, volume and page."""
    key = " ".join(cited.replace(".", "").upper().split()).strip(", ")
    return re.sub(r"^([^,]+),( [^,\d]+, \d{4}(?:,|$))", r"\1\2", key)  # `Aaker, JL` is `Aaker JL`
