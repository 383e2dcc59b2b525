"""Topic clusters of the nodes of a graph, and how much likelier than chance they make a pair."""

from functools import partial

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import map_in_threads
from citehop.models.draws import weighted_sample
from citehop.models.embeddings.interface import unit_rows
from citehop.models.node_tables import Neighbours, NodeTable, row_dots
from citehop.schemas.graph import Block

_KMEANS_ROUNDS = 5


def cluster_directions(vectors: ndarray, weights: ndarray, clusters: int, lots: ndarray) -> ndarray:
    """Each unit vector's cluster by spherical k-means, started from vectors drawn in proportion to `weights`."""
    centres = vectors[weighted_sample(lots, weights, clusters)]
    pieces = np.array_split(vectors, len(vectors) // 4096 + 1)

    def closest(piece: ndarray) -> ndarray:
        return (piece @ centres.T).argmax(axis=1)

    with threadpool_limits(1):
        for _ in range(_KMEANS_ROUNDS):
            chosen = np.concatenate(list(map_in_threads(closest, pieces)))
            centres = unit_rows(spmm(_membership(chosen, clusters).T.tocsr(), vectors))
    return chosen


def _membership(chosen: ndarray, clusters: int) -> csr_array:
    """Nodes × clusters, with a 1 in each row."""
    return csr_array((np.ones(len(chosen), np.float32), chosen, np.arange(len(chosen) + 1)), (len(chosen), clusters))


def edges_between(whole: Matrix, topic: ndarray, topics: int) -> ndarray:
    """Topics × topics: the number of edges from the one to the other."""
    members = _membership(topic, topics)
    return (members.T @ whole.to_scipy() @ members).toarray()


class TopicMixes:
    """Each node's shares of topics, one to three steps away. `whole` holds the authors and then the papers."""

    def __init__(self, whole: Matrix, n_authors: int, topic: ndarray, edges: ndarray, few_keys: bool) -> None:
        """`edges` is the result of `edges_between`."""
        self._n_authors, self._topic = n_authors, topic
        members, neighbours, between = _membership(topic, len(edges)), Neighbours(whole), csr_array(edges)
        lift = (whole.entries.nnz / (between.sum(axis=0) + 1)).astype(np.float32)
        between.data = ratio(between.data, between.sum(axis=1).repeat(np.diff(between.indptr)))

        of_nodes, of_authors = (partial(NodeTable, size, few_keys=few_keys) for size in (len(topic), n_authors))
        self._near = near = of_nodes(lambda rows: (neighbours.shares(rows) @ members).toarray())
        self._wide = wide = of_nodes(lambda rows: neighbours.means(rows, near))
        self._roots = roots = of_nodes(lambda rows: np.sqrt(wide[rows]))
        self._spread = of_nodes(lambda rows: roots[rows].sum(axis=1))
        # An author's shares, over each topic's share of all edges.
        self._own = of_authors(lambda rows: near[rows] * lift)
        self._wide_own = of_authors(lambda rows: wide[rows] * lift)
        self._wider_own = of_authors(lambda rows: neighbours.means(rows, wide) * lift)
        self._bridged = of_authors(lambda rows: np.ascontiguousarray(near[rows] @ between * lift))

    def describe(self, block: Block) -> dict[str, ndarray]:
        author, paper = block.author, block.paper + self._n_authors

        def at_topic(shares: NodeTable) -> ndarray:
            table, places = shares.holding(author)
            return table[places, self._topic[paper]]

        return {
            "own": at_topic(self._own),
            "bridge": at_topic(self._bridged),
            "mix": row_dots(self._own, self._near, author, paper),
            "bridge_mix": row_dots(self._bridged, self._near, author, paper),
            "wide": row_dots(self._wide_own, self._wide, author, paper),
            "wider": row_dots(self._wider_own, self._wide, author, paper),
            "overlap": row_dots(self._roots, self._roots, author, paper),
            "author_spread": self._spread[author],
            "paper_spread": self._spread[paper],
        }
