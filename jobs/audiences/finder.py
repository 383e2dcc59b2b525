"""A loaded audience model: from papers or drafts to tables of the authors who will want them."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.sparse.csr import row
from citehop.engine.sparse.frontier import Asked
from citehop.featurestore.conditions import Where
from citehop.featurestore.drafts import Drafts
from citehop.featurestore.filters import Exclude
from citehop.featurestore.store import StoreVersion
from citehop.jobs.audiences.conflicts import Conflicts
from citehop.jobs.audiences.requests import MOST_NAMED, Lookup, Pool, Request
from citehop.jobs.audiences.training import AUDIENCE_INPUTS, AudienceConfig
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.lists.lister import in_blocks
from citehop.jobs.lists.recommender import Names
from citehop.models.audience.evidence import Evidence, Found
from citehop.models.audience.odds import Odds
from citehop.models.audience.papers import Papers, asking, index_of
from citehop.models.audience.reasons import reasons
from citehop.models.audience.rule import expertise
from citehop.models.profiles import Profile
from citehop.schemas.frames import Table, TableKind, TableSource, check_kind, convert
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Model
from citehop.schemas.progress import counted, first_few, log

_PAIRS_AT_ONCE = 65_536  # bounds the memory that features take


class Subject(NamedTuple):
    """A paper or a draft whose audience is wanted."""

    profile: Profile
    named: ndarray  # all whom the names of its authors may mean
    copies: Sequence[int]  # stored papers that it may be, by DOI or title
    institutions: Sequence[str] = ()


class _Answer(NamedTuple):
    """The answer for some of a request's subjects."""

    table: pa.Table  # with the subjects' numbers for `paper`
    lost: ndarray  # the numbers of those without evidence
    suspects: ndarray  # who is left out as a possible author, without being a certain one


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
        where: Where | None = None,
        exclude: Exclude | None = None,
        to: TableKind = "pandas",
    ) -> Table:
        """The best authors for each of some papers or `drafts`, as `citehop.audience` gives them.

        >>> list(citehop.audience_finder().audience([42, 43], top=2).paper)
        [42, 42, 43, 43]
        """
        check_kind(to)
        request = self.lookup.request(
            papers,
            drafts,
            top=top,
            pool=pool,
            conflicts=conflicts,
            conflict_years=conflict_years,
            keep_readers=keep_readers,
            where=where,
            exclude=exclude,
        )
        return convert(self.answer(request), to)

    def answer(self, request: Request) -> pa.Table:
        """The columns paper, rank, author, score, name and reason."""
        wanted = request.wanted
        if isinstance(wanted, Drafts):
            ids, subjects = wanted.ids, self._of_drafts(wanted)
        else:
            ids, subjects = self._ids["paper"].decode(wanted), self._of_papers(wanted)
        if request.conflict_years is not None and not self._conflicts.knows_institutions:
            log.info("The data names no institutions, so only co-authors are left out as conflicts.")
        blocks = in_blocks(partial(self._block, subjects, request), np.arange(len(subjects)), "audience")
        table, lost, suspects = _joined(blocks)
        if len(lost):
            log.warning(
                "No audience for %s with no known word, author, reference or reader: %s.",
                counted(len(lost), "draft" if isinstance(wanted, Drafts) else "paper"),
                first_few([repr(own) for own in ids.take(lost).to_pylist()], MOST_NAMED),
            )
        suspects = np.unique(suspects) if request.pool is None else np.intersect1d(suspects, request.pool)
        if len(suspects):
            named = first_few([self.lookup.authors.shown(author) for author in suspects], MOST_NAMED)
            log.info("Left out where they may be an author, by their name or by a copy of the paper: %s.", named)
        return table.set_column(0, "paper", ids.take(table["paper"]))

    @cached_property
    def _conflicts(self) -> Conflicts:
        return Conflicts(self._store, self._evidence.graph, self._evidence.activity)

    def _of_papers(self, papers: ndarray) -> list[Subject]:
        titles = self.lookup.papers.details["title"].take(papers).to_pylist()
        profiles = map(self._evidence.profile, papers)
        copies = self.lookup.papers.titled_alike(titles)
        return [Subject(profile, profile.team, own) for profile, own in zip(profiles, copies, strict=True)]

    def _of_drafts(self, drafts: Drafts) -> list[Subject]:
        titled_alike = self.lookup.papers.titled_alike(drafts.papers["title"].to_pylist())
        subjects = []
        for number, (text, paper) in enumerate(zip(drafts.texts, drafts.stored.tolist(), strict=True)):
            named, copies = row(drafts.namesakes, number), [paper, *titled_alike[number]]
            stored = self._evidence.profile(paper)
            if len(named) and not np.isin(named, stored.team).any():  # it may be another paper of that title
                paper, stored = UNKNOWN, self._evidence.profile(UNKNOWN)
            team = np.r_[row(drafts.authors, number), stored.team]
            references = np.r_[row(drafts.references, number), stored.reads]
            profile = Profile.drafting(self._evidence.graph, text, team, references, paper=paper)
            subjects.append(Subject(profile, named, copies, drafts.institutions[number]))
        return subjects

    def _block(self, subjects: list[Subject], request: Request, numbers: ndarray) -> _Answer:
        count = max(self._config.candidates, 2 * request.top) if request.pool is None else len(request.pool)
        count = min(count, self._evidence.graph.n_authors)
        step = max(_PAIRS_AT_ONCE // max(count, 1), 1)
        batches = np.split(numbers, range(step, len(numbers), step))
        return _joined([self._batch([subjects[number] for number in some], some, request, count) for some in batches])

    def _batch(self, subjects: list[Subject], numbers: ndarray, request: Request, count: int) -> _Answer:
        """The rows of these subjects, from `count` candidates for each."""
        evidence = self._evidence
        found = evidence.search(Papers.of([subject.profile for subject in subjects], evidence.graph, evidence.index))
        banned, suspects = [], []
        for position, subject in enumerate(subjects):
            authors = self._possible_authors(subject, evidence.copies(found, position))
            banned.append(np.r_[self._banned(subject, authors, request), request.excluded_for(numbers[position])])
            suspects.append(np.setdiff1d(authors, subject.profile.team))
        if request.pool is None:
            lists = evidence.candidates(found, count, banned, request.filter.allowed)
        else:
            lists = [np.setdiff1d(request.pool, left_out) for left_out in banned]
        asked = asking([own if is_known else own[:0] for own, is_known in zip(lists, found.has_evidence, strict=True)])
        best, scores = _best(asked, self._scores(found, asked), request.top)
        return _Answer(
            self._table(found, best, scores, numbers), numbers[~found.has_evidence], np.concatenate(suspects)
        )

    def _possible_authors(self, subject: Subject, copies_in_text: ndarray) -> ndarray:
        """All who may have written it. To lose a reviewer does less harm than to propose an author as one."""
        writers = self._evidence.writers_of([*subject.copies, *copies_in_text])
        certain = np.union1d(subject.profile.team, writers).tolist()
        doubles = [double for author in certain for double in self.lookup.drafts.spellings.doubles(author)]
        return np.union1d(subject.named, doubles).astype(np.int32)

    def _banned(self, subject: Subject, authors: ndarray, request: Request) -> ndarray:
        profile, banned = subject.profile, [authors]
        if self._evidence.graph.shared_ids:  # where people are papers too, nobody is in their own audience
            banned.append(profile.wrote)
        if not request.keep_readers:
            banned.append(self._evidence.readers_of(profile))
        if request.conflict_years is not None:
            in_conflict = self._conflicts.of(authors, index_of(profile), subject.institutions, request.conflict_years)
            doubles = self.lookup.drafts.spellings.doubles
            banned += [np.array(doubles(author), np.int32) for author in np.unique(in_conflict).tolist()]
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


def _joined(parts: Iterable[_Answer]) -> _Answer:
    tables, lost, suspects = zip(*parts, strict=True)
    return _Answer(pa.concat_tables(tables), np.concatenate(lost), np.concatenate(suspects))
