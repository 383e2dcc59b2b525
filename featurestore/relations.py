"""The relations as they were given, what follows from them, and what must go so that a pair is hidden."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, diags_array

from citehop.engine.sparse.csr import binary, column_degrees, only_columns, only_rows
from citehop.engine.sparse.layouts import laid_out
from citehop.schemas.graph import Graph

MAX_TEAM = 50
"""A paper with more authors than this makes no co-authors: its pairs would be many and mean little."""


class Citations(NamedTuple):
    """Each entry says that `author` wrote `citing`, which cites `cited`."""

    author: ndarray
    citing: ndarray
    cited: ndarray


@dataclass(frozen=True)
class Relations:
    """`reads` and `coauthors` hold only what was given as such. Those named in `derived` also follow from the rest.

    Every matrix is `canonical`, and none is changed in place: snapshots share those that they leave whole.
    """

    reads: csr_array
    cites: csr_array
    coauthors: csr_array  # symmetric
    wrote: csr_array
    derived: Collection[str]

    def graph(self, *, shared_ids: bool = False) -> Graph:
        return Graph(self.all_reads(), self.cites, self.all_coauthors(), self.wrote, shared_ids=shared_ids)

    def all_reads(self) -> csr_array:
        """An author has read what they are said to have read, and what their papers cite."""
        if "reads" not in self.derived:
            return self.reads
        return canonical(self.reads.maximum(binary(self.wrote) @ binary(self.cites)))

    def all_coauthors(self) -> csr_array:
        if "coauthors" not in self.derived:
            return self.coauthors
        is_small_team = column_degrees(self.wrote) <= MAX_TEAM
        teams = only_columns(binary(self.wrote), is_small_team)
        together = teams @ teams.T
        return canonical(self.coauthors.maximum(together - diags_array(together.diagonal())))

    def citations_behind(self, pairs: csr_array) -> Citations:
        """Every way in which an author's own paper makes one of these (author, paper) pairs."""
        author, citing = self.wrote.tocoo().coords
        authorship, cited = self.cites[citing].tocoo().coords
        found = Citations(author[authorship], citing[authorship], cited)
        if not len(cited):
            return found
        is_behind = pairs[found.author, cited] != 0
        return Citations(*(column[is_behind] for column in found))

    def without_given(self, pairs: csr_array, *, by_row: bool = False) -> Self:
        """Without the given reads of these pairs; `by_row`, with only as many repeats less as `pairs` counts."""
        hidden = pairs if by_row else self.reads.multiply(binary(pairs))
        return replace(self, reads=laid_out(canonical((self.reads - hidden).maximum(0))))

    def without_citing_papers(self, pairs: csr_array) -> Self:
        """Without the papers that make these pairs, as before they were written: their authors and references go."""
        kept = np.ones(self.cites.shape[0], bool)
        kept[self.citations_behind(pairs).citing] = False
        wrote, cites = only_columns(self.wrote, kept), only_rows(self.cites, kept)
        return replace(self, wrote=canonical(wrote), cites=canonical(cites))

    def without_citations(self, pairs: csr_array) -> Self:
        """Without the citations that make these pairs. It is the least that hides them."""
        _, citing, cited = self.citations_behind(pairs)
        hidden = csr_array((np.ones(len(cited), np.float32), (citing, cited)), shape=self.cites.shape)
        return replace(self, cites=canonical(self.cites - self.cites.multiply(binary(hidden))))


def canonical(matrix: csr_array) -> csr_array:
    """Sorted, with no stored zeros, so that a hidden edge leaves no trace in the layout."""
    matrix = csr_array(matrix, dtype=np.float32)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix
