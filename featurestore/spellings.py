"""Which of a dataset's authors and papers a record from outside means, in any spelling that `ingest` would join."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.featurestore.files import Files
from citehop.featurestore.labels import in_spoken_order, is_telling, plain
from citehop.featurestore.namesakes import Namesakes
from citehop.featurestore.readers.works import bare_doi
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset
from citehop.schemas.progress import as_details
from citehop.schemas.tables import SOURCE_TABLES

if TYPE_CHECKING:
    from citehop.featurestore.matching import Matcher

_CITED_AS = ("author", "second_author", "volume", "locator")
_SOURCE_TABLES = ("aliases", "records", "citations")  # those that the indexes read


class Spellings:
    """Each index is built when it is first needed."""

    def __init__(self, files: Files, dataset: Dataset, ids: Vocabularies) -> None:
        self._files, self._dataset, self._ids = files, dataset, ids
        self._doubles: dict[int, list[int]] = {}
        # An index may be built long after an ingest and `gc` have replaced these.
        files.hold([dataset.tables["authors"], dataset.tables["papers"]])
        for name in _SOURCE_TABLES:
            files.hold(dataset.source_files(name))

    def index_all(self) -> None:
        """Build them now, so that no later call waits, or reads a file."""
        _ = self._by_name, self._namesakes, self._by_title, self._other_keys, self._matcher, self._outside_works

    def authors(self, keys: Sequence[str], names: Sequence[str | None]) -> list[list[int]]:
        """For each id or name, all who fit it. Letter case, accents and the order of a name's parts do not matter."""
        by_id = self._ids["author"].encode(pa.array(keys, pa.string())).tolist()
        called = _name_keys([name or key for key, name in zip(keys, names, strict=True)])
        return [
            [index] if index != UNKNOWN else self._by_name.get(name, [])
            for index, name in zip(by_id, called, strict=True)
        ]

    def namesakes(self, name: str, *, loosely: bool) -> list[int]:
        """All who may be the person of this name: `Hale, E.` for `Ed Hale`, and `loosely` also `Hale, Edward`."""
        return self._namesakes.of(name, loosely=loosely)

    def doubles(self, author: int) -> list[int]:
        """The author, and all who may be the same person: data without ids holds `Hale, E.` beside `Hale, Ed`."""
        if author not in self._doubles:
            alike = self._namesakes.of(self._names[author - 1]) if self._is_known_by_name[author - 1] else []
            self._doubles[author] = [author, *alike]
        return self._doubles[author]

    def papers(self, references: pa.Array, citations: pa.Table, aliases: pa.Table) -> ndarray:
        """The index of each reference: an id, a DOI, or a text that the source table `citations` describes.

        `aliases` are other names of papers that came with the references.
        """
        found = self._by_key(references)
        renamed = aliases["paper"].take(pc.index_in(references, aliases["alias"])).combine_chunks()
        found = np.where(found == UNKNOWN, self._by_key(renamed), found)
        is_open = found == UNKNOWN
        citations = citations.filter(pc.is_in(citations["text"], references.filter(is_open)))
        if len(citations):
            matched = np.append(self._by_citation(citations), UNKNOWN)
            rows = pc.index_in(references, citations["text"]).fill_null(-1).to_numpy()
            found = np.where(is_open, matched[rows], found)
        return found

    def records(self, papers: pa.Table) -> ndarray:
        """The index of the paper with each row's DOI, or else with its title, or with its id and much of its title."""
        found = self._by_key(papers["doi"].combine_chunks())
        by_id = self._ids["paper"].encode(papers["paper"])
        for row, title in enumerate(_title_keys(papers["title"].combine_chunks())):
            fitting = self._by_title.get(title, [])
            if by_id[row] in fitting:
                found[row] = by_id[row]
            elif found[row] == UNKNOWN and len(fitting) == 1 and is_telling(title):
                found[row] = fitting[0]
            elif found[row] == UNKNOWN and by_id[row] != UNKNOWN and self._may_be_titled(by_id[row], title):
                found[row] = by_id[row]
        return found

    def _may_be_titled(self, paper: int, title: str) -> bool:
        """Whether a record with this paper's id is that paper. A draft's title changes, and ids collide by chance."""
        row = paper - 1
        words, own_words = set(title.split()), set(plain(self._papers["title"][row].as_py() or "").split())
        if not (words and own_words):
            return not self._papers["paper"][row].as_py().isdecimal()  # which may be a row's number
        return 2 * len(words & own_words) > max(len(words), len(own_words))

    def _by_key(self, keys: pa.Array) -> ndarray:
        found = self._ids["paper"].encode(keys.fill_null(""))
        open_rows = np.flatnonzero((found == UNKNOWN) & keys.is_valid().to_numpy(zero_copy_only=False))
        for row, key in zip(open_rows, keys.take(open_rows).to_pylist(), strict=True):
            found[row] = self._other_keys.get(_key(key), UNKNOWN)
        return found

    def _by_citation(self, citations: pa.Table) -> ndarray:
        """A work outside the data has one of the references to it as its id, so those are matched along."""
        outside = self._outside_works
        outside = outside.filter(pc.is_in(outside["surname"], citations["surname"]))
        with as_details():
            works = self._matcher.match(pa.concat_tables([citations, outside]))
        own_works, outside_works = works[: len(citations)], works[len(citations) :]
        same_work = outside["text"].take(pc.index_in(own_works, outside_works)).combine_chunks()
        found = self._by_key(own_works)
        return np.where(found == UNKNOWN, self._by_key(same_work), found)

    @cached_property
    def _by_name(self) -> dict[str, list[int]]:
        return _positions(_name_keys(self._names))

    @cached_property
    def _namesakes(self) -> Namesakes:
        return Namesakes(self._names)

    @cached_property
    def _names(self) -> list[str]:
        return list(pc.coalesce(self._authors["name"], self._authors["author"]).to_pylist())

    @cached_property
    def _is_known_by_name(self) -> ndarray:
        """By row, whether an author has no id but their name. A number in it, as DBLP's, is one."""
        names = self._authors["name"]
        is_bare = pc.and_not(pc.equal(names, self._authors["author"]), pc.match_substring_regex(names, r"\d"))
        return np.asarray(is_bare.fill_null(False))

    @cached_property
    def _authors(self) -> pa.Table:
        authors = self._files.read_table(self._dataset.tables["authors"], ["author", "name"])
        return authors.set_column(0, "author", authors["author"].cast(pa.string()))

    @cached_property
    def _by_title(self) -> dict[str, list[int]]:
        return _positions(_title_keys(self._papers["title"].combine_chunks()))

    @cached_property
    def _other_keys(self) -> dict[str, int]:
        """DOIs in lower case, and the other names that exports give to papers. A DOI means its record first."""
        ids = self._papers["paper"]
        keys: dict[str, int] = {}
        for dois in (pc.if_else(pc.match_substring(ids, "/"), ids, None), self._papers["doi"]):
            indices = np.flatnonzero(dois.is_valid()) + 1
            keys |= zip(map(_key, dois.drop_null().to_pylist()), indices.tolist(), strict=True)
        aliases = self._source_table("aliases")
        meanings: dict[str, set[int]] = defaultdict(set)
        by_id = self._ids["paper"].encode(aliases["paper"]).tolist()
        for alias, paper, index in zip(aliases["alias"].to_pylist(), aliases["paper"].to_pylist(), by_id, strict=True):
            meanings[_key(alias)].add(index or keys.get(_key(paper), UNKNOWN))
        return {alias: meant.pop() for alias, meant in meanings.items() if len(meant) == 1} | keys

    @cached_property
    def _papers(self) -> pa.Table:
        papers = self._files.read_table(self._dataset.tables["papers"], ["paper", "title", "year", "doi"])
        return papers.set_column(0, "paper", papers["paper"].cast(pa.string()))

    @cached_property
    def _matcher(self) -> "Matcher":
        from citehop.featurestore.matching import Matcher

        records = self._source_table("records")
        rows = np.full(len(self._papers) + 1, -1)
        rows[self._by_key(records["paper"].combine_chunks())] = np.arange(len(records))
        papers = self._papers
        for name in _CITED_AS:
            papers = papers.append_column(name, records[name].take(pa.array(rows[1:], mask=rows[1:] < 0)))
        return Matcher(papers.filter(pc.or_(papers["title"].is_valid(), papers["doi"].is_valid())))

    @cached_property
    def _outside_works(self) -> pa.Table:
        citations = self._source_table("citations")
        return citations.filter(pc.is_in(citations["text"], self._papers["paper"]))

    def _source_table(self, name: str) -> pa.Table:
        parts = [self._files.read_table(file) for file in self._dataset.source_files(name)]
        # A store of format 1 lacks some columns.
        return pa.concat_tables([SOURCE_TABLES[name].empty_table(), *parts], promote_options="default")


def _key(text: str) -> str:
    return bare_doi(text).lower() or text


def _name_keys(names: Sequence[str]) -> list[str]:
    return [plain(in_spoken_order(name)) for name in names]


def _title_keys(titles: pa.Array) -> list[str]:
    return [plain(title or "") for title in titles.to_pylist()]


def _positions(keys: Sequence[str]) -> dict[str, list[int]]:
    """By key, the indices that have it. Row 0 of a dataset's table is index 1."""
    found: dict[str, list[int]] = defaultdict(list)
    for index, key in enumerate(keys, start=1):
        if key:
            found[key].append(index)
    return dict(found)
