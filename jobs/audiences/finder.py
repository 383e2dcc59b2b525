"""A loaded audience model: from papers or drafts to tables of the authors who will want them."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy import ndarray

from citehop.engine.sparse.csr import row
from citehop.engine.sparse.frontier import Asked
from citehop.featurestore.directory import Directory
from citehop.featurestore.drafts import DraftReader, Drafts
from citehop.featurestore.readers.pools import read_pool
from citehop.featurestore.store import StoreVersion
from citehop.jobs.audiences.conflicts import Conflicts
from citehop.jobs.audiences.training import AUDIENCE_INPUTS, AudienceConfig
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.lists.lister import in_blocks
from citehop.jobs.lists.recommender import Names, listed
from citehop.models.audience.evidence import Evidence, Found
from citehop.models.audience.odds import Odds
from citehop.models.audience.papers import Papers, asking
from citehop.models.audience.reasons import reasons
from citehop.models.audience.rule import expertise
from citehop.models.profiles import Profile
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.frames import ArrowStream, Table, TableKind, TableSource, as_source, check_kind, convert
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Model
from citehop.schemas.progress import counted, log

CONFLICT_YEARS = 4

Pool = TableSource | Iterable[Any]
"""A file or table of authors, or a list of their ids or names."""

_PAIRS_AT_ONCE = 65_536  # bounds the memory that features take
_NAMED = 10  # in a message


class Subject(NamedTuple):
    """A paper or a draft whose audience is wanted."""

    profile: Profile
    authors: ndarray  # all who may have written it
    institutions: Sequence[str] = ()


@dataclass(frozen=True)
class Request:
    """All that a user asks for but the papers."""

    top: int = 10
    pool: ndarray | None = None  # sorted authors; None is everybody
    conflict_years: int | None = None  # None keeps conflicts in
    keep_readers: bool = False

    def __post_init__(self) -> None:
        if self.top < 1:
            raise ConfigError(f"--top must be 1 or more, not {self.top}.")
        if self.conflict_years is not None and self.conflict_years < 1:
            raise ConfigError(f"--conflict-years must be 1 or more, not {self.conflict_years}.")


class Lookup:
    """From a user's words to indices. It needs no model, so a mistake is found before any training."""

    def __init__(
        self, store: StoreVersion, directories: Mapping[str, Directory] | None = None, drafts: DraftReader | None = None
    ) -> None:
        """A server gives the `directories` and the reader of `drafts` that it has already."""
        directories = directories or {side: Directory.of(store, side) for side in store.ids}
        self.authors, self.papers = directories["author"], directories["paper"]
        self.drafts = drafts or DraftReader(store)

    def subjects(self, papers: Names, drafts: TableSource | None) -> ndarray | Drafts:
        named = listed(papers)
        if bool(named) == (drafts is not None):
            raise ConfigError("Say what the audience is for, in one way: name papers, or give --drafts.")
        if drafts is None:
            return np.array(list(dict.fromkeys(self.papers.find_all(named))), np.int32)
        read = self.drafts.read(as_source(drafts))
        read.note_unknown()
        return read

    def request(
        self, top: int, pool: Pool | None, conflicts: bool, conflict_years: int | None, keep_readers: bool
    ) -> Request:
        years = CONFLICT_YEARS if conflicts and conflict_years is None else conflict_years
        return Request(top, None if pool is None else self._members(pool), years, keep_readers or pool is not None)

    def _members(self, pool: Pool) -> ndarray:
        is_table = isinstance(pool, str | PathLike | pd.DataFrame | ArrowStream) and not isinstance(pool, pd.Series)
        names = read_pool(as_source(pool)) if is_table else list(pool)  # type: ignore[arg-type]
        members = self.authors.find_all(names, allow_unknown=True)
        missing = [name for name, member in zip(names, members, strict=True) if member == UNKNOWN]
        if len(missing) == len(names):
            example = f", such as {missing[0]!r}" if missing else ""
            raise InputError(f"The data has nobody of the pool{example}. Ingest their papers first.")
        if missing:
            log.warning("The data lacks %s of the pool, who get no score: %s", f"{len(missing):,}", _some(missing))
        return np.unique(members[members != UNKNOWN])


class AudienceFinder:
    """Answers from the dataset as it was when loaded. Calls may come from several threads."""

    def __init__(self, store: StoreVersion, model: Model | None = None, lookup: Lookup | None = None) -> None:
        """Without a model, or with one that had too little data, it scores by the rule of `models/audience/rule.py`."""
        self.model, self.lookup, self._store = model, lookup or Lookup(store), store
        self._ids, self._config = store.ids, AudienceConfig(**(model.config if model else {}))
        self._evidence = Evidence(store.graph(uses=AUDIENCE_INPUTS), load_word_index(store))
        weights = model.files.get("odds") if model else None
        self.odds = Odds.of_table(store.files.read_table(weights)) if weights else None
        dataset = store.manifest.dataset
        self._are_citations = "reads" in dataset.derived and "given_reads" not in dataset.tables
        if "reads" not in dataset.tables:
            log.info("The data has no references, so scores rest on text and co-authors, and are no probabilities.")
        elif self.odds is None:
            log.info("The data is too small to train on, so scores rest on a fixed rule, and are no probabilities.")

    def __repr__(self) -> str:
        graph = self._evidence.graph
        return f"AudienceFinder of {graph.n_authors - 1:,} authors for {graph.n_papers - 1:,} papers, and for drafts"

    @public()
    def audience(
        self,
        papers: Names = (),
        top: int = 10,
        *,
        drafts: TableSource | None = None,
        pool: Pool | None = None,
        conflicts: bool = False,
        conflict_years: int | None = None,
        keep_readers: bool = False,
        to: TableKind = "pandas",
    ) -> Table:
        """The best authors for each of some papers or `drafts`, as `citehop.audience` gives them.

        >>> list(citehop.audience_finder().audience([42, 43], top=2).paper)
        [42, 42, 43, 43]
        """
        check_kind(to)
        request = self.lookup.request(top, pool, conflicts, conflict_years, keep_readers)
        return convert(self.answer(self.lookup.subjects(papers, drafts), request), to)

    def answer(self, wanted: ndarray | Drafts, request: Request) -> pa.Table:
        """The columns paper, rank, author, score, name and reason, for papers' indices or for drafts."""
        if isinstance(wanted, Drafts):
            ids, subjects = wanted.ids, [self._draft(wanted, number) for number in range(len(wanted))]
        else:
            profiles = map(self._evidence.profile, wanted)
            ids, subjects = self._ids["paper"].decode(wanted), [Subject(profile, profile.team) for profile in profiles]
        if request.conflict_years is not None and not self._conflicts.knows_institutions:
            log.info("The data names no institutions, so only co-authors are left out as conflicts.")
        work = partial(self._block, subjects, request)
        tables, lost = zip(*in_blocks(work, np.arange(len(subjects)), "audience"), strict=True)
        if len(unknown := ids.take(np.concatenate(lost))):
            log.warning(
                "No audience for %s with no known word, author, reference or reader: %s",
                counted(len(unknown), "draft" if isinstance(wanted, Drafts) else "paper"),
                _some(unknown.to_pylist()),
            )
        table = pa.concat_tables(tables)
        return table.set_column(0, "paper", ids.take(table["paper"]))

    @cached_property
    def _conflicts(self) -> Conflicts:
        return Conflicts(self._store, self._evidence.graph, self._evidence.activity)

    def _draft(self, drafts: Drafts, number: int) -> Subject:
        team, authors = row(drafts.authors, number), row(drafts.namesakes, number)
        stored = self._evidence.profile(drafts.stored[number])
        if len(authors) and not np.isin(authors, stored.team).any():  # another paper of that title
            stored = self._evidence.profile(UNKNOWN)
        text = " ".join(drafts.papers[column][number].as_py() or "" for column in ("title", "abstract"))
        references = np.r_[row(drafts.references, number), stored.reads]
        graph, paper = self._evidence.graph, stored.wrote.sum()
        profile = Profile.drafting(graph, text, np.r_[team, stored.team], references, paper=paper)
        return Subject(profile, np.union1d(authors, stored.team), drafts.institutions[number])

    def _block(self, subjects: list[Subject], request: Request, numbers: ndarray) -> tuple[pa.Table, ndarray]:
        """The rows of these subjects, with their numbers for `paper`; and the numbers of those without evidence."""
        each = max(self._config.candidates, 2 * request.top) if request.pool is None else len(request.pool)
        each = min(each, self._evidence.graph.n_authors)
        step = max(_PAIRS_AT_ONCE // each, 1)
        tables, lost = [], []
        for some in np.split(numbers, range(step, len(numbers), step)):
            own = [subjects[number] for number in some]
            profiles = [subject.profile for subject in own]
            found = self._evidence.search(Papers.of(profiles, self._evidence.graph, self._evidence.index))
            asked = self._candidates(found, own, request, each)
            tables.append(self._table(found, *_best(asked, self._scores(found, asked), request.top), some))
            lost.append(some[~found.has_evidence])
        return pa.concat_tables(tables), np.concatenate(lost)

    def _candidates(self, found: Found, subjects: list[Subject], request: Request, count: int) -> Asked:
        banned = [self._banned(subject, request) for subject in subjects]
        if request.pool is None:
            lists = self._evidence.candidates(found, count, banned)
        else:
            lists = [np.setdiff1d(request.pool, left_out) for left_out in banned]
        lists = [
            authors if is_known else authors[:0] for authors, is_known in zip(lists, found.has_evidence, strict=True)
        ]
        return asking(lists)

    def _banned(self, subject: Subject, request: Request) -> ndarray:
        profile, banned = subject.profile, [subject.authors]
        if self._evidence.graph.shared_ids:  # where people are papers too, nobody is in their own audience
            banned.append(profile.wrote)
        if not request.keep_readers:
            banned.append(self._evidence.readers_of(profile))
        if request.conflict_years is not None:
            paper = profile.wrote.sum()
            banned.append(self._conflicts.of(subject.authors, paper, subject.institutions, request.conflict_years))
        return np.concatenate(banned)

    def _scores(self, found: Found, asked: Asked) -> ndarray:
        if self.odds is None:
            scores = expertise(self._evidence, found, asked)
        else:
            scores = self.odds.chances(self._evidence.features(found, asked))
        return np.where(found.readers.at(asked) > 0, 1.0, scores)

    def _table(self, found: Found, best: Asked, scores: ndarray, numbers: ndarray) -> pa.Table:
        def titles(papers: ndarray) -> list[str | None]:
            return list(self.lookup.papers.details["title"].take(papers).to_pylist())

        rows = best.rows
        lines = reasons(self._evidence, found, best, titles, are_citations=self._are_citations)
        return pa.table(
            {
                "paper": numbers[rows],
                "rank": (np.arange(len(rows)) - best.starts[rows] + 1).astype(np.int32),
                "author": self._ids["author"].decode(best.targets),
                "score": scores,
                "name": self.lookup.authors.details["name"].take(best.targets),
                "reason": pa.array(lines, pa.string()),
            }
        )


def _best(asked: Asked, scores: ndarray, top: int) -> tuple[Asked, ndarray]:
    """Each paper's `top` authors and their scores, best first. The earlier candidate wins a tie."""
    bounds = zip(asked.starts[:-1].tolist(), asked.starts[1:].tolist(), strict=True)
    lists = [start + np.argsort(-scores[start:stop], kind="stable")[:top] for start, stop in bounds]
    return asking([asked.targets[best] for best in lists]), scores[np.concatenate(lists)]


def _some(names: Sequence[Any]) -> str:
    return ", ".join(map(repr, names[:_NAMED])) + (f" and {len(names) - _NAMED:,} more." if names[_NAMED:] else ".")
