"""What is known of the one whom a list is for: an author of the graph, or a newcomer.

A newcomer is a reader or a draft that a request describes. It is laid over the graph for that request alone: it
points at the graph's papers and authors, and nothing points back. So it cannot be stored, or change another's list.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import entries, row
from citehop.schemas.graph import UNKNOWN, Graph

Indices = Sequence[int] | ndarray

_NONE = np.zeros(0, np.int32)


class Profile(NamedTuple):
    """Sorted indices. No list holds a paper of `reads` or `wrote`."""

    reads: ndarray  # of a draft, its references so far
    wrote: ndarray  # of a draft, the draft itself where the catalogue holds it
    coauthors: ndarray
    author: int = UNKNOWN  # whose own row of the graph this is, if anybody's
    recent: ndarray = _NONE  # those of the `reads` that the request brought
    team: ndarray = _NONE  # the known authors behind a newcomer
    text: str = ""  # a draft's title and abstract
    year: float | None = None  # of a draft; None is the present

    @classmethod
    def of(cls, graph: Graph, author: int) -> "Profile":
        return cls(row(graph.reads, author), row(graph.wrote, author), row(graph.coauthors, author), int(author))

    @classmethod
    def liking(cls, papers: Indices) -> "Profile":
        """A reader who is not in the data."""
        liked = _known(papers)
        return cls(liked, _NONE, _NONE, recent=liked)

    @classmethod
    def drafting(
        cls,
        graph: Graph,
        text: str = "",
        authors: Indices = (),
        references: Indices = (),
        year: float | None = None,
        paper: int | Indices = UNKNOWN,
    ) -> "Profile":
        """A paper that is being written. Unknown indices are left out.

        `paper` is its own index if it has one, or several, such as those of a preprint and its final form.
        """
        team, cited = _known(authors), _known(references)
        coauthors = np.setdiff1d(entries(graph.coauthors, team)[1], team).astype(np.int32)
        return cls(cited, _known(np.atleast_1d(paper)), coauthors, recent=cited, team=team, text=text, year=year)

    def clicking(self, papers: Indices) -> "Profile":
        """This author, who has just read these papers too."""
        clicked = _known(papers)
        return self._replace(reads=np.union1d(self.reads, clicked), recent=clicked, team=_known([self.author]))

    @property
    def is_empty(self) -> bool:
        """Whether it has no link to the graph. Its text may still have known words."""
        return not (len(self.reads) or len(self.wrote) or len(self.coauthors) or len(self.team))


def _known(indices: Indices) -> ndarray:
    distinct = np.unique(np.asarray(indices, np.int32))
    return distinct[distinct != UNKNOWN]
