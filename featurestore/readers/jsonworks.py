"""Works in JSON: OpenAlex's snapshot parts and API pages, and AMiner's citation network."""

import io
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import ijson
from pydantic_core import from_json

from citehop.featurestore.readers.bibliography import parse_year
from citehop.featurestore.readers.lists import cell_text
from citehop.featurestore.readers.textfiles import open_text, text_lines
from citehop.featurestore.readers.works import Work
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

MAPPINGS = {
    "OpenAlex works": "paper ← id; doi; title; year ← publication_year; abstract ← abstract_inverted_index; "
    "authors and names ← authorships; references ← referenced_works",
    "AMiner records": "paper ← id; doi; title; year; abstract; authors and names ← authors; references",
}
_PAGE = re.compile(r'\s*\{\s*"(meta|results|group_by)"')
# Text is matched too, so that a title which mentions NumberInt(1) stays as it is.
_MONGO_NUMBER = re.compile(r'("(?:[^"\\]|\\.)*")|Number(?:Int|Long)\("?(-?\d+)"?\)')


def is_json(path: Path, start: str) -> bool:
    return bool({".json", ".jsonl", ".ndjson"} & set(map(str.lower, path.suffixes[-2:]))) or bool(
        re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', start)
    )


def json_form(path: Path, start: str, layout: Layout) -> str | None:
    """One of `MAPPINGS`, judged by the first record; None if that is not a work."""
    for _, record in _records(path, start, layout):
        if not isinstance(record, dict):
            return None
        if _is_openalex(record):
            return "OpenAlex works"
        return "AMiner records" if record.keys() & {"title", "authors", "references"} else None
    return "OpenAlex works"  # the page after the last is empty


def read_json_works(path: Path, start: str, layout: Layout) -> Iterator[Work]:
    for place, record in _records(path, start, layout):
        try:
            work = _openalex(record) if _is_openalex(record) else _aminer(record)
        except ValueError as error:
            raise InputError(f"{path}, {place}: {error}") from None
        except (AttributeError, TypeError):
            raise InputError(f"{path}, {place}: a field is not of the usual type. Mend or remove the record.") from None
        if not work.id:
            raise InputError(f"{path}, {place}: the record has no id. Export the field `id` too.")
        yield work


def _records(path: Path, start: str, layout: Layout) -> Iterator[tuple[str, Any]]:
    """Each record, after where it is."""
    if not start.strip():
        return
    if re.match(r'\s*\{"', start) and not _PAGE.match(start) and not re.match(r"\s*.*[,\[{] *\n", start):
        for number, line in text_lines(path, layout.encoding):
            try:
                item = from_json(line.strip("\ufeff\x1a") or "[]", cache_strings="keys")
            except ValueError as error:
                problem = str(error).replace("line 1 ", "")
                raise InputError(f"{path}, line {number}: not valid JSON ({problem}). Mend or remove it.") from None
            yield from ((f"line {number}", record) for record in _unpaged(item))
        return
    prefix = "results.item" if _PAGE.match(start) else "item" if start.lstrip().startswith("[") else ""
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
    found = item.get("results", item) if isinstance(item, dict) else item
    return found if isinstance(found, list) else [found]


class _StrictJson:
    """A file's bytes for ijson, with the `NumberInt(2011)` of AMiner v13 as plain numbers."""

    def __init__(self, file: io.TextIOWrapper) -> None:
        self._file = file

    def read(self, size: int) -> bytes:
        text = self._file.read(size)
        if text:
            text += self._file.readline(1 << 24)
        if "NumberInt(" in text or "NumberLong(" in text:
            text = _MONGO_NUMBER.sub(lambda found: found[1] or found[2], text)
        return text.encode()


def _is_openalex(record: Mapping[str, Any]) -> bool:
    return "authorships" in record or "referenced_works" in record or "openalex.org/W" in str(record.get("id"))


def _openalex(record: Mapping[str, Any]) -> Work:
    authors = []
    for authorship in record.get("authorships") or ():
        author = (authorship or {}).get("author") or {}
        if author.get("id"):  # among ids, a bare name would join namesakes
            authors.append((author["id"].strip(), author.get("display_name") or ""))
    return Work(
        cell_text(record.get("id")),
        cell_text(record.get("doi")),
        str(record.get("title") or record.get("display_name") or ""),
        _year(record.get("publication_year") or record.get("publication_date")),
        _uninverted(record.get("abstract_inverted_index")),
        authors,
        _ids(record.get("referenced_works")),
    )


def _aminer(record: Mapping[str, Any]) -> Work:
    listed = _listed(record.get("authors"))
    authors = [
        ("", author) if isinstance(author, str) else (_id_of(author), str(author.get("name") or ""))
        for author in listed
    ]
    inverted = (record.get("indexed_abstract") or {}).get("InvertedIndex")
    return Work(
        _id_of(record),
        cell_text(record.get("doi")),
        str(record.get("title") or ""),
        _year(record.get("year")),
        str(record.get("abstract") or _uninverted(inverted)),
        authors,
        _ids(record.get("references")),
    )


def _year(value: Any) -> int | None:
    """A number that cannot be a year counts as unknown: nobody can mend a vendor's dump."""
    if isinstance(value, int):
        return value if 1000 <= value < 2200 else None
    return parse_year(cell_text(value))


def _id_of(record: Mapping[str, Any]) -> str:
    return "".join(_ids([record.get("id", record.get("_id"))]))


def _ids(values: Any) -> list[str]:
    if {dict, list} & set(map(type, listed := _listed(values))):
        raise TypeError
    return [value.strip() if isinstance(value, str) else cell_text(value) for value in listed]


def _listed(values: Any) -> list[Any]:
    if values and not isinstance(values, list):
        raise TypeError
    return [value for value in values or () if value is not None]


def _uninverted(index: Mapping[str, list[int]] | None) -> str:
    words = {position: word for word, positions in (index or {}).items() for position in positions}
    return " ".join([words[position] for position in sorted(words)])
