"""The graph and the keys, as views see them: in dense indices."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise, starmap
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
import scipy  # which loads `sparse` on first use; a reader of the manifest wants only the names below
from numpy import ndarray

from citehop.schemas.errors import ViewError

if TYPE_CHECKING:
    from scipy.sparse import csr_array

UNKNOWN = 0
"""The index of every id that the dataset lacks. It has no edges, so a view treats it as any cold node."""

RELATIONS = ("reads", "cites", "coauthors", "wrote")
GRAPH_INPUTS = (*RELATIONS, "content", "years", "events")
SIDES = ("author", "paper")


def is_symbol(name: str) -> bool:
    """Whether this can name a declared relation, such as `V`. The other inputs of a graph are in lower case."""
    return re.fullmatch(r"[A-Z][A-Za-z0-9_]*", name) is not None


def is_attribute(name: str) -> bool:
    """Whether an input of a view is a column of `papers` or `authors`, such as `paper.venue`."""
    return name.startswith(("author.", "paper."))


@dataclass(frozen=True)
class Attribute:
    """A value for each index of the authors or the papers."""

    cells: pa.Array  # null for `UNKNOWN`, and where the snapshot shows none

    @cached_property
    def values(self) -> ndarray:
        """Numbers and truth values as floats, with NaN. Dates with NaT. Text and lists as objects, with None."""
        cells = self.cells.cast(pa.float64()) if pa.types.is_boolean(self.cells.type) else self.cells
        return np.asarray(cells.to_numpy(zero_copy_only=False))


class Relation(NamedTuple):
    """A declared relation in one snapshot: from authors or papers to another kind of node, such as venues.

    Relations that lead to the same kind share their columns. Those are the nodes that have an edge, after `UNKNOWN`.
    """

    edges: csr_array  # the weights, or else ones
    source: str  # `author` or `paper`
    kind: str
    weighted: bool
    names: ndarray  # of the nodes, by column, in lower case


class Events(NamedTuple):
    """Reads that have a time, in time order. `repeats` is how often the same event was listed."""

    author: ndarray
    paper: ndarray
    time: ndarray
    repeats: ndarray


@dataclass(frozen=True)
class Graph:
    """One snapshot. A relation's stored values are repeat counts; a relation that the data lacks is empty.

    Sizes include the `UNKNOWN` slot, so real authors and papers are numbered from 1.
    """

    reads: csr_array  # R: authors × papers
    cites: csr_array  # C: citing × cited, no diagonal
    coauthors: csr_array  # S: symmetric, no diagonal
    wrote: csr_array  # W: authors × papers
    content: ndarray | None = None  # papers × dimensions, float32; zeros where a paper has none
    years: ndarray | None = None  # per paper; NaN where unknown
    events: Events | None = None
    described: ndarray | None = None  # per paper: whether it has a title, a year or content
    shared_ids: bool = False  # authors and papers are one kind of node, with the same indices
    # From `author` or `paper` to a hash of each one's id, for seeded draws. Without it, they go by the indices.
    id_hashes: Callable[[str], ndarray] | None = field(default=None, compare=False, repr=False)
    relations: Mapping[str, Relation] = field(default_factory=dict)  # the declared ones that were asked for, by symbol
    # Loads those of this snapshot, so that a job pays only for the ones that its views use.
    load_relations: Callable[[frozenset[str]], Mapping[str, Relation]] | None = field(
        default=None, compare=False, repr=False
    )
    # These two are given to views alone.
    attributes: Mapping[str, Attribute] = field(default_factory=dict, repr=False)  # those that the view uses
    users_ids: Callable[[str], ndarray] | None = field(default=None, compare=False, repr=False)

    def attribute(self, name: str) -> ndarray:
        """By index, an attribute that the view declares in `uses`, such as `paper.venue`."""
        if name not in self.attributes:
            raise ViewError(f"A view sees only the attributes that it names in `uses`. Add {name!r} there.")
        return self.attributes[name].values

    def ids(self, side: str) -> ndarray:
        """By index, the users' ids of `author` or `paper`, as objects. `UNKNOWN` has None."""
        if self.users_ids is None or side not in SIDES:
            raise ViewError(f"A view can ask for the ids of 'author' or 'paper', not of {side!r}.")
        return self.users_ids(side)

    @property
    def n_authors(self) -> int:
        return int(self.reads.shape[0])

    @property
    def n_papers(self) -> int:
        return int(self.reads.shape[1])

    def has_read(self, author: ndarray, paper: ndarray) -> ndarray:
        return self.reads[author, paper] != 0 if len(author) else np.zeros(0, bool)

    def only(self, inputs: Collection[str]) -> Graph:
        """The same graph with every other input emptied."""
        emptied: dict[str, Any] = {
            name: scipy.sparse.csr_array(getattr(self, name).shape, dtype=np.float32) if name in RELATIONS else None
            for name in GRAPH_INPUTS
            if name not in inputs
        }
        symbols = frozenset(filter(is_symbol, inputs))
        at_hand = self.load_relations(symbols) if symbols and self.load_relations else self.relations
        relations = {symbol: self._fitted(relation) for symbol, relation in at_hand.items() if symbol in symbols}
        return replace(self, **emptied, relations=relations, load_relations=None)

    def _fitted(self, relation: Relation) -> Relation:
        """With an empty row for each node that was added to the graph after it was loaded."""
        edges, rows = relation.edges, self.n_authors if relation.source == "author" else self.n_papers
        if edges.shape[0] == rows:
            return relation
        indptr = np.pad(edges.indptr, (0, rows - edges.shape[0]), mode="edge")
        return relation._replace(
            edges=scipy.sparse.csr_array((edges.data, edges.indices, indptr), shape=(rows, edges.shape[1]))
        )


@dataclass(frozen=True)
class Block:
    """Distinct keys, with each author's together. A view gives one value per key and column."""

    author: ndarray
    paper: ndarray
    time: ndarray | None = None
    query: ndarray | None = None  # in a timed pair set, tells apart candidate lists of the same author and time
    horizon: ndarray | None = None  # per key: events from this time on are not known yet; by default, the key's time
    features: Mapping[str, ndarray] = field(default_factory=dict)  # the columns of the views depended on

    def __len__(self) -> int:
        return len(self.author)

    def where(self, kept: ndarray) -> Block:
        """Only the keys of a mask."""
        time, query, horizon = (None if own is None else own[kept] for own in (self.time, self.query, self.horizon))
        features = {name: values[kept] for name, values in self.features.items()}
        return Block(self.author[kept], self.paper[kept], time, query, horizon, features)

    @cached_property
    def starts(self) -> ndarray:
        """`starts[i]:starts[i + 1]` are the keys of `authors[i]`."""
        is_bound = np.ones(len(self) + 1, bool)
        is_bound[1:-1] = self.author[1:] != self.author[:-1]
        return is_bound.nonzero()[0]

    @cached_property
    def authors(self) -> ndarray:
        return self.author[self.starts[:-1]]

    def by_author(self) -> Iterator[tuple[int, slice]]:
        """Each author, and where their keys are."""
        return zip(self.authors.tolist(), starmap(slice, pairwise(self.starts.tolist())), strict=True)

    @cached_property
    def list_starts(self) -> ndarray:
        """Bounds of the candidate lists: the runs of keys that share author, time and query."""
        changes = np.diff(self.author, prepend=-1) != 0
        for column in (self.time, self.query):
            if column is not None:
                changes[1:] |= column[1:] != column[:-1]
        return np.r_[np.flatnonzero(changes), len(self)]
