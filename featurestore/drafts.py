"""Drafts: papers that a request describes. They are read as a bibliography is, and never written to the store.

## Drafts

A file of drafts is a bibliography with an id and a title for each draft. An abstract, authors, the references so far, a
year and institutions are optional. Nothing of it is stored.

- Two rows with one id and different titles or abstracts are refused.
- Authors and references that the data lacks are counted in a message, and play no part.
- A draft with no known word, author or reference gets no list. A warning names it, and the others are answered.
- A draft's list holds none of its references, and no paper of a later year than its own.
- It does not hold the draft itself either: a stored paper with its DOI, with its title of three words or more, or with
  its id and most of its title's words.
- For an audience, the authors and references of that stored paper count as the draft's, unless the draft names only
  other authors.
- A draft without text borrows the words of its references.
"""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore.readers.lists import find_separator, split_cell
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.readers.works import Work
from citehop.featurestore.spellings import Spellings
from citehop.featurestore.store import Store
from citehop.schemas.deferred import modules
from citehop.schemas.errors import InputError
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.progress import counted, log
from citehop.schemas.tables import LIST_PREFIX, SOURCE_TABLES, Layout

if TYPE_CHECKING:
    from citehop.featurestore.readers import recognition, worktables
    from citehop.featurestore.readers.inputs import Batches
else:  # a list for an author needs none of the readers
    recognition, worktables = modules("citehop.featurestore.readers", "recognition", "worktables")

_NAMED = 5  # examples in a message
_SEPARATOR = re.compile(r"[;,|\s]")
_BARE_ID = re.compile(r"(?i:doi: ?)?\S*\d\S*")
_TABLES = ("papers", "paper_attributes", "wrote", "authors", "cites", "citations", "aliases")


@dataclass(frozen=True)
class Drafts:
    """Row i of each field is draft i, in the order given. Columns are the store's indices, and every entry is 1."""

    papers: pa.Table  # as the source table `papers`: paper (the draft's id, as text), title, abstract, year, doi, …
    authors: csr_array  # those whom the store knows
    namesakes: csr_array  # all who may be an author: those, and all others whom the names may mean
    references: csr_array
    stored: ndarray  # the store's paper that is this very draft, by DOI or title; `UNKNOWN` if there is none
    institutions: list[list[str]]
    unknown_authors: list[str]
    unknown_references: list[str]

    def __len__(self) -> int:
        return len(self.papers)

    @property
    def ids(self) -> pa.Array:
        return self.papers["paper"].combine_chunks()

    @property
    def texts(self) -> list[str]:
        """Each draft's title and abstract."""
        texts = pc.binary_join_element_wise(self.papers["title"], self.papers["abstract"], " ", null_handling="replace")
        return [text.strip() for text in texts.to_pylist()]

    def note_unknown(self) -> None:
        """Tell the user which authors and references count for nothing."""
        for noun, unknown in (("author", self.unknown_authors), ("reference", self.unknown_references)):
            if unknown:
                examples = "; ".join(repr(text[:60]) for text in unknown[:_NAMED])
                more = "; …" if unknown[_NAMED:] else "."
                log.info("Not found in the data: %s of the drafts: %s%s", counted(len(unknown), noun), examples, more)


class DraftReader:
    """Reads drafts against one version of a store. Keep it for many requests: it indexes names and titles once."""

    def __init__(self, store: Store) -> None:
        dataset = store.manifest.dataset
        self.spellings = Spellings(store.files, dataset, store.ids)
        self._sizes = {side: len(vocabulary) for side, vocabulary in store.ids.items()}
        self._paper_ids = store.ids["paper"]
        self._earlier = {role: name for source in dataset.sources for role, name in source.columns.items()}

    def read(self, source: Tabular, layout: Layout | None = None) -> Drafts:
        """The drafts in a table, or in a file of any form that `ingest` reads as a bibliography."""
        inputs = recognition.recognise_works(source, layout or Layout(), self._earlier)
        return self._resolve(_gathered(given.read() for given in inputs), source_name(source))

    def of_works(self, works: Iterable[Work]) -> Drafts:
        """The drafts that a request describes field by field."""
        tables = worktables.source_tables(worktables.pieces_of(works), "the request")
        return self._resolve(_gathered([tables]), "the request")

    def _resolve(self, tables: Mapping[str, pa.Table], origin: str) -> Drafts:
        papers = _distinct(tables["papers"], origin)
        ids = papers["paper"].combine_chunks()

        wrote = self._authorships(tables["wrote"], tables["authors"])
        called = wrote["name"].to_pylist()
        fitting = self.spellings.authors(wrote["author"].to_pylist(), called)
        is_known = np.array([len(authors) == 1 for authors in fitting], bool)
        known = np.array([authors[0] for authors in fitting if len(authors) == 1], np.int32)
        possible = [
            [*exact, *self.spellings.namesakes(name or "", loosely=not exact)]
            for exact, name in zip(fitting, called, strict=True)
        ]
        drafts = pc.index_in(wrote["paper"], ids).to_numpy()
        namesakes = np.array([author for authors in possible for author in authors], np.int32)

        cites = self._references(tables["cites"])
        cited = self.spellings.papers(cites["cited"].combine_chunks(), tables["citations"], tables["aliases"])
        citing = pc.index_in(cites["citing"], ids).to_numpy()
        is_found = cited != UNKNOWN

        def matrix(rows: ndarray, columns: ndarray, side: str) -> csr_array:
            marks = csr_array((np.ones(len(rows), bool), (rows, columns)), shape=(len(ids), self._sizes[side]))
            return marks.astype(np.float32)

        return Drafts(
            papers=papers,
            authors=matrix(drafts[is_known], known, "author"),
            namesakes=matrix(drafts.repeat(list(map(len, possible))), namesakes, "author"),
            references=matrix(citing[is_found], cited[is_found], "paper"),
            stored=self.spellings.records(papers),
            institutions=_institutions(tables["paper_attributes"], ids),
            unknown_authors=pc.unique(wrote["author"].filter(pa.array(~is_known))).to_pylist(),
            unknown_references=pc.unique(cites["cited"].filter(pa.array(~is_found))).to_pylist(),
        )

    def _authorships(self, wrote: pa.Table, authors: pa.Table) -> pa.Table:
        """The columns paper, author and name.

        A file is read with one separator for all of its rows, but drafts come from many hands. So an entry that is
        nobody's name is read again as if it stood alone, and is parted if that finds somebody.
        """
        keys = wrote["author"].to_pylist()
        names = authors["name"].take(pc.index_in(wrote["author"], authors["author"])).to_pylist()
        fitting = self.spellings.authors(keys, names)
        rows = []
        for paper, key, name, found in zip(wrote["paper"].to_pylist(), keys, names, fitting, strict=True):
            parts = [] if found or not name else split_cell(name, find_separator([name], names=True))
            if len(parts) > 1 and any(self.spellings.authors(parts, parts)):
                rows += [{"paper": paper, "author": part, "name": part} for part in parts if part]
            else:
                rows.append({"paper": paper, "author": key, "name": name})
        return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("paper", "author", "name"), pa.string())))

    def _references(self, cites: pa.Table) -> pa.Table:
        """The columns citing and cited. As with authors, an entry that is a list of ids or DOIs is parted."""
        is_one_id = self._paper_ids.encode(cites["cited"]) != UNKNOWN
        rows = []
        for link, is_one in zip(cites.to_pylist(), is_one_id, strict=True):
            parts = [link["cited"]] if is_one else _listed_ids(link["cited"])
            rows += [{"citing": link["citing"], "cited": part} for part in parts]
        return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("citing", "cited"), pa.string())))


def _listed_ids(entry: str) -> list[str]:
    """The ids that an entry lists. One that holds anything else, such as a title, stays whole."""
    if not _SEPARATOR.search(entry):
        return [entry]
    parts = list(filter(None, split_cell(entry, find_separator([entry], names=False))))
    return parts if len(parts) > 1 and all(map(_BARE_ID.fullmatch, parts)) else [entry]


def _gathered(inputs: Iterable["Batches"]) -> dict[str, pa.Table]:
    pieces: dict[str, list[pa.Table]] = defaultdict(list)
    for batches in inputs:
        for name, table in batches:
            pieces[name].append(table)
    empty = {name: SOURCE_TABLES[name].empty_table() for name in _TABLES}
    return {name: pa.concat_tables([empty[name], *pieces[name]], promote_options="default") for name in _TABLES}


def _institutions(attributes: pa.Table, ids: pa.Array) -> list[list[str]]:
    column = f"{LIST_PREFIX}institutions"
    if column not in attributes.column_names:
        return [[] for _ in range(len(ids))]
    return [names or [] for names in attributes[column].take(pc.index_in(ids, attributes["paper"])).to_pylist()]


def _distinct(papers: pa.Table, origin: str) -> pa.Table:
    """One row for each id. A repeated row says nothing new, but two drafts under one id could not be told apart."""
    if not len(papers):
        raise InputError(f"{origin} lists no papers. Give a row for each, with an id and a title.")
    first_rows: dict[str, int] = {}
    titles, abstracts = papers["title"].to_pylist(), papers["abstract"].to_pylist()
    for row, paper in enumerate(papers["paper"].to_pylist()):
        first = first_rows.setdefault(paper, row)
        if titles[first] != titles[row]:
            raise InputError(
                f"{origin}: the id {paper!r} is given to both {titles[first]!r} and {titles[row]!r}. Change one."
            )
        if abstracts[first] != abstracts[row]:
            raise InputError(f"{origin}: two drafts with different abstracts are both {paper!r}. Give each its own id.")
    return papers.take(list(first_rows.values())).drop_columns("record").combine_chunks()
