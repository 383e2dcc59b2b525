"""A feature view: one producer, its parameters and its documented columns."""

import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Protocol

from numpy import ndarray

from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import GRAPH_INPUTS, RELATIONS, Block, Graph, is_attribute, is_symbol
from citehop.schemas.manifest import RESERVED_COLUMNS, ViewRecord

Columns = Mapping[str, ndarray]
Producer = Callable[[Block], Columns]
"""Gives every column of a view for a block. It is called from several threads at once."""

WORDS = "words"
"""A view `needs` these if it calls `Context.words`. A dataset has them if its content was made from them by TF-IDF."""


class Context(Protocol):
    """All that a view may look at."""

    @property
    def graph(self) -> Graph:
        """The snapshot, holding only the inputs that the view `uses`."""

    @property
    def device(self) -> str:
        """Where torch should run: `cpu` or `cuda`."""

    @property
    def is_whole(self) -> bool:
        """Whether the snapshot is the whole graph, with nothing hidden."""

    @property
    def few_keys(self) -> bool:
        """Whether so few keys are expected that a table of every node may not pay. It must change no value."""

    def fitted(self, name: str, params: Any, fit: Callable[[], Columns]) -> Columns:
        """The arrays that `fit` returns, computed once per snapshot, name and params and kept in the store."""

    def words(self) -> tuple[Any, ndarray]:
        """The word counts behind the snapshot's content, as CSR of papers × words, and a mask of papers to learn from.

        The mask leaves out held-out papers, whose text tells of what they cite. The view must use content.
        """

    def keys(self) -> Iterable[Block]:
        """Every block of a timed pair set, without labels. Only for statistics of how candidates are offered."""

    def ids(self, side: str) -> Any:
        """The users' ids of `author` or `paper` by index, as an Arrow array. Only for joining users' own tables."""


def kept(context: Context, name: str, params: Any, make: Callable[[], Columns]) -> Columns:
    """As `context.fitted`, for large arrays. They are stored only for the whole graph, where any pair may be asked."""
    return context.fitted(name, params, make) if context.is_whole else make()


@dataclass(frozen=True)
class View:
    """`prepare` does the work that belongs to a snapshot, and returns the producer that does the rest.

    A value may depend on the snapshot and the key alone, never on which other keys are in the block.
    """

    name: str
    columns: Mapping[str, str]  # name → a one-line description
    prepare: Callable[[Context], Producer]
    params: Any = field(default_factory=dict)  # a Config, or JSON-like values
    version: str = "1"  # changes whenever the code gives other values
    uses: tuple[str, ...] = RELATIONS  # the inputs that it sees; a change to any other leaves it fresh
    needs: tuple[str, ...] = ()  # a feature set leaves the view out on data that lacks one of these
    depends: tuple[str, ...] = ()  # views whose columns arrive in `Block.features`
    extra: str | None = None  # the optional install that `prepare` needs
    regime: Callable[[int, int], Any] | None = (
        None  # what its method is, if that goes by the authors' and papers' number
    )
    files: tuple[str, ...] = ()  # the user's files that it reads; an edit to one makes it stale
    paths: tuple[tuple[str, ...], ...] = ()  # the symbols of its paths, which must fit the store's declared relations
    # Like `prepare`, for just the columns named. A view that has none computes all of its columns together.
    prepare_some: Callable[[Context, Collection[str]], Producer] | None = None
    may_edit: bool = False  # a user's code might, so it gets copies of the arrays that views and snapshots share

    def __post_init__(self) -> None:
        taken = set(RESERVED_COLUMNS)
        for column in self.columns:
            if not re.fullmatch(r"[^\W\d]\w*", column) or column.lower() in taken:
                raise ConfigError(
                    f"View {self.name!r} cannot have a column {column!r}. Use letters, digits and _, differ from "
                    f"other columns by more than case, and avoid {', '.join(RESERVED_COLUMNS)}."
                )
            taken.add(column.lower())
        if not self.columns:
            raise ConfigError(f"View {self.name!r} declares no columns.")
        named = {*self.uses, *(set(self.needs) - {WORDS})}
        if unknown := {name for name in named if not _is_users(name)} - set(GRAPH_INPUTS):
            known = f"{', '.join(GRAPH_INPUTS)}, attributes such as paper.venue, and symbols of relations such as V"
            raise ConfigError(f"View {self.name!r} uses {min(unknown)!r}; the inputs are {known}.")

    def columns_for(self, wanted: Collection[str]) -> list[str]:
        """The columns that are computed when these are wanted, in their declared order."""
        return [column for column in self.columns if column in wanted or self.prepare_some is None]

    @property
    def record(self) -> ViewRecord:
        return ViewRecord(
            code=fingerprint(self.params, self.version, list(self.columns), sorted(self.uses)),
            columns=dict(self.columns),
            uses=self.uses,
            needs=tuple(dict.fromkeys((*self.needs, *filter(_is_users, self.uses)))),
            depends=self.depends,
        )


def selective_view(
    name: str,
    columns: Mapping[str, str],
    prepare_some: Callable[[Context, Collection[str]], Producer],
    params: Any,
    **declared: Any,
) -> View:
    """A view that is told which of its columns are wanted, and computes only those."""
    return View(
        name, columns, lambda context: prepare_some(context, columns), params, prepare_some=prepare_some, **declared
    )


def _is_users(name: str) -> bool:
    """Whether this input is one that only some stores have, under a name of the user's."""
    return is_symbol(name) or is_attribute(name)
