"""A loaded recommender: from users' names for people and papers to tables of papers to read."""

from collections.abc import Iterable, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.sparse.retrieval import Vector
from citehop.featurestore import Store
from citehop.featurestore.conditions import Where
from citehop.featurestore.directory import Directory
from citehop.featurestore.drafts import Drafts
from citehop.featurestore.filters import Exclude, Filter, Filters
from citehop.featurestore.libraries import Libraries, Like, liked_items
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.lists.adviser import Adviser
from citehop.jobs.lists.lister import LIST_INPUTS, ListConfig, Lister, in_blocks
from citehop.jobs.lists.newcomers import Load, Newcomers, stored_model
from citehop.jobs.training.trained import load_boosters
from citehop.models.profiles import Profile
from citehop.models.reasons import Reasons
from citehop.models.text_lists import TextLists
from citehop.schemas.errors import ConfigError, LimitError
from citehop.schemas.frames import Table, TableKind, TableSource, as_source, convert
from citehop.schemas.graph import UNKNOWN, Block, Graph
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import conclude, log, stage

MAX_TOP = 10_000

Names = str | int | Iterable[Any]


class Shared(NamedTuple):
    """What is the same for every model on one whole graph, so that a server holds it once."""

    directories: Mapping[str, Directory]
    runner: ViewRunner
    reasons: Reasons

    @classmethod
    def of(cls, store: Store) -> "Shared":
        runner = ViewRunner(store, Snapshot())
        directories = {side: Directory.of(store, side) for side in store.ids}
        return cls(directories, runner, Reasons(runner.graph(LIST_INPUTS)))


class Recommender:
    """Answers from the dataset as it was when loaded. Calls may come from several threads.

    A list has the columns author, rank, paper, score, title, year, doi and reason. `since` and `until` bound
    the year, inclusively, and leave out papers that have none. `where` is one SQL expression over `papers`, or a
    mapping from attributes to values. `exclude` is a file or table of papers or of authors with papers, or a list of
    papers.
    """

    def __init__(
        self, store: Store, model: Model | None = None, shared: Shared | None = None, load: Load = stored_model
    ) -> None:
        """Without a model it serves only newcomers. `load` gives their models, and by default trains none."""
        directories, runner, reasons = shared or Shared.of(store)
        self._filters = Filters(store.files, store.manifest.dataset, directories)
        self.model, self._ids = model, store.ids
        self._authors, self._papers = directories["author"], directories["paper"]
        config = ListConfig(**(model.config if model else {}))
        columns = model.columns if model else {}
        self._lister = Lister(store, Catalog(store), Snapshot(), columns, config.candidates, runner)
        ranker = load_boosters(store, model).predict if model and model.boosters else None
        self._graph = self._lister.graph
        self.newcomers = Newcomers(store.pinned(), self._graph, self._lister.retriever, load)
        self.libraries = Libraries(self._papers, self.newcomers.draft_reader.spellings)
        by_text = None
        if "reads" not in store.manifest.dataset.tables:
            words = load_word_index(store.pinned())
            by_text = TextLists(self._graph, words) if len(words.words) else None
            if model:
                log.info("The data has no references, so lists rest on text and co-authors.")
        elif model and not model.boosters:
            log.info("The dataset is too small to train a ranker on, so lists keep the order of retrieval.")
        self._adviser = Adviser(self._lister, ranker, by_text, reasons)

    def __repr__(self) -> str:
        return f"Recommender of {self._graph.n_papers - 1:,} papers to {self._graph.n_authors - 1:,} authors"

    @public()
    def recommend(
        self,
        authors: Names,
        top: int = 10,
        *,
        like: Like = (),
        since: int | None = None,
        until: int | None = None,
        where: Where | None = None,
        exclude: Exclude | None = None,
        allow_unknown: bool = False,
        to: TableKind = "pandas",
    ) -> Table:
        """The lists of one author or several, by id or name.

        One with no history gets the most-read papers, as with `allow_unknown` does one who is not in the data.
        `like` names papers that they have just read, which count for this request alone.

        >>> list(citehop.recommender().recommend([17, 18], top=2).author)
        [17, 17, 18, 18]
        """
        names = listed(authors)
        indices = self._authors.find_all(names, allow_unknown=allow_unknown)
        # Each author once. Unknown ones all have the same index, so their names tell them apart.
        asked = dict.fromkeys((index, "" if index else str(name)) for index, name in zip(indices, names, strict=True))
        kept = self._filter(top, since, until, where, exclude)
        distinct = np.array(list(dict.fromkeys(indices)), np.int32)
        if clicked := liked_items(like):
            clicks = self.libraries.find(clicked)
            table = self._for_readers([Profile.of(self._graph, one).clicking(clicks) for one in distinct], top, kept)
        else:
            table = self._for_authors(distinct, top, kept)
        return convert(self._with_strangers(table, asked) if UNKNOWN in indices else table, to)

    @public()
    def recommend_all(
        self,
        top: int = 10,
        *,
        since: int | None = None,
        until: int | None = None,
        where: Where | None = None,
        exclude: Exclude | None = None,
        to: TableKind = "pandas",
    ) -> Table:
        """Every author's list.

        >>> sorted(set(citehop.recommender().recommend_all(top=2)["rank"]))
        [1, 2]
        """
        authors = np.arange(1, self._graph.n_authors, dtype=np.int32)
        with stage("Lists"):
            table = self._for_authors(authors, top, self._filter(top, since, until, where, exclude))
            conclude(f"the top {top} for {len(authors):,} authors")
        return convert(table, to)

    @public()
    def like(
        self,
        papers: Like,
        top: int = 10,
        *,
        since: int | None = None,
        until: int | None = None,
        where: Where | None = None,
        exclude: Exclude | None = None,
        to: TableKind = "pandas",
    ) -> Table:
        """A list for someone who is not in the data and likes these papers, given by id, DOI or title.

        A `Path` or a table is a library, whose unknown entries are named in a warning. A text never opens a file.

        Args:
            papers: Ids, DOIs or titles, or a library.

        >>> len(citehop.recommender().like([42, 43], top=5))
        5
        """
        kept = self._filter(top, since, until, where, exclude)
        profile = Profile.liking(self.libraries.find(papers))
        if profile.is_empty:
            raise ConfigError("Name at least one paper to start from.")
        return convert(self._for_readers([profile], top, kept), to)

    @public()
    def drafts(
        self,
        drafts: TableSource | Drafts,
        top: int = 10,
        *,
        since: int | None = None,
        until: int | None = None,
        where: Where | None = None,
        exclude: Exclude | None = None,
        to: TableKind = "pandas",
    ) -> Table:
        """References for papers that are being written: a list for each, with `draft` in the place of `author`.

        A file or table gives their ids and titles, and any abstracts, authors, references so far and years.
        A draft of which the data knows nothing gets no list, and is named in a warning.

        >>> import pandas as pd
        >>> draft = pd.DataFrame({"id": ["mine"], "title": ["Untitled"], "references": ["42; 43"]})
        >>> list(citehop.recommender().drafts(draft, top=2).draft)
        ['mine', 'mine']
        """
        described = drafts if isinstance(drafts, Drafts) else self.newcomers.draft_reader.read(as_source(drafts))
        kept = self._filter(top, since, until, where, exclude, described.ids)
        described.note_unknown()
        copies = self._papers.titled_alike(described.papers["title"].to_pylist())
        lists, reasons = self.newcomers.for_drafts(described, copies, top, kept)
        return convert(self._listed("draft", described.ids, lists, reasons), to)

    @public()
    def features(self, authors: Names, papers: Names, *, to: TableKind = "pandas") -> Table:
        """The ranker's features of each (author, paper), equal to the materialized ones. One of either goes with all.

        Ids that the data lacks get the features of a cold start.

        Args:
            authors: Ids or names: one for each paper, or one for all.
            papers: Ids, DOIs or titles: one for each author, or one for all.

        >>> list(citehop.recommender().features(17, [42, 43]).paper)
        [42, 43]
        """
        author_names, paper_names = listed(authors), listed(papers)
        counts = len(author_names), len(paper_names)
        if 0 in counts or (counts[0] != counts[1] and 1 not in counts):
            raise ConfigError(f"{counts[0]:,} authors and {counts[1]:,} papers do not make pairs.")
        author, paper = np.broadcast_arrays(
            self._authors.find_all(author_names, allow_unknown=True).astype(np.int64),
            self._papers.find_all(paper_names, allow_unknown=True),
        )
        # A block holds each key once, with each author's together.
        keys, key_of_row = np.unique(author * self._graph.n_papers + paper, return_inverse=True)
        key_authors, key_papers = np.array(np.divmod(keys, self._graph.n_papers), np.int32)
        values = self._lister.features(Block(key_authors, key_papers))[:, key_of_row]
        ids = self._as_asked("author", author, author_names), self._as_asked("paper", paper, paper_names)
        return convert(pa.table([*ids, *values], ["author", "paper", *self._lister.features.names]), to)

    def standing(self, key: Block) -> tuple[Graph, ndarray | None, dict[str, Any]]:
        """For `explain`: the graph, the ranker's features of one pair of indices, and its place in its list."""
        profile, lister, adviser = Profile.of(self._graph, key.author[0]), self._lister, self._adviser
        if adviser.by_text is None:
            [(papers, scores)] = lister.order(key.author, lister.retrieve(key.author, None), MAX_TOP, adviser.ranker)
        else:
            [(papers, scores)] = adviser.lists(key.author, ListConfig().candidates, Filter())
        [reason] = adviser.why([profile], [key.paper])
        figures: dict[str, Any] = {"score": None, "rank": None, "candidates": len(papers), "reason": reason}
        features = None
        if adviser.ranker is not None and not profile.is_empty:
            features = lister.features(key)
            figures["score"] = float(adviser.ranker(features)[0])
        for place in np.flatnonzero(papers == key.paper[0]):
            figures |= {"score": float(scores[place]), "rank": int(place) + 1}
        return self._graph, features, figures

    def _as_asked(self, side: str, indices: ndarray, names: list[Any]) -> pa.Array:
        """The ids of these indices. Unknown ones keep the name that was asked for, which makes them all text."""
        ids = self._ids[side].decode(indices)
        if not ids.null_count:
            return ids
        return ids.cast(pa.string()).fill_null(pa.array(np.resize(list(map(str, names)), len(ids))))

    def _filter(
        self,
        top: int,
        since: int | None,
        until: int | None,
        where: Where | None,
        exclude: Exclude | None,
        drafts: pa.Array | None = None,
    ) -> Filter:
        """Check a request, and return what its lists may hold. `drafts` are the ids of those that it is for."""
        years = self._graph.years
        check_request(top, since, until, dated=years is not None)
        if years is None or (since is None and until is None):
            return self._filters(where, exclude, drafts=drafts)
        in_years = (years >= (-np.inf if since is None else since)) & (years <= (np.inf if until is None else until))
        return self._filters(where, exclude, in_years, drafts)

    def _for_authors(self, authors: ndarray, top: int, kept: Filter) -> pa.Table:
        if cold := sum(Profile.of(self._graph, author).is_empty for author in authors):
            who = "One author has" if cold == 1 else f"{cold:,} authors have"
            log.info("%s no history, so the most-read papers stand in.", who)
        blocks = in_blocks(partial(self._adviser.advise, top=top, kept=kept), authors, "recommend")
        decode = self._ids["author"].decode
        return pa.concat_tables(self._listed("author", decode(some), lists, why) for some, lists, why in blocks)

    def _for_readers(self, profiles: list[Profile], top: int, kept: Filter) -> pa.Table:
        lists = [self.newcomers.for_reader(profile, top, kept.allowed_for(profile.author)) for profile in profiles]
        authors = self._ids["author"].decode(np.array([profile.author for profile in profiles], np.int32))
        reasons = self._adviser.why(profiles, [own.indices for own in lists])
        return self._listed("author", authors, lists, reasons)

    def _listed(self, whose: str, owners: pa.Array, lists: list[Vector], reasons: Iterable[str]) -> pa.Table:
        """One table of the lists, whose `owners` fill the column `whose`."""
        sizes = np.array([len(papers) for papers, _ in lists], np.int64)
        paper = np.concatenate([np.zeros(0, np.int32), *(papers for papers, _ in lists)])
        details = self._papers.details.take(paper)
        return pa.table(
            {
                whose: owners.take(np.arange(len(lists)).repeat(sizes)),
                "rank": pa.array([rank + 1 for size in sizes for rank in range(size)], pa.int32()),
                "paper": self._ids["paper"].decode(paper),
                "score": np.concatenate([np.zeros(0), *(scores for _, scores in lists)]),
                **{name: details[name] for name in details.column_names},
                "reason": pa.array(reasons, pa.string()),
            }
        )

    def _with_strangers(self, table: pa.Table, asked: Iterable[tuple[int, str]]) -> pa.Table:
        """Give each unknown author the list of the empty slot, under the name that was asked for."""
        owner = self._ids["author"].encode(table["author"].cast(pa.string()))
        runs = zip(*np.unique(owner, return_index=True, return_counts=True), strict=True)
        lists = {index: table.slice(first, size) for index, first, size in runs}
        pieces = ((lists.get(index, table[:0]), name) for index, name in asked)
        return pa.concat_tables(
            own.set_column(0, "author", own["author"].cast(pa.string()).fill_null(name)) for own, name in pieces
        )


def check_request(top: int, since: int | None = None, until: int | None = None, *, dated: bool = True) -> None:
    if not dated and (since is not None or until is not None):
        raise ConfigError("The dataset has no years to filter by. Leave out --since and --until.")
    if top < 1:
        raise ConfigError(f"--top must be 1 or more, not {top}.")
    if top > MAX_TOP:
        raise LimitError(f"A list holds {MAX_TOP:,} papers at most, not {top:,}. Lower --top.")
    if since is not None and until is not None and since > until:
        raise ConfigError(f"No year is both since {since} and until {until}.")


def listed(names: Names) -> list[Any]:
    """One name, or any collection of names, as a list."""
    return list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
