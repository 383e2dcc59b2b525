"""Negatives for pairwise training, and the slice of a snapshot that tells when to stop."""

from dataclasses import replace

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from citehop.engine.sparse.membership import has_entries
from citehop.engine.threads import map_in_threads
from citehop.models.embeddings.interface import Embedding
from citehop.models.non_edges import most_read, random_neighbour
from citehop.schemas.graph import Graph

_REDRAWS = 8
_SLICE_SHARE, _SLICE_LIMIT, _SLICE_AUTHORS = 0.05, 10_000, 2048
_RIVALS = {"auc": 256, "recall": 4096}
_RECALL_AT = 20
_READS_AT_ONCE = 1024


class NegativeSampler:
    """Papers that an author has not read: random ones, much-read ones, and ones that a co-author has read."""

    def __init__(self, graph: Graph, popular: float, coauthors: float) -> None:
        """`popular` and `coauthors` are the shares of those two kinds."""
        self._graph, self._reads = graph, graph.reads.sorted_indices()
        self._popular_share, self._hard_share = popular, popular + coauthors
        self._popular = most_read(graph)

    def __call__(self, author: ndarray, rng: Generator) -> ndarray:
        """One for each entry. A draw that the author has read is replaced by a random paper."""
        graph, chance = self._graph, rng.random(len(author))
        paper = rng.integers(1, graph.n_papers, len(author), np.int32)
        popular = np.flatnonzero(chance < self._popular_share)
        paper[popular] = rng.choice(self._popular, len(popular))
        social = np.flatnonzero((chance >= self._popular_share) & (chance < self._hard_share))
        # Index 0 has no edges, so an author with no co-author comes to no paper, and keeps the random one.
        theirs = random_neighbour(graph.reads, random_neighbour(graph.coauthors, author[social], rng), rng)
        paper[social[theirs > 0]] = theirs[theirs > 0]
        doubtful = np.arange(len(author))
        for _ in range(_REDRAWS):
            doubtful = doubtful[has_entries(self._reads, author[doubtful], paper[doubtful])]
            if not len(doubtful):
                break
            paper[doubtful] = rng.integers(1, graph.n_papers, len(doubtful))
        return paper


class StoppingSlice:
    """A few of a snapshot's reads, set aside. `rest` is the graph without them."""

    def __init__(self, graph: Graph, measure: str, rng: Generator) -> None:
        reads = graph.reads.tocoo()
        is_sampled = rng.permutation(graph.n_authors) < _SLICE_AUTHORS
        eligible = np.flatnonzero(is_sampled[reads.row])
        size = min(int(_SLICE_SHARE * reads.nnz), _SLICE_LIMIT, len(eligible) // 5)
        chosen = np.sort(rng.choice(eligible, size, replace=False))
        self.author, self.paper = reads.row[chosen], reads.col[chosen]
        rest = graph.reads.copy()
        rest.data[chosen] = 0
        rest.eliminate_zeros()
        self.rest, self._measure = replace(graph, reads=rest), measure
        self._rivals = 1 + rng.choice(graph.n_papers - 1, min(_RIVALS[measure], graph.n_papers - 1), replace=False)

    def judge(self, embedding: Embedding) -> float:
        """AUC, or a smooth Recall@20, from where each read stands among a fixed sample of unread papers."""

        def share_above(first: int) -> ndarray:
            some = slice(first, first + _READS_AT_ONCE)
            author, paper = self.author[some], self.paper[some]
            authors, row = np.unique(author, return_inverse=True)
            rivals, own = embedding.score_all(authors, self._rivals), embedding.score(author, paper)
            rivals[self.rest.reads[authors][:, self._rivals].nonzero()] = -np.inf
            # A read may be in the sample. Whether it beats itself would then depend on the processor's rounding.
            is_other = self._rivals != paper[:, None]
            return np.count_nonzero((rivals[row] >= own[:, None]) & is_other, axis=1) / len(self._rivals)

        above = np.concatenate(list(map_in_threads(share_above, range(0, len(self.author), _READS_AT_ONCE))))
        if self._measure == "auc":
            return float(1 - above.mean())
        papers_above = above * self.rest.n_papers
        return float(np.mean(1 / (1 + papers_above / _RECALL_AT)))  # a read counts half at rank 20
