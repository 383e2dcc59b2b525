"""Topic clusters of the nodes of a graph, and how much likelier than chance they make a pair."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.dense.dots import pair_dots
from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.spmm import spmm
from citehop.models.draws import weighted_sample
from citehop.models.embeddings.interface import unit_rows
from citehop.schemas.graph import Block

_KMEANS_ROUNDS = 5


def cluster_directions(vectors: ndarray, weights: ndarray, clusters: int, lots: ndarray) -> ndarray:
    """Each unit vector's cluster by spherical k-means, started from vectors drawn in proportion to `weights`."""
    centres = vectors[weighted_sample(lots, weights, clusters)]
    with threadpool_limits(1):
        for _ in range(_KMEANS_ROUNDS):
            pieces = np.array_split(vectors, len(vectors) // 4096 + 1)
            chosen = np.concatenate([(piece @ centres.T).argmax(axis=1) for piece in pieces])
            centres = unit_rows(spmm(_membership(chosen, clusters).T.tocsr(), vectors))
    return chosen


def _membership(chosen: ndarray, clusters: int) -> csr_array:
    """Nodes × clusters, with a 1 in each row."""
    return csr_array((np.ones(len(chosen), np.float32), chosen, np.arange(len(chosen) + 1)), (len(chosen), clusters))


class TopicMixes:
    """Each node's shares of topics, one to three steps away. `whole` holds the authors and then the papers."""

    def __init__(self, whole: Matrix, n_authors: int, topic: ndarray, topics: int) -> None:
        self._n_authors, self._topic = n_authors, topic
        members, step = _membership(topic, topics), whole.normalised().to_scipy()
        between = (members.T @ whole.entries @ members).tocsr()  # edges from topic to topic
        lift = (whole.entries.nnz / (between.sum(axis=0) + 1)).astype(np.float32)
        between.data = ratio(between.data, between.sum(axis=1).repeat(np.diff(between.indptr)))
        self._near = (step @ members).toarray()
        self._wide = spmm(step, self._near)
        self._roots = np.sqrt(self._wide)
        self._spread = self._roots.sum(axis=1)
        # An author's shares, over each topic's share of all edges.
        self._own, self._wide_own = self._near[:n_authors] * lift, self._wide[:n_authors] * lift
        self._wider_own = spmm(step[:n_authors], self._wide) * lift
        self._bridged = np.ascontiguousarray(self._near[:n_authors] @ between * lift)

    def describe(self, block: Block) -> dict[str, ndarray]:
        author, paper = block.author, block.paper + self._n_authors
        return {
            "own": self._own[author, self._topic[paper]],
            "bridge": self._bridged[author, self._topic[paper]],
            "mix": pair_dots(self._own, self._near, author, paper),
            "bridge_mix": pair_dots(self._bridged, self._near, author, paper),
            "wide": pair_dots(self._wide_own, self._wide, author, paper),
            "wider": pair_dots(self._wider_own, self._wide, author, paper),
            "overlap": pair_dots(self._roots, self._roots, author, paper),
            "author_spread": self._spread[author],
            "paper_spread": self._spread[paper],
        }
