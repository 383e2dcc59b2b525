"""The pairs that `export` or `score` is asked about: a stored pair set, or a table that is one for this job alone.

## Pairs that are not stored

`export` and `score` also take a file or a table as their pairs. Text is the name of a pair set if there is one, and
otherwise a file. The rows get the values that they would get as a pair set.

- They come back in their order, with all your columns, and from pandas to pandas with their index. A column of yours
  that has the name of a result is renamed, as `score` is to `given_score`.
- A text file's columns become numbers where every cell is one, but ids are never made floats.
- The job works in a temporary folder under `TMPDIR`, so the store may be read-only or busy. It adds no row to `runs`.
  The store gains only an embedding of the whole graph that had to be trained.
- Add a pair set for pairs that you will use again, or for a Ray cluster that cannot see that folder.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.readers.batches import as_the_reads
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.featurestore.readers.whole import read_whole
from citehop.featurestore.spools import RowStream
from citehop.featurestore.store import StoreVersion
from citehop.jobs.datasets.given_pairs import read_pair_set
from citehop.jobs.features.borrowing import borrowed
from citehop.schemas.deferred import DataFrame
from citehop.schemas.errors import ConfigError, NotFoundError
from citehop.schemas.frames import Table, TableKind, TableSource, as_source, convert
from citehop.schemas.tables import Layout

_LONGEST_NAME = 100


@dataclass(frozen=True)
class AskedPairs:
    store: StoreVersion  # for a table, a throwaway copy
    name: str  # of the pair set in that store
    source: Tabular | None = None
    layout: Layout | None = None
    _returned_as: dict[str, str] = field(default_factory=dict)  # the name of each of the user's columns in the results

    def with_own_columns(self, pieces: Iterable[pa.Table], replaced: Iterable[str]) -> Iterator[pa.Table]:
        """Results in row order, with all of the user's columns, as given, where the pair set's `replaced` ones were.

        A column of theirs that has the name of a result becomes `given_NAME`.
        """
        whole = None if self.source is None or self.layout is None else read_whole(self.source, self.layout)
        if whole is None:
            yield from pieces
            return
        given, replaced = RowStream(whole), list(replaced)
        for piece in pieces:
            own = given.take(len(piece))
            position, results = piece.column_names.index(replaced[0]), piece.drop_columns(replaced)
            columns, names = results.columns, results.column_names
            columns[position:position] = own.columns
            self._returned_as.update({name: _unlike(name, results.column_names, own) for name in own.column_names})
            names[position:position] = [self._returned_as[name] for name in own.column_names]
            yield pa.table(columns, names)

    def convert(self, table: pa.Table, to: TableKind, kept: ndarray | slice = slice(None)) -> Table:
        """From pandas to pandas, the `kept` rows have their index and types, so they line up with the user's frame."""
        result = convert(table, to)
        if not (to == "pandas" and isinstance(self.source, DataFrame) and table.num_columns):
            return result
        given = self.source.rename(columns=str).iloc[kept]
        result.index = given.index
        for name, returned in self._returned_as.items():
            if name in given.columns:
                result[returned] = given[name]
            else:  # it was read from the index
                del result[returned]
        return result


@contextmanager
def asked_pairs(
    store: StoreVersion, pairs: TableSource, layout: Layout, period: str | float | None
) -> Iterator[AskedPairs]:
    """Text is the name of a pair set if there is one, and else that of a file."""
    if isinstance(pairs, str) and pairs in store.manifest.pairs:
        if layout != Layout() or period is not None:
            raise ConfigError(
                f"The pair set {pairs!r} is stored already. --period and the options that say how to read a file "
                "belong to `citehop pairs add NAME FILE`."
            )
        yield AskedPairs(store, pairs)
        return
    if isinstance(pairs, str) and not os.path.isfile(pairs):  # noqa: PTH113 (it never raises)
        remedy = "Nor is that a file. Add one with `citehop pairs add NAME FILE`."
        raise NotFoundError("pair set", pairs, store.manifest.pairs, remedy)
    source = as_source(pairs)
    layout = as_the_reads(source, layout, store.manifest.dataset.sources)
    name = "".join(filter(str.isprintable, Path(source_name(source)).name))[:_LONGEST_NAME]
    while name.lower() in map(str.lower, store.manifest.pairs):
        name += "'"
    ids = store.ids
    with borrowed(store) as copy:
        with copy.editing() as draft:
            draft.pairs[name] = read_pair_set(copy, draft, ids, name, source, layout, period)
        yield AskedPairs(copy, name, source, layout)


def _unlike(name: str, results: list[str], own: pa.Table) -> str:
    if name not in results:
        return name
    while name in results or name in own.column_names:
        name = f"given_{name}"
    return name
