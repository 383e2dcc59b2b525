"""Dividing a graph for top-N work: into what a recommender may see, and the reads that it should find."""

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees, only_columns, row, row_degrees
from citehop.models.positives import are_citing, disjoint_shares
from citehop.schemas.graph import Graph

TEST_PAPER_SHARE = 5
"""BFMR2vec's protocol takes at most one in this many of each author's papers."""


def random_reads(graph: Graph, share: float, rng: Generator, *, derived: bool) -> csr_array:
    """A share of the reads; where they are `derived`, those that only a share of the citing papers make."""
    return next(disjoint_shares(graph, share, rng, derived=derived)).reads


def bfmr_test_papers(graph: Graph, rng: Generator, *, loose: bool = False) -> ndarray:
    """As many papers as fit, such that no other paper cites one and none of their authors loses over a fifth.

    If `loose`, only `prolific` authors count, and a test paper needs one.
    """
    writers = only_columns(graph.wrote.T.tocsr(), prolific(graph) if loose else None)
    spare_papers = np.diff(graph.wrote.indptr) // TEST_PAPER_SHARE  # per author
    citers_left = column_degrees(graph.cites)  # per paper, those that are not test papers
    # A snapshot hides a paper by way of the reads that it makes, so a test paper needs one of its own.
    read_once = graph.reads.copy()
    read_once.data = (read_once.data == 1).astype(np.float32)
    own_reads = (binary(writers) @ read_once).multiply(graph.cites).sum(axis=1)
    eligible = are_citing(graph) & (own_reads > 0)
    chosen = []
    # Choosing a paper may leave those that it cites with no other citer, and they are tried in the next round.
    while len(uncited := np.flatnonzero(eligible & (citers_left == 0))):
        eligible[uncited] = False
        for paper in rng.permutation(uncited):
            if spare_papers[row(writers, paper)].all():
                spare_papers[row(writers, paper)] -= 1
                citers_left[row(graph.cites, paper)] -= 1
                chosen.append(paper)
    return np.array(chosen, np.int64)


def prolific(graph: Graph) -> ndarray:
    """A mask of the authors who can spare a test paper."""
    return row_degrees(graph.wrote) >= TEST_PAPER_SHARE


def read_times(graph: Graph, written: ndarray | None) -> ndarray:
    """When reads came about: the events' times, and when each citing paper was `written`, if reads derive from those.

    Empty unless most reads are dated, since a split by time cannot use the undated ones.
    """
    times, dated_reads = [np.zeros(0)], 0.0
    if written is not None:
        dated = are_citing(graph) & ~np.isnan(written)
        times.append(written[dated])
        dated_reads += column_degrees(graph.wrote)[dated].astype(np.float64) @ row_degrees(graph.cites)[dated]
    if graph.events is not None:
        times.append(graph.events.time)
        dated_reads += graph.events.repeats.sum(dtype=np.float64)
    return np.concatenate(times) if 2 * dated_reads > graph.reads.data.sum(dtype=np.float64) else np.zeros(0)


def time_cut(times: ndarray, share: float) -> float | None:
    """The time from which on lies about `share` of the times, with some before it; None if all are the same."""
    distinct, counts = np.unique(times, return_counts=True)
    if len(distinct) < 2:
        return None
    from_there = counts[::-1].cumsum()[::-1] / len(times)
    return float(distinct[1 + np.abs(from_there[1:] - share).argmin()])


def catalogue(graph: Graph, *, derived: bool, timed: bool) -> ndarray:
    """A mask of the papers that a snapshot knows of.

    One that is known only through hidden reads must stay out: having no edges would give it away.
    """
    known = column_degrees(graph.reads) + column_degrees(graph.wrote) > 0
    if derived or not timed:  # citations without dates may name papers of the future
        known |= row_degrees(graph.cites) + column_degrees(graph.cites) > 0
    if derived and graph.years is not None:  # a record of its own; a timed snapshot shows none of the future
        known |= ~np.isnan(graph.years)
    return known
