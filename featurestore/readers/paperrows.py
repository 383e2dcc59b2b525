"""The rows of a bibliography table as records."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from citehop.featurestore.readers import fields
from citehop.featurestore.readers.attributes import attribute_positions, record_attributes
from citehop.featurestore.readers.bibliography import USUAL_NAMES, WORDS, Reading
from citehop.featurestore.readers.cells import ROUNDED_ID
from citehop.featurestore.readers.citations import split_citations
from citehop.featurestore.readers.columns import find_column
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.fields import cell_text
from citehop.featurestore.readers.lists import NAME_AND_ID, is_list, is_nested, split_cell, unpacked
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.featurestore.readers.works import OPENALEX_URL, Work, parse_year, short_id, titled_id, without_html
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

# Columns that no option names. Volume and page help references to find their record.
_DETAILS = {
    "volume": ("volume",),
    "pages": ("pagestart", "startpage", "pages", "pagination"),
    "updated": ("updateddate",),
}
# `[authors]|[their ids]|source|year|volume|issue|pages|DOI|id|times cited`
_DIMENSIONS = re.compile(r"\[[^|]*\]\|\[[^|]*\]\|")
_INITIALS_FIRST = re.compile(r"^(?:[^\W\d_]\.[ -]?)+, (?=[^,]+, )")  # in 2025 Scopus wrote `E., Hale, Edward`
_OMID = re.compile(r"\bomid:br/\d+")
_BATCH_ROWS = 5000  # as Python objects, nested cells take many times their size


def read_bibliography(source: Tabular, layout: Layout, reading: Reading) -> Iterator[Work]:
    header, _, chunks, unit = open_table(source, layout, USUAL_NAMES, announce=False, batch_rows=_BATCH_ROWS)
    header = header or []
    if twice := [name for name in reading.columns.values() if header.count(name) > 1]:
        raise InputError(f"{source_name(source)}: two columns are named {twice[0]!r}. Rename or remove one.")
    positions = {role: header.index(name) for role, name in reading.columns.items()}
    plain = list(map(plain_name, header))
    positions |= {role: at for role, usual in _DETAILS.items() if (at := find_column(plain, usual)) is not None}
    # A date says more than its year, so it is an attribute too.
    in_roles = [positions[role] for role in reading.columns if role != "year" or "date" not in plain[positions[role]]]
    others = attribute_positions(["" if position in in_roles else name for position, name in enumerate(header)])
    for rows in chunks:
        columns = [rows.columns[position].to_pylist() for position in (*positions.values(), *others.values())]
        for line, *cells in zip(rows.lines, *columns, strict=True):
            try:
                attributes = dict(zip(others, cells[len(positions) :], strict=True))
                yield _work(dict(zip(positions, cells, strict=False)), attributes, reading)
            except ValueError as error:
                raise InputError(f"{source_name(source)}, {unit} {line}: {error}") from None
            except (AttributeError, TypeError):
                raise InputError(
                    f"{source_name(source)}, {unit} {line}: a nested cell is not of the usual shape. "
                    "Name other columns with --names-column and --references-column."
                ) from None


def _work(cells: dict[str, Any], attributes: dict[str, Any], reading: Reading) -> Work:
    nested_authors = next((role for role in ("authors", "names") if is_nested(cells.get(role))), None)
    if nested_authors:
        cells[nested_authors] = unpacked(cells[nested_authors])
    attributes = record_attributes(attributes, cells[nested_authors] if nested_authors else None)
    paper, doi = cell_text(cells.get("paper")), fields.doi_of(unpacked(cells.get("doi")))
    title = fields.text_of(cells.get("title"))
    if not (paper or doi or title):
        raise ValueError("the row has no id, DOI or title. Fill one in or remove the row.")
    date = unpacked(cells.get("year"))
    year = fields.year_of(date) if isinstance(date, dict) else parse_year(cell_text(date))
    authors = _authors(cells, reading) if cells.keys() & {"authors", "names"} else None
    references, citations = _references(cells["references"], reading) if "references" in cells else (None, [])
    for key in (paper, *(key for key, _ in authors or ()), *(references or ())):
        if "E+" in key and re.match(ROUNDED_ID, key):
            raise ValueError(f"the id {key!r} was rounded by a spreadsheet. Export the column as text.")
    details = {role: cell_text(cells.get(role)) for role in _DETAILS}
    paper = _whole(paper) or doi or titled_id(title, year)
    abstract = fields.abstract_of(unpacked(cells.get("abstract")))
    # A table without references, or with names in place of ids, only adds to what is known of an OpenAlex work.
    corrects = paper.startswith(OPENALEX_URL) and references is not None and any(key for key, _ in authors or ())
    # OpenCitations' Index names a work by its OMID alone.
    aliases = [(omid, short_id(paper)) for omid in _OMID.findall(paper) if omid != short_id(paper)]
    described = (paper, doi, title, year, abstract)
    return Work(
        *described,
        authors,
        references,
        citations,
        aliases,
        details["volume"],
        details["pages"],
        details["updated"],
        corrects,
        attributes,
    )


def _authors(cells: Mapping[str, Any], reading: Reading) -> list[tuple[str, str]]:
    for role in ("authors", "names"):
        if is_nested(cells.get(role)):
            return fields.authors_of(unpacked(cells[role]))
    ids, names = (
        split_cell(cells[role], reading.separators[role]) if role in cells else [] for role in ("authors", "names")
    )
    with_ids = [NAME_AND_ID.fullmatch(name) for name in names]
    names = [found[1] if found else name for found, name in zip(with_ids, names, strict=True)]
    names = [_INITIALS_FIRST.sub("", name) for name in names]
    if not any(ids):
        ids = [(found[2] or found[3]) if found else "" for found in with_ids]
    if not any(ids[len(names) :]):  # Scopus ends its list with a separator
        ids = ids[: len(names)]
    if len(names) != len(ids):  # they cannot be paired, but the first of several still lets references find the paper
        first_name = names[0] if len(names) > 1 else ""
        names = [first_name if position == 0 else "" for position in range(len(ids))]
    return list(zip(map(_whole, ids), names, strict=True))


def _references(cell: Any, reading: Reading) -> tuple[list[str], list[str]]:
    """Those by id, and those in text."""
    if is_nested(cell):
        return fields.references_of(unpacked(cell))
    text = cell_text(cell)
    if _DIMENSIONS.match(text):
        parts = [entry.split("|") for entry in re.split(r";\s*(?=\[[^|]*\]\|\[)", text)]
        keys = [next((part for part in entry[::-1] if re.match(r"pub\.\d|10\.\d+/", part)), "") for entry in parts]
        return list(filter(None, keys)), [""] * keys.count("")
    if reading.references_are == "ids" or (reading.references_are == "either" and not WORDS.search(text)):
        return list(map(_whole, split_cell(cell, reading.separators["references"]))), []
    is_parted = reading.is_parted or is_list(cell)
    entries = split_cell(cell, reading.separators["references"]) if is_parted else split_citations(without_html(text))
    return fields.ids_and_texts(entries)


def _whole(key: str) -> str:
    """pandas writes integer ids as 12.0 once a column has held a missing value."""
    return key[:-2] if key.endswith(".0") and key[:-2].isdecimal() else key
