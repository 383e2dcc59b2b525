"""What may be asked for a search, a library, drafts and an audience, with its limits, and the shapes of the answers."""

from typing import Annotated, Any, Literal

import orjson
from pydantic import BaseModel, Field, StringConstraints

from citehop.featurestore.readers.bibliography import WORDS
from citehop.featurestore.readers.works import Work
from citehop.jobs.server.requests import MAX_TOP, Answer, Id, JsonWhere, ListOptions, ListRequest, Lists, Name, Request

MAX_DRAFTS = 100
MAX_NAMES = 1000  # a draft's authors, its references, or a pool

_Names = Annotated[list[Name], Field(max_length=MAX_NAMES)]


class SearchRequest(Request):
    q: Name = Field(description="A name in any order and with initials, some words, a DOI or an id.")
    top: int = Field(default=10, ge=1, le=MAX_TOP, description="Matches of each kind.")
    kind: Literal["author", "paper"] | None = Field(default=None, description="Only authors, or only papers.")


class LibraryRequest(ListRequest):
    library: str | None = Field(
        default=None, description="The text of a file of liked papers: BibTeX, RIS, CSV, or a DOI or title a line."
    )


class Draft(Request):
    id: Name  # any name for it, which the answer repeats
    title: Annotated[str, StringConstraints(max_length=1000)]  # its title
    abstract: Annotated[str, StringConstraints(max_length=20_000)] = ""  # its abstract
    authors: _Names = Field(default=[], description="Ids or names.")
    references: _Names = Field(default=[], description="Those so far: ids, DOIs or references in text.")
    institutions: _Names = Field(default=[], description="Its authors', for conflicts.")
    year: int | None = Field(default=None, ge=1000, le=2999)  # it gets no reference of a later year

    def as_work(self) -> Work:
        authors = [("", name) for name in self.authors]
        # What is too short to describe a work counts as an id, so that the answer names it if it is unknown.
        texts = [reference for reference in self.references if WORDS.search(reference)]
        ids = [reference for reference in self.references if not WORDS.search(reference)]
        described = (self.id, "", self.title, self.year, self.abstract, authors, ids, texts)
        return Work(*described, attributes={"institutions": self.institutions} if self.institutions else {})


class DraftsRequest(ListOptions):
    drafts: list[Draft] = Field(min_length=1, max_length=MAX_DRAFTS, description="The papers that need references.")


class AudienceRequest(Request):
    paper: list[Name] = Field(default=[], max_length=MAX_DRAFTS, description="An id, DOI or title. It may be repeated.")
    top: int = Field(default=10, ge=1, le=MAX_TOP, description="Authors for each paper.")
    pool: _Names = Field(default=[], description="The only authors to rank, by id or name.")
    conflicts: bool = Field(default=False, description="Leave out recent co-authors, and those at its institutions.")
    conflict_years: int | None = Field(default=None, ge=1, le=1000, description="How recent; by default 4.")
    keep_readers: bool = Field(default=False, description="Keep those who have read the paper already.")
    where: JsonWhere | None = Field(default=None, description="Only authors with these attributes, as a JSON object.")
    exclude: _Names = Field(default=[], description="An author to leave out. It may be repeated.")

    @property
    def options(self) -> dict[str, Any]:
        """As keywords of `citehop.audience`. A mapping is never read as SQL, nor a list as a file's name."""
        plain = self.model_dump(include={"top", "conflicts", "conflict_years", "keep_readers"})
        where = None if self.where is None else orjson.loads(self.where)
        return plain | {"pool": self.pool or None, "where": where, "exclude": self.exclude or None}


class DraftAudienceRequest(AudienceRequest):
    drafts: list[Draft] = Field(default=[], max_length=MAX_DRAFTS, description="In place of papers.")


class MatchRow(BaseModel):
    kind: Literal["author", "paper"]  # `author` or `paper`
    rank: int  # the place among those of its kind, from 1
    id: str  # what the other endpoints take
    name: str | None = Field(description="Of a paper, its title.")
    year: int | None  # a paper's year
    doi: str | None  # a paper's DOI
    match: Literal["exact", "words", "near", "text"]  # `exact`, `words`, `near` or `text`: see [Search]


class Matches(Answer):
    rows: list[MatchRow]


class LibraryLists(Lists):
    missing: list[str] = Field(description="The entries of the library that the data lacks.")


class OfDrafts(Answer):
    model: str | None = Field(description="NAME@N; null if none is trained, and a fixed rule gave the order.")
    unanswered: list[Id] = Field(description="Those that got no rows, as when the data knows nothing of them.")
    unknown_authors: list[str]  # the drafts' authors whom the data lacks
    unknown_references: list[str]  # their references that it lacks


class ReferenceRow(BaseModel):
    draft: str  # the draft's id
    rank: int  # the place in the list, from 1
    paper: Id  # the paper's id
    score: float  # higher is better; it is no probability
    title: str | None  # null where the data has none
    year: int | None  # likewise
    doi: str | None  # likewise
    reason: str  # why the paper is listed, in words


class References(OfDrafts):
    rows: list[ReferenceRow]


class AudienceRow(BaseModel):
    paper: Id  # the id of the paper or draft
    rank: int  # the place in the list, from 1
    author: Id  # the author's id
    score: float  # see [Audiences]
    name: str | None  # the author's name
    reason: str  # why the author is listed, in words


class Audiences(OfDrafts):
    rows: list[AudienceRow]
    unknown_pool: list[str] = Field(description="The members of the pool whom the data lacks, and who get no score.")
