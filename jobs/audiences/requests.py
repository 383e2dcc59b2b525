"""A request for audiences, from a user's words to indices. It needs no model, so a mistake is found before training."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from os import PathLike
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.featurestore.conditions import Where
from citehop.featurestore.directory import Directory
from citehop.featurestore.drafts import DraftReader, Drafts
from citehop.featurestore.filters import Exclude, Filter, Filters
from citehop.featurestore.readers.pools import read_pool
from citehop.featurestore.store import StoreVersion
from citehop.jobs.lists.recommender import Names, listed
from citehop.schemas.deferred import DataFrame, Series
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.frames import ArrowStream, TableSource, as_source
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.progress import first_few, log

CONFLICT_YEARS = 4

Pool = TableSource | Iterable[Any]
"""A file or table of authors, or a list of their ids or names."""

MOST_NAMED = 50  # in a message
_SUGGESTED = 3  # for a name that the data lacks


@dataclass(frozen=True)
class Request:
    """All that a user asks for."""

    wanted: ndarray | Drafts  # papers' indices, or drafts
    top: int
    pool: ndarray | None  # sorted authors; None is everybody
    unknown_pool: list[str]  # its members whom the data lacks
    conflict_years: int | None  # None keeps conflicts in
    keep_readers: bool
    filter: Filter

    def excluded_for(self, number: int) -> ndarray:
        """The authors whom the user has excluded for one of the `wanted`."""
        return self.filter.excluded_for(number + 1 if isinstance(self.wanted, Drafts) else self.wanted[number])


class Lookup:
    """Of one version of a store."""

    def __init__(
        self, store: StoreVersion, directories: Mapping[str, Directory] | None = None, drafts: DraftReader | None = None
    ) -> None:
        """A server gives the `directories` and the reader of `drafts` that it has already."""
        directories = directories or {side: Directory.of(store, side) for side in store.ids}
        self.authors, self.papers = directories["author"], directories["paper"]
        self.drafts = drafts or DraftReader(store)
        self._filters = Filters(store.files, store.manifest.dataset, directories, "author")

    def request(
        self,
        papers: Names,
        drafts: TableSource | Drafts | None,
        *,
        top: int,
        pool: Pool | None,
        conflicts: bool,
        conflict_years: int | None,
        keep_readers: bool,
        where: Where | None,
        exclude: Exclude | None,
    ) -> Request:
        """From the keywords of `citehop.audience`."""
        if top < 1:
            raise ConfigError(f"--top must be 1 or more, not {top}.")
        if conflict_years is not None and conflict_years < 1:
            raise ConfigError(f"--conflict-years must be 1 or more, not {conflict_years}.")
        if conflicts and conflict_years is None:
            conflict_years = CONFLICT_YEARS
        wanted = self._wanted(listed(papers), drafts)
        members, unknown = (None, []) if pool is None else self._members(pool)
        kept = self._filters(where, exclude, drafts=wanted.ids if isinstance(wanted, Drafts) else None)
        if members is not None and kept.allowed is not None:
            members = members[kept.allowed[members]]
        return Request(wanted, top, members, unknown, conflict_years, keep_readers or pool is not None, kept)

    def _wanted(self, papers: list[Any], drafts: TableSource | Drafts | None) -> ndarray | Drafts:
        if bool(papers) == (drafts is not None):
            raise ConfigError("Say what the audience is for, in one way: name papers, or give --drafts.")
        if drafts is None:
            return np.array(list(dict.fromkeys(self.papers.find_all(papers))), np.int32)
        if not isinstance(drafts, Drafts):
            drafts = self.drafts.read(as_source(drafts))
            drafts.note_unknown()
        return drafts

    def _members(self, pool: Pool) -> tuple[ndarray, list[str]]:
        """Those whom the data has, and the names of the others."""
        is_table = isinstance(pool, str | PathLike | DataFrame | ArrowStream) and not isinstance(pool, Series)
        names = read_pool(as_source(pool)) if is_table else list(pool)  # type: ignore[arg-type]
        members = self.authors.find_all(names, allow_unknown=True)
        missing = [str(name) for name, member in zip(names, members, strict=True) if member == UNKNOWN]
        if len(missing) == len(names):
            example = f", such as {self._with_suggestions(missing[0])}" if missing else ""
            raise InputError(
                f"The data has nobody of the pool{example}. Name them as the data does, or ingest their papers first."
            )
        if missing:
            named = first_few([self._with_suggestions(name) for name in missing], MOST_NAMED)
            log.warning("The data lacks %s of the pool, who get no score: %s.", f"{len(missing):,}", named)
        return np.unique(members[members != UNKNOWN]), missing

    def _with_suggestions(self, name: str) -> str:
        alike = self.drafts.spellings.namesakes(name, loosely=True)[:_SUGGESTED]
        return f"{name!r} (perhaps {' or '.join(map(self.authors.shown, alike))})" if alike else repr(name)
