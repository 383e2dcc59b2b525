"""What a list may hold: the papers, or the authors, that meet a condition and are not excluded.

## Filters

Filters apply before retrieval, so a list is full as long as enough papers pass. In `audience` they are about authors.

`--where` is one SQL expression over `papers`, such as `list_contains(keywords, 'parsing')`. It sees no other table and
no file. A paper for which it is NULL is left out, as is one with no year under `--since` or `--until`.

Users' text does not belong in SQL. So in Python `where` may be a mapping, which is all that the server takes:

    {"venue": ["ACL", "EMNLP"], "year": {"gt": 2005}, "keywords": {"not": "survey"}}

An attribute has a value, `None`, a list of which any will do, or tests named `gt`, `gte`, `lt`, `lte` and `not`. An
attribute that is a list passes if any entry does. `not` keeps the papers that have no value. Letter case matters.

`--exclude` takes papers, one on each line or in a column `paper`, `id` or `doi`. With a column `author` or `draft` too,
as in an earlier output, a paper is left out of that one's list alone. For an audience it takes authors, or a column
`author` or `reviewer` beside a column `paper` or `submission`. Those that the data lacks are counted in a note, and a
file with no known one is refused. In Python, `exclude` may also be a table or a list.
"""

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import row
from citehop.featurestore.conditions import Conditions, Where
from citehop.featurestore.directory import Directory
from citehop.featurestore.files import Files
from citehop.featurestore.readers.exclusions import read_exclusions
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.schemas.deferred import pd
from citehop.schemas.errors import InputError
from citehop.schemas.frames import ArrowStream, TableSource, as_source, is_column
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset
from citehop.schemas.progress import log

Exclude = TableSource | Iterable[Any]
"""A file or table of papers, or of authors with papers; or a collection of papers."""

_NOT_IN_DATA = "%s: %s of the %ss are not in the data, such as %.80r."


@dataclass(frozen=True)
class Filter:
    """The `allowed` masks that retrieval takes. None allows everything."""

    allowed: ndarray | None = None  # in every list
    excluded: csr_array | None = None  # row i: what the list for i must not hold besides

    def allowed_for(self, owner: int) -> ndarray | None:
        """In the list for one author."""
        own = self.excluded_for(owner)
        if self.excluded is None or not len(own):
            return self.allowed
        allowed = np.ones(self.excluded.shape[1], bool) if self.allowed is None else self.allowed.copy()
        allowed[own] = False
        return allowed

    def excluded_for(self, owner: int) -> ndarray:
        """What that one list must not hold, besides what no list may."""
        if self.excluded is None or owner >= self.excluded.shape[0]:
            return np.zeros(0, np.int32)
        return row(self.excluded, owner)


class Filters:
    """Makes the filters of one dataset, for lists that hold `side`. Calls may come from several threads."""

    def __init__(
        self, files: Files, dataset: Dataset, directories: Mapping[str, Directory], side: str = "paper"
    ) -> None:
        self._conditions, self._directories = Conditions(files, dataset, side), directories
        self._side, self._owners = side, "author" if side == "paper" else "paper"

    def __call__(
        self,
        where: Where | None,
        exclude: Exclude | None,
        within: ndarray | None = None,
        drafts: pa.Array | None = None,
    ) -> Filter:
        """`within` is a further mask, such as that of some years.

        If the lists are for `drafts`, pairs to exclude name those ids, and the first draft is the owner 1.
        """
        allowed, excluded = within, None
        if where is not None:
            meets = self._conditions.mask(where)
            if not meets.any():
                log.info("No %s meets the filter %.200r.", self._side, where)
            allowed = meets if allowed is None else allowed & meets
        if exclude is not None:
            for_all, excluded = self._excluded(reusable(exclude), drafts)
            allowed = np.ones(self._size(self._side), bool) if allowed is None else allowed.copy()
            allowed[for_all] = False
        return Filter(allowed, excluded)

    def _size(self, side: str) -> int:
        return len(self._directories[side].details)

    def _excluded(self, exclude: Tabular | list[Any], drafts: pa.Array | None) -> tuple[ndarray, csr_array | None]:
        """What no list may hold, and what only some may not."""
        if isinstance(exclude, list):
            # What a user has just seen may be newer than the data, so a list is not refused.
            listed = self._directories[self._side].find_all(exclude, allow_unknown=True)
            if len(unknown := np.flatnonzero(listed == UNKNOWN)):
                log.info(_NOT_IN_DATA, "The list to exclude", f"{len(unknown):,}", self._side, exclude[unknown[0]])
            return listed, None
        rows = read_exclusions(exclude, self._side, for_drafts=drafts is not None)
        origin = source_name(exclude)
        items = self._indices(rows[self._side], self._side, origin)
        if self._owners not in rows.column_names:
            return items, None
        if drafts is None:
            owners, n_owners = self._indices(rows[self._owners], self._owners, origin), self._size(self._owners)
        else:
            owners, n_owners = _draft_numbers(rows[self._owners], drafts, origin), len(drafts) + 1
        is_own = owners != UNKNOWN
        shape = n_owners, self._size(self._side)
        pairs = csr_array((np.ones(is_own.sum(), bool), (owners[is_own], items[is_own])), shape=shape)
        # The list of a guest has no author, and what it held is then left out of every list.
        return items[rows[self._owners].is_null().to_numpy()], pairs

    def _indices(self, texts: pa.ChunkedArray, side: str, origin: str) -> ndarray:
        names = texts.combine_chunks().dictionary_encode()
        found = self._directories[side].find_all(names.dictionary.to_pylist(), allow_unknown=True)
        if unknown := int((found == UNKNOWN).sum()):
            example = names.dictionary[found.argmin()].as_py()[:60]
            if unknown == len(found):
                raise InputError(
                    f"None of the {side}s in {origin} is in the data, such as {example!r}. "
                    "For --exclude, name the columns author and paper, and fill them with the data's ids."
                )
            log.info(_NOT_IN_DATA, origin, f"{unknown:,}", side, example)
        return np.r_[UNKNOWN, found][names.indices.fill_null(-1).to_numpy() + 1]


def _draft_numbers(texts: pa.ChunkedArray, drafts: pa.Array, origin: str) -> ndarray:
    """From 1 on. One file may serve several batches of drafts, so another id is no error."""
    numbers = pc.index_in(texts, drafts)
    if others := pc.unique(texts.filter(numbers.is_null())).drop_null().to_pylist():
        log.warning("%s: %s of its ids are none of the drafts, such as %.80r.", origin, f"{len(others):,}", others[0])
    return np.asarray(numbers.fill_null(-1)) + 1


def reusable(exclude: Exclude) -> Tabular | list[Any]:
    """In a form that can be read more than once, as a stream or a generator cannot."""
    if isinstance(exclude, str | os.PathLike | ArrowStream) and not is_column(exclude):
        return as_source(exclude)
    if not isinstance(exclude, Iterable):
        raise InputError(f"--exclude takes a file, a table or a list, not {exclude!r:.200}.")
    entries = list(exclude)
    if entries and all(isinstance(entry, tuple | list) and len(entry) == 2 for entry in entries):
        return pd.DataFrame(entries, columns=["author", "paper"]).astype(str)
    return entries
