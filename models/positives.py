"""Which reads to hide, so that a model can learn to find them. Holdouts of pairs and splits for lists share this."""

from collections.abc import Iterator
from itertools import count
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees, only_columns, row_degrees
from citehop.schemas.graph import Graph


class Hidden(NamedTuple):
    reads: csr_array  # how many repeats of each pair are hidden
    papers: ndarray  # the citing papers that go with them


def disjoint_shares(
    graph: Graph, share: float, rng: Generator, *, derived: bool, by_row: bool = False
) -> Iterator[Hidden]:
    """One random share of the reads after another, without end; once all are used, they are empty.

    Where reads are `derived` from who wrote what, a share of the citing papers is hidden, and with them the reads that
    only they make. Of the other reads a share is hidden one by one; `by_row`, one repeat at a time.
    """
    papers = rng.permutation(np.flatnonzero(are_citing(graph) & derived))
    given = reads_outside(graph.reads, _cited_by_own(graph)) if derived else graph.reads
    author, paper = given.tocoo().coords
    rows = np.arange(given.nnz)
    rows = rng.permutation(rows.repeat(given.data.astype(np.int64)) if by_row else rows)

    def share_of(units: ndarray, number: int) -> ndarray:
        size = max(round(share * len(units)), 1)
        return units[number * size :][:size]

    for number in count():
        chosen, citing = share_of(rows, number), share_of(papers, number)
        reads = csr_array((np.ones(len(chosen), np.float32), (author[chosen], paper[chosen])), shape=given.shape)
        yield Hidden(reads + reads_only_of(graph, citing) if derived else reads, citing)


def reads_only_of(graph: Graph, citing: ndarray) -> csr_array:
    """The derived reads that would go if these papers did."""
    return reads_outside(_cited_by_own(graph), _cited_by_own(graph, without=citing))


def _cited_by_own(graph: Graph, without: ndarray | None = None) -> csr_array:
    kept = np.ones(graph.n_papers, bool)
    if without is not None:
        kept[without] = False
    cited = only_columns(binary(graph.wrote), kept) @ binary(graph.cites)
    cited.eliminate_zeros()
    return cited


def reads_outside(reads: csr_array, *known: csr_array) -> csr_array:
    """The binary matrix of those reads that are in none of `known`."""
    left = binary(reads)
    for matrix in known:
        left = (left - binary(matrix)).maximum(0)
    left.eliminate_zeros()
    left.sort_indices()
    return left


def are_citing(graph: Graph) -> ndarray:
    """A mask of the papers that make derived reads: those with authors and references."""
    return (row_degrees(graph.cites) > 0) & (column_degrees(graph.wrote) > 0)
