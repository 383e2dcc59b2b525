"""The papers whose audiences are wanted, a batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.models.profiles import Profile
from citehop.models.wordindex import WordIndex
from citehop.schemas.graph import UNKNOWN, Graph


@dataclass(frozen=True)
class Papers:
    """A stored paper is described as a draft is, by `Profile.drafting`, and has an index of its own too."""

    profiles: Sequence[Profile]
    words: csr_array  # papers × words of the index
    n_authors: int
    n_papers: int

    @classmethod
    def of(cls, profiles: Sequence[Profile], graph: Graph, index: WordIndex) -> Self:
        """One that brings no text has the words that the index holds for it."""
        words = index.count([profile.text for profile in profiles])
        stored = [UNKNOWN if profile.text else index_of(profile) for profile in profiles]
        if any(stored):
            words = words + index.counts[np.array(stored)]
        return cls(profiles, words, graph.n_authors, graph.n_papers)

    def __len__(self) -> int:
        return len(self.profiles)

    @cached_property
    def selves(self) -> Frontier:
        return marked([profile.wrote for profile in self.profiles], self.n_papers)

    @cached_property
    def indices(self) -> ndarray:
        return np.array([index_of(profile) for profile in self.profiles], np.int32)

    @cached_property
    def references(self) -> Frontier:
        return marked([profile.reads for profile in self.profiles], self.n_papers)

    @cached_property
    def teams(self) -> Frontier:
        return marked([profile.team for profile in self.profiles], self.n_authors)


def index_of(paper: Profile) -> int:
    """`UNKNOWN` for a draft that the store does not hold."""
    return int(paper.wrote[0]) if len(paper.wrote) else UNKNOWN


def asking(lists: Sequence[ndarray]) -> Asked:
    """A list of authors for each paper."""
    return Asked.of(np.cumsum([0, *map(len, lists)]), np.concatenate(lists))


def marked(rows: Sequence[ndarray], width: int) -> Frontier:
    """A 1 at each of these nodes. Hops from there leave a hub by its heaviest entries alone."""
    return Frontier.ones(rows, width)._replace(bounded=True)
