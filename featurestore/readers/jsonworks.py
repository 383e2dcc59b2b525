"""Works in JSON: from OpenAlex, Semantic Scholar, Crossref, Lens and AMiner, as arrays, lines or API pages."""

import gc
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import ijson
from pydantic_core import from_json

from citehop.engine.processes import map_in_processes
from citehop.featurestore.readers import fields
from citehop.featurestore.readers.attributes import record_attributes
from citehop.featurestore.readers.fields import first_of, text_of
from citehop.featurestore.readers.textfiles import open_text, text_chunks
from citehop.featurestore.readers.works import OPENALEX_URL, Work
from citehop.featurestore.readers.worktables import Piece, piece_of, pieces_of
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

# By role, the names that vendors give the field. The first that is filled is read.
_FIELDS = {
    "paper": (*fields.PAPER_IDS, "DOI", "doi"),
    "doi": ("doi", "DOI", "externalIds", "externalids", "external_ids"),
    "title": ("title", "display_name"),
    "year": (
        "publication_year",
        "year",
        "year_published",
        "issued",
        "published",
        "publication_date",
        "publicationDate",
    ),
    "abstract": ("abstract", "abstract_inverted_index", "paperAbstract", "indexed_abstract"),
    "authors": ("authorships", "authors", "author"),
    "references": ("referenced_works", "references", "reference", "outCitations", "outbound_citations"),
}
# The fields that have a role, but for dates, and those that only lead back to the vendor's own service.
_NO_ATTRIBUTES = frozenset(name for names in _FIELDS.values() for name in names if "date" not in name.lower())
_NO_ATTRIBUTES |= {"related_works", "cited_by_api_url", "ngrams_url", "locations", "counts_by_year", "score"}
_VENDORS = {
    "OpenAlex works": ("authorships", "referenced_works", "publication_year"),
    "Semantic Scholar papers": ("paperId", "outCitations", "corpusid", "outbound_citations"),
    "Crossref works": ("DOI", "issued"),
    "Lens records": ("lens_id",),
    "AMiner records": ("title", "authors", "references"),
}
_WRAPPERS = ("results", "message", "items", "data", "works", "papers", "records")  # where pages keep their records
_PAGE = re.compile(r'\s*\{\s*"(meta"|results"\s*:\s*\[|group_by")')
_OTHER_PAGE = re.compile(r'\s*\{\s*"(status|message|items|total|offset|data|results)"')
_OTHER_ENTITY = re.compile(r"https?://openalex\.org/(?![Ww]\d)")
# Text is matched too, so that a title which mentions NumberInt(1) stays as it is.
_MONGO_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*")|Number(?:Int|Long)\("?(-?\d+)"?\)|\bNaN\b')
_LARGE_FILE = 1 << 22  # bytes on disk, which take about as long to read as processes take to start

Records = Iterator[tuple[str, Any]]
"""Each record, after where it is."""


def is_json(path: Path, start: str) -> bool:
    return bool({".json", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:]))) or bool(
        re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', start)
    )


def is_other_entity(key: object) -> bool:
    """Whether this is the id of an author, a source or anything else that OpenAlex keeps beside its works."""
    return bool(_OTHER_ENTITY.match(str(key)))


def json_form(path: Path, start: str, layout: Layout) -> tuple[str, str] | None:
    """The vendor, and the field of each role, judged by the first record. None if that is not a work."""
    if _is_lines(start):
        first_chunk = next(_numbered_chunks(path, layout))
        records = _lines(path, *first_chunk)
    else:
        records = _streamed(path, start, layout)
    for _, record in records:
        if not isinstance(record, dict) or is_other_entity(record.get("id")):
            return None
        if isinstance(record.get("title"), dict):
            raise InputError(f'{path} holds a table column by column. Save it again with to_json(orient="records").')
        vendors = [vendor for vendor, names in _VENDORS.items() if record.keys() & set(names)]
        if str(record.get("id")).startswith(OPENALEX_URL):
            vendors = ["OpenAlex works"]
        present = {role: [name for name in names if name in record] for role, names in _FIELDS.items()}
        mapping = "; ".join(f"{role} ← {names[0]}" for role, names in present.items() if names)
        return (vendors[0], mapping) if vendors else None
    return "a page of works", "it is empty"  # as the page after the last is


def read_json_works(path: Path, start: str, layout: Layout) -> Iterator[Piece]:
    """Parsing holds the interpreter's lock, so the lines of a large file are shared among processes."""
    if not _is_lines(start):
        return pieces_of(_works(path, _streamed(path, start, layout)))
    chunks, read = _numbered_chunks(path, layout), partial(_read_lines, path)
    return map_in_processes(read, chunks) if path.stat().st_size >= _LARGE_FILE else map(read, chunks)


def _read_lines(path: Path, chunk: tuple[int, str]) -> Piece:
    # Records hold no cycles, and the collector would search the chunk's lists for some again and again.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return piece_of(list(_works(path, _lines(path, *chunk))))
    finally:
        if was_collecting:
            gc.enable()


def _works(path: Path, records: Records) -> Iterator[Work]:
    for place, record in records:
        try:
            work = _work(record)
        except (AttributeError, TypeError, ValueError):
            raise InputError(f"{path}, {place}: a field is not of the usual type. Mend or remove the record.") from None
        if not work.id:
            raise InputError(f"{path}, {place}: the record has no id. Export the field `id` too.")
        yield work


def _work(record: Mapping[str, Any]) -> Work:
    found = {role: first_of(record, names) for role, names in _FIELDS.items()}
    title, year = text_of(found["title"]), fields.year_of(found["year"])
    paper = text_of(found["paper"])
    is_openalex = "authorships" in record or "referenced_works" in record
    if is_openalex:  # a DOI would hide that the id is missing
        paper = text_of(record.get("id"))
    ids, texts = fields.references_of(found["references"])
    has_authors, has_references = (not record.keys().isdisjoint(_FIELDS[role]) for role in ("authors", "references"))
    biblio = record.get("biblio") or record
    return Work(
        paper,
        fields.doi_of(found["doi"]),
        title,
        year,
        fields.abstract_of(found["abstract"]),
        fields.authors_of(found["authors"]) if has_authors else None,
        ids if has_references else None,
        texts,
        volume=str(biblio.get("volume") or ""),
        pages=str(first_of(biblio, ("first_page", "page", "page_start", "start_page")) or ""),
        updated=str(record.get("updated_date") or ""),
        corrects=is_openalex,
        attributes=record_attributes(record, found["authors"], _NO_ATTRIBUTES),
    )


def _is_lines(start: str) -> bool:
    is_page = _PAGE.match(start) or _OTHER_PAGE.match(start)
    return bool(re.match(r'\s*\{"', start)) and not is_page and not re.match(r"\s*.*[,\[{] *\n", start)


def _numbered_chunks(path: Path, layout: Layout) -> Iterator[tuple[int, str]]:
    first = 1
    for text in text_chunks(path, layout.encoding):
        yield first, text
        first += text.count("\n")


def _lines(path: Path, first: int, text: str) -> Records:
    for number, line in enumerate(text.split("\n"), first):
        try:
            item = from_json(line.strip("\ufeff\x1a \t") or "[]", cache_strings=True)
        except ValueError as error:
            problem = str(error).replace("line 1 ", "")
            raise InputError(f"{path}, line {number}: not valid JSON ({problem}). Mend or remove it.") from None
        yield from ((f"line {number}", record) for record in _unpaged(item))


def _streamed(path: Path, start: str, layout: Layout) -> Records:
    """The records of an array or of pages."""
    if not start.strip():
        return
    prefix = ""  # ijson's path to the records; with none, it gives each whole value
    if _PAGE.match(start):
        prefix = "results.item"
    elif start.lstrip().startswith("["):
        prefix = "item"
    number = 0
    with open_text(path, layout.encoding) as file:
        try:
            for item in ijson.items(_StrictJson(file), prefix, multiple_values=True):
                for record in _unpaged(item):
                    number += 1
                    yield f"record {number}", record
        except ijson.JSONError as error:
            problem = str(error).splitlines()[0]
            raise InputError(
                f"{path}, record {number + 1}: not valid JSON ({problem}). Mend it, or download the file again."
            ) from None


def _unpaged(item: Any) -> list[Any]:
    """Semantic Scholar answers null for an id that it does not know."""
    while isinstance(item, dict) and "title" not in item:
        # Lens's `results` is a count.
        inner = [item[key] for key in _WRAPPERS if isinstance(item.get(key), list | dict)]
        if not inner:
            break
        item = inner[0]
    return [record for record in item if record is not None] if isinstance(item, list) else [item]


class _StrictJson:
    """A file's bytes for ijson, with the `NumberInt(2011)` of AMiner v13 as plain numbers, and pandas's NaN as null."""

    def __init__(self, file: TextIO) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        if text:
            text += self._file.readline(1 << 24)
        if "NumberInt(" in text or "NumberLong(" in text or "NaN" in text:
            text = _MONGO_NUMBER.sub(lambda found: found[1] or found[2] or "null", text)
        return text.encode()
