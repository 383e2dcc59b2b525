"""A bibliographic record, whatever form it came in, and the tables that it becomes."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

import pyarrow as pa

from citehop.featurestore.readers.inputs import Batches
from citehop.schemas.tables import SOURCE_TABLES

DOI_PREFIX = r"(?:(?:https?://)?(?:dx\.|www\.)?doi\.org/|doi:? ?)"
DOI_START = r"10\.\d[\d.]*/"

_DOI = re.compile(rf"({DOI_PREFIX}*)({DOI_START}.+)", re.IGNORECASE)
_OPENALEX = re.compile(r"https?://(?:api\.)?openalex\.org/(?:works/|authors/)?([aw]\d+)", re.IGNORECASE)
# As authors, these would be false hubs. The first two are OpenAlex's unknown and deleted authors.
_NOBODY = {"a9999999999", "a5317838346", "[anonymous]", "anonymous", "[no author name available]", "et al.", "others"}
_BATCH_WORKS = 20_000


class Work(NamedTuple):
    """What is unknown is empty."""

    id: str
    doi: str
    title: str
    year: int | None
    abstract: str
    authors: Sequence[tuple[str, str]]  # id and name; where one is empty, the other stands for it
    references: Sequence[str]
    aliases: Sequence[tuple[str, str]] = ()  # another name of a paper, and its id


def bare_doi(text: str) -> str:
    """The DOI without its prefix, in the case that it was written in. Empty if this is no DOI."""
    found = _DOI.fullmatch(text.strip())
    return "" if not found else unquote(found[2]) if "/" in found[1] else found[2]


def short_id(text: str) -> str:
    """An id as users type it: a DOI or an OpenAlex id without its URL."""
    text = text.removeprefix("https://openalex.org/")  # the usual case, without a pattern
    if "/" not in text:
        return text
    found = _OPENALEX.fullmatch(text)
    return found[1].upper() if found else bare_doi(text) or text


def work_tables(works: Iterable[Work]) -> Batches:
    remaining = iter(works)
    while batch := list(islice(remaining, _BATCH_WORKS)):
        papers, wrote, cites = [], [], []
        names: dict[str, str | None] = {}
        for work in batch:
            paper, doi = short_id(work.id), bare_doi(work.doi) or bare_doi(work.id)
            papers.append((paper, _tidy(work.title) or None, work.year, doi.lower() or None, work.abstract or None))
            for given, name in work.authors:
                name = _tidy(name)
                author = short_id(given) or name
                if author and author.lower() not in _NOBODY:
                    names[author] = name or names.get(author)
                    wrote.append((author, paper))
            cites += [(paper, short_id(cited)) for cited in work.references if cited]
        yield "papers", _table("papers", papers)
        yield "authors", _table("authors", list(names.items()))
        yield "wrote", _table("wrote", wrote)
        yield "cites", _table("cites", cites)
        yield "aliases", _table("aliases", list(dict.fromkeys(alias for work in batch for alias in work.aliases)))


def _tidy(text: str) -> str:
    return unicodedata.normalize("NFC", " ".join(text.split()))


def _table(name: str, rows: Sequence[tuple[object, ...]]) -> pa.Table:
    fields = list(SOURCE_TABLES[name])[: len(rows[0]) if rows else 0]
    return pa.table({field.name: pa.array([row[i] for row in rows], field.type) for i, field in enumerate(fields)})
