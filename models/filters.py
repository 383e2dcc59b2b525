"""Graph filters: an author's reads are a signal on the papers, and smoothing it over the graph scores the others.

A *list* is a set of papers that belong together: what an author has read and written, a paper with its references,
or a paper with its citers. With A the lists × papers matrix, normalised by the degrees on both sides, and D the papers'
degrees, a filter f scores the papers for the signal x by

    x · D^-β · f(AᵀA) · D^β

where f is a polynomial, or keeps the smoothest directions. (Shen et al., "How Powerful is Graph Convolution for
Recommendation?", 2021; Kim et al., "Graph Spectral Filtering with Chebyshev Interpolation for Recommendation", 2025.)
"""

from collections.abc import Sequence
from functools import cached_property
from weakref import WeakValueDictionary

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, eye_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import binary, row_degrees
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.layouts import KernelCsr, union_layout
from citehop.engine.sparse.matrix import UNSCALED, Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.models.career import recency_of
from citehop.models.draws import lots, scrambled
from citehop.models.profiles import Profile
from citehop.schemas.graph import Graph

DEGREE_POWER = 0.3  # β
_CITERS_WEIGHT = 0.5  # papers that cite the same one have less in common than those that are cited together
_EXTRA_DEGREE = 3  # added to every degree, or an isolated pair would be the smoothest thing in the graph
_FRESHNESS_POWER = 0.25  # an old paper's own score fades too, but four times as slowly
_OLDEST_READ = 0.02  # the weight, under the root, of a read that no recent paper of the author's explains


class _Lists:
    """A graph's lists, which are the same for every filter."""

    def __init__(self, graph: Graph) -> None:
        self._relations = graph.reads, graph.wrote, graph.cites  # kept, so that no others can get their ids
        self.known, cites = matrix_of(graph, "R"), matrix_of(graph, "C")
        if graph.wrote.nnz:
            self.known = Matrix.ones(union_layout(graph.reads, graph.wrote), graph.n_papers)
        parts, weights = [self.known.rows], [np.ones(graph.n_authors)]
        if graph.cites.nnz:
            parts += [_with_owners(cites), _with_owners(cites.T)]
            weights += [np.ones(graph.n_papers), np.full(graph.n_papers, _CITERS_WEIGHT)]
        lists, weight = Matrix.ones(KernelCsr.stacked(parts), graph.n_papers), np.concatenate(weights)
        del parts, weights  # the transpose needs their room
        paper_degrees = lists.T.by_row(lambda holders: holders @ weight) + _EXTRA_DEGREE
        list_scale = weight / np.sqrt(weight * lists.degrees + _EXTRA_DEGREE)
        self.normalised = lists.scaled(list_scale, paper_degrees**-0.5)
        """A."""
        self.lift = (paper_degrees**DEGREE_POWER).astype(np.float32)
        """D^β."""
        self.lowered = self.normalised.scaled(columns=1 / self.lift)
        self.lifted = self.normalised.scaled(columns=self.lift)

    @cached_property
    def of_papers(self) -> Matrix:
        """Each paper with its references."""
        *_, cites = self._relations
        if not cites.nnz:
            return Matrix(eye_array(cites.shape[0], dtype=np.float32, format="csr"))
        return Matrix.ones(_with_owners(Matrix.of(cites)), cites.shape[0])


_LISTS_IN_USE: WeakValueDictionary[tuple[int, int, int], _Lists] = WeakValueDictionary()


def _lists_of(graph: Graph) -> _Lists:
    """Retrieval and the views of one snapshot share them, which saves time, memory and misses of the cache."""
    key = id(graph.reads), id(graph.wrote), id(graph.cites)
    return _LISTS_IN_USE.get(key) or _LISTS_IN_USE.setdefault(key, _Lists(graph))


class GraphFilter:
    """With a `half_life` in years, old papers count for less: in the signal, as owners of lists, and as results."""

    def __init__(self, graph: Graph, half_life: float | None = None, top_k: int = 1000) -> None:
        self._graph, self._top_k = graph, top_k
        self._lists = lists = _lists_of(graph)
        self.normalised, self.lift = lists.normalised, lists.lift

        self._recency = None
        self._signals, self._to_scores = lists.known, lists.lifted
        trust = UNSCALED  # of each list
        if half_life is not None and graph.years is not None and graph.wrote.nnz:
            self._recency = recency = recency_of(graph, half_life)
            trust = _recency_of_lists(graph, recency)
            recently_written = Matrix(graph.wrote).scaled(columns=recency).to_scipy()
            recently_known = recently_written @ lists.of_papers.entries
            self._signals = Matrix(_faded(recently_known, lists.known.to_scipy()), weighted=True)
            self._to_scores = self.normalised.scaled(columns=self.lift * recency**_FRESHNESS_POWER)
        self._from_signal = lists.lowered.scaled(trust).T
        self._to_lists = self.normalised.scaled(trust).T

    def signal(self, profiles: Sequence[Profile]) -> Frontier:
        """For each profile, a weight for each paper that it has read or written."""
        papers = [np.union1d(own.reads, own.wrote) if len(own.wrote) else own.reads for own in profiles]
        known = Frontier.ones(papers, self._graph.n_papers)
        if self._recency is None:
            return known
        wrote = Frontier.ones([own.wrote for own in profiles], known.width)
        recent = wrote.with_values(self._recency[wrote.nodes]).hop(self._lists.of_papers)
        just_read = Frontier.ones([own.recent for own in profiles], known.width)
        asked = Asked(known.starts, known.nodes)
        return known.with_values(np.sqrt(recent.at(asked) + just_read.at(asked) + np.float32(_OLDEST_READ)))

    def signal_of_coauthors(self, profiles: Sequence[Profile]) -> Frontier:
        """The mean of the signals of each profile's co-authors."""
        coauthors = Frontier.ones([own.coauthors for own in profiles], self._graph.n_authors)
        shares = coauthors.with_values(1 / coauthors.each(coauthors.starts[1:] - coauthors.starts[:-1]))
        return shares._replace(bounded=True).hop(self._signals, self._top_k)

    def lists(self, signal: Frontier, authors: ndarray) -> Frontier:
        """Half a step: the `top_k` lists that are closest to each signal. An author's own tells nothing."""
        return signal._replace(bounded=True).hop(self._from_signal, self._top_k).without(authors)

    def further(self, lists: Frontier) -> Frontier:
        """The lists after one more step, which raises the polynomial's degree by one."""
        return lists.hop(self.normalised, 2 * self._top_k).hop(self._to_lists, self._top_k)

    def scores(self, lists: Frontier) -> Frontier:
        """The other half of a step: the score of every paper that the lists hold."""
        return lists.hop(self._to_scores, 0)

    def scores_at(self, lists: Frontier, asked: Asked) -> ndarray:
        """Likewise, of the asked papers alone."""
        return lists.pull(self._to_scores, asked)

    def lots_of_lists(self, seed: int) -> ndarray:
        """For each list, a random number that follows its owner's id."""
        of_papers = lots(self._graph, "paper", seed, "filters")
        of_all = np.r_[lots(self._graph, "author", seed, "filters"), of_papers, scrambled(of_papers)]
        return of_all[: self.normalised.shape[0]]


def _recency_of_lists(graph: Graph, recency: ndarray) -> ndarray:
    """An author's list is as recent as their papers are on average, and a paper's two lists as the paper is."""
    written = row_degrees(graph.wrote)
    of_authors = ratio(binary(graph.wrote) @ recency, written)
    of_authors[written == 0] = 1
    return np.concatenate([of_authors, recency, recency]) if graph.cites.nnz else of_authors


def _with_owners(links: Matrix) -> KernelCsr:
    """Each paper joins its own list, unless that is empty."""
    owners = np.flatnonzero(links.degrees).astype(np.int32)
    return union_layout(links.pattern(), csr_array((np.ones(len(owners), bool), (owners, owners)), shape=links.shape))


def _faded(recent: csr_array, known: csr_array) -> csr_array:
    """What `GraphFilter.signal` gives, for all authors."""
    return (recent.multiply(known) + np.float32(_OLDEST_READ) * known).sqrt().tocsr()
