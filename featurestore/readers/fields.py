"""The nested fields of records, as OpenAlex, Semantic Scholar, Crossref, Lens and AMiner write them.

They are the same in JSON, in Parquet and in a table that pandas saved. A field of another shape raises `TypeError`.
"""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json

from citehop.featurestore.readers.works import any_year, short_id

MISSING = frozenset(("", "NA", "N/A", "n/a", "#N/A", "nan", "NaN", "None", "null", "NULL", "-"))
PAPER_IDS = ("id", "_id", "paperId", "paper_id", "lens_id", "corpusId", "corpusid")

_AUTHOR_IDS = ("id", "_id", "authorId", "author_id", "researcher_id", "ids")
_NAMES = ("display_name", "name", "literal", "raw_author_name", "collective_name")
_FAMILY, _GIVEN = ("family", "last", "last_name"), ("given", "first", "first_name")
_ID_SHAPE = re.compile(r"(?!\(?(?:1[5-9]|20)\d\d[a-z]?\)?\.?$)(?=.*[\d/])\S+|(?i:doi:? )10\.\S+")
_LINK_OR_PAGES = re.compile(r"(?:https?:|www\.).*|(?:pp?\.|\d+\(\d+\):)?\d{1,5}[-–]\d{1,5}\.?")


def cell_text(cell: Any) -> str:
    if isinstance(cell, float) and cell.is_integer():
        cell = int(cell)
    text = str(cell).strip()
    return "" if text in MISSING else text


def first_of(record: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    """The first of these fields that is filled. 0 is an id too."""
    for name in names:
        if (value := record.get(name)) or value == 0:
            return value
    return None


def text_of(value: Any) -> str:
    """Crossref puts titles in lists."""
    if isinstance(value, list):
        return text_of(value[0]) if value else ""
    if isinstance(value, dict):
        raise TypeError
    return cell_text(value)


def doi_of(value: Any) -> str:
    """From a DOI, or from a record's other ids."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = {entry.get("type"): entry.get("value") for entry in value}
    return text_of(first_of(value, ("doi", "DOI")) if isinstance(value, dict) else value)


def year_of(value: Any) -> int | None:
    """What cannot be a year counts as unknown: nobody can mend a vendor's dump."""
    if isinstance(value, int):
        return value if 1000 <= value < 2200 else None
    return any_year(text_of(first_of(value, ("date-parts", "raw", "literal")) if isinstance(value, dict) else value))


def abstract_of(value: Any) -> str:
    """From text, or from an index of each word's positions."""
    if isinstance(value, str) and value.startswith('{"') and value.endswith("}"):
        value = from_json(value)
    if isinstance(value, list) and value and isinstance(value[0], tuple):  # a map in Parquet
        value = dict(value)
    if not isinstance(value, dict):
        return text_of(value)
    index = value.get("InvertedIndex", value) if "IndexLength" in value else value
    words = {position: word for word, positions in index.items() for position in positions or ()}
    return " ".join([words[position] for position in sorted(words)])


def authors_of(entries: Any) -> list[tuple[str, str]]:
    """Each author's id and name."""
    return [("", entry) if isinstance(entry, str) else _author(entry) for entry in _listed(entries)]


def _author(entry: Mapping[str, Any]) -> tuple[str, str]:
    person = entry.get("author") or entry  # OpenAlex wraps each in an authorship
    name = first_of(person, _NAMES) or first_of(entry, _NAMES)
    if not name:
        name = ", ".join(filter(None, (first_of(person, _FAMILY), first_of(person, _GIVEN))))
    key = first_of(person, _AUTHOR_IDS)
    if isinstance(key, list):  # Lens lists ids of several kinds, none of which most authors have
        key = key[0] if isinstance(key[0], str) else None
    return cell_text(key), str(name)


def references_of(entries: Any) -> tuple[list[str], list[str]]:
    """Those that have an id, and the others as text."""
    with suppress(TypeError):  # the usual case, without a loop
        if isinstance(entries, list) and " " not in "".join(entries) and MISSING.isdisjoint(entries):
            return entries, []
    ids: list[str] = []
    texts: list[str] = []
    for entry in _listed(entries):
        if isinstance(entry, dict):
            cited = entry.get("citedPaper") or entry
            key = text_of(first_of(cited, PAPER_IDS)) or doi_of(cited) or doi_of(cited.get("externalIds"))
            (ids if key else texts).append(key or _citation(cited))
        elif text := text_of(entry):
            (texts if text.count(" ") > 2 else ids).append(text)
    return ids, texts


def ids_and_texts(entries: Iterable[str]) -> tuple[list[str], list[str]]:
    """Of references that are mostly text, the bare ids and the others."""
    ids: list[str] = []
    texts: list[str] = []
    for entry in filter(None, entries):
        is_id = _ID_SHAPE.fullmatch(entry) and not _LINK_OR_PAGES.fullmatch(short_id(entry))
        (ids if is_id else texts).append(entry)
    return ids, texts


def _citation(cited: Mapping[str, Any]) -> str:
    """A reference in parts, written out as Scopus would."""
    title = text_of(first_of(cited, ("article-title", "title", "volume-title")))
    if (whole := first_of(cited, ("unstructured", "text"))) and not (title and cited.get("author")):
        return str(whole)
    names = [name for _, name in authors_of(cited.get("authors"))] or [text_of(cited.get("author"))]
    page = text_of(cited.get("first-page"))
    title = title or text_of(first_of(cited, ("journal-title", "series-title")))
    if not title:
        return ""  # it is counted as a fragment
    parts = (names[0], title and f'"{title}"', text_of(cited.get("volume")), page and f"pp. {page}")
    year = year_of(cited.get("year"))
    return ", ".join(filter(None, (*parts, f"({year})" if year else "")))


def _listed(values: Any) -> list[Any]:
    if values and not isinstance(values, list):
        raise TypeError
    return [value for value in values or () if value is not None]
