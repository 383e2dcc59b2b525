"""Which of a dataset's papers someone's library holds.

## Libraries

`--like` takes single papers and the files of a library, of up to {MAX_ENTRIES} entries. A word that names both a paper
and a file means the paper.

- In a bibliography, such as BibTeX, RIS or Zotero's CSV, an entry is found by its DOI, or by a title of
  three words or more that one paper has, or as [References in text] are.
- A table names its papers in a column `doi`, `paper` or `id`.
- A list has on each line an id, a DOI, a title, a reference in any style, or several DOIs.

A warning names the first {_NAMED} entries that the data lacks, and with `--verbose` all. A library of which nothing is
found is refused.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.directory import Directory
from citehop.featurestore.labels import is_telling
from citehop.featurestore.readers.citations import parse_citations
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.spellings import Spellings
from citehop.schemas.deferred import DataFrame, modules
from citehop.schemas.errors import InputError, LimitError, UnknownNodeError
from citehop.schemas.frames import ArrowStream, TableSource, as_source, is_column
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.progress import as_details, log
from citehop.schemas.tables import SOURCE_TABLES

if TYPE_CHECKING:
    from citehop.featurestore.readers import libraries
    from citehop.featurestore.readers.libraries import Entry
else:  # a list for an author needs none of the readers
    [libraries] = modules("citehop.featurestore.readers", "libraries")

Like = TableSource | int | Iterable[Any]
"""One or several of these: a paper's id, DOI or title, a library as a `Path`, or a library as a table."""

MAX_ENTRIES = 100_000
_SUFFIXES = (".bib", ".bibtex", ".ris", ".nbib", ".csv", ".tsv", ".txt", ".json", ".jsonl", ".xlsx", ".parquet")
_NAMED = 20  # entries in a message


class Library(NamedTuple):
    papers: ndarray  # the indices of the entries that were found
    missing: list[str]  # the others, as their owner would know them


def liked_items(like: Like) -> list[Any]:
    """Each paper and each library by itself, in a form that can be read again."""
    if isinstance(like, list | tuple):
        return list(like)
    if isinstance(like, ArrowStream) and not is_column(like):
        return [as_source(like)]
    return list(like) if isinstance(like, Iterable) and not isinstance(like, str) else [like]


def with_files(like: Like, papers: Directory) -> list[Any]:
    """As a shell gives them: a text that names a file and no paper becomes a `Path`. Never use this on a request."""

    def is_file(item: Any) -> bool:
        if not isinstance(item, str) or not (item.lower().endswith(_SUFFIXES) or os.path.isfile(item)):  # noqa: PTH113
            return False
        return papers.fitting([item]) == [[]]

    return [Path(item) if is_file(item) else item for item in liked_items(like)]


class Libraries:
    """Finds liked papers in one dataset. A text is always a paper here, and never opens a file."""

    def __init__(self, papers: Directory, spellings: Spellings) -> None:
        self._papers, self._spellings = papers, spellings

    def find(self, like: Like) -> ndarray:
        """The indices. A paper that is named by itself must be known, but a library may hold others."""
        found, names = [], []
        for item in liked_items(like):
            if isinstance(item, Library):
                found.append(item.papers)
            elif isinstance(item, os.PathLike | DataFrame | pa.Table):
                library = self.read(item)
                _note(library, source_name(item))
                found.append(library.papers)
            else:
                names.append(item)
        for name in names:
            if isinstance(name, str) and name.lower().endswith(_SUFFIXES) and self._papers.fitting([name]) == [[]]:
                raise UnknownNodeError(
                    f"No paper is known as {name[:200]!r}. A text opens no file here: give a pathlib.Path in Python, "
                    "or the file's text as `library` to the server."
                )
        return np.concatenate([*found, self._papers.find_all(names)])

    def read(self, source: Tabular, most: int = MAX_ENTRIES) -> Library:
        try:
            with as_details():
                entries = libraries.read_library(source)
        except InputError as error:
            # The readers offer an option that only ingesting has.
            cause, offer, _ = error.args[0].partition(", or name its encoding")
            if not offer:
                raise
            raise InputError(f"{cause}.") from None
        origin = source_name(source)
        if not entries:
            raise InputError(f"{origin} lists no papers. Give BibTeX, RIS, a table, or a DOI or title on each line.")
        if len(entries) > most:
            raise LimitError(f"{origin} has {len(entries):,} entries, and the limit is {most:,}. Give a part of it.")
        found = self._match(entries)
        missing = [_shown(entry) for entry, paper in zip(entries, found, strict=True) if paper == UNKNOWN]
        if len(missing) == len(entries):
            raise InputError(f"None of the entries of {origin} is in the data. The first is {missing[0]!r}.")
        return Library(np.unique(found[found != UNKNOWN]), missing)

    def _match(self, entries: list["Entry"]) -> ndarray:
        """By DOI, id or title, and then as `ingest` matches a reference in text, which forgives a typo."""
        keys = [entry.doi or ("" if entry.title else entry.text) for entry in entries]
        titles = [entry.title or "" for entry in entries]
        own_ids = [entry.text if entry.title else "" for entry in entries]
        clues = zip(entries, *map(self._papers.fitting, (keys, titles, own_ids)), strict=True)
        found = np.array([self._choose(*own) for own in clues], np.int32)
        others = np.flatnonzero(found == UNKNOWN)
        if len(others):
            references = pa.array([_as_reference(entries[at]) for at in others], pa.string())
            no_aliases = SOURCE_TABLES["aliases"].empty_table()
            found[others] = self._spellings.papers(references, parse_citations(references.unique()), no_aliases)
        return found

    def _choose(self, entry: "Entry", by_key: list[int], by_title: list[int], by_id: list[int]) -> int:
        if len(by_key) == 1:
            return by_key[0]
        details = self._papers.details
        # An id beside a title may be the number of a row, so alone it finds only a paper that has no title.
        fitting = [paper for paper in by_id if paper in by_title]
        if not fitting and not entry.text.isdecimal():
            fitting = [paper for paper in by_id if not details["title"][paper].is_valid]
        has_only_title = not (entry.year or entry.doi or entry.author)
        if not fitting and len(by_title) == 1 and (has_only_title or is_telling(entry.title or "")):
            fitting = by_title
        return fitting[0] if len(fitting) == 1 else UNKNOWN


def _as_reference(entry: "Entry") -> str:
    if not entry.title:
        return entry.text
    return ", ".join(filter(None, (entry.author, f'"{entry.title}"', f"({entry.year})" if entry.year else None)))


def _shown(entry: "Entry") -> str:
    name = (entry.title or entry.doi or entry.text)[:200]
    return f"{name} ({entry.year})" if entry.year else name


def _note(library: Library, origin: str) -> None:
    found, missing = f"{len(library.papers):,}", library.missing
    if not missing:
        log.info("%s: every entry was found, %s in all.", origin, found)
        return
    more = f" And {len(missing) - _NAMED:,} more, which the verbose log names." if missing[_NAMED:] else ""
    named = "; ".join(map(repr, missing[:_NAMED]))
    log.warning("%s: %s found, and %s not in the data: %s.%s", origin, found, f"{len(missing):,}", named, more)
    for entry in missing[_NAMED:]:
        log.debug("Not in the data: %r.", entry)
