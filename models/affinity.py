"""How near an author is to a paper's venue, keywords or tags.

X leads from papers to those nodes, and each of its rows sums to 1. A node's *share* is its part of all reads.

    lift      (the nodes of some papers of the author's) · diag(1 / share) · X.T
    flow      (the nodes of the author's own papers) · (X.T C X, by rows) · (X.T, by rows)
    citers    (the nodes of the author's own papers) · (X.T C, by columns)
"""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import binary, column_degrees
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.propagation import Hop, Propagation
from citehop.schemas.graph import Block, Graph

COLUMNS = {
    "reads": "The share of the paper's {} in the author's reads, over its share in everyone's",
    "own": "The share of the paper's {} in the author's own papers, over its share in everyone's reads",
    "team": "The share of the paper's {} in co-authors' reads, over its share in everyone's",
    "flow": "The share of citations that go to the paper's {}, per paper, from those of the author's own papers",
    "citers": "How far the papers that cite the paper have the same {} as the author's own",
    "size": "Papers that have the paper's {}",
    "readers": "The mean number of readers of those papers",
}

_LEAST_SHARE = 1e-4  # so that one read of a rare node is no great lift
_TOP_K = 1500


class Affinity:
    """The `COLUMNS` of one relation from papers, on one snapshot."""

    def __init__(self, graph: Graph, symbol: str) -> None:
        plain = matrix_of(graph, symbol)
        nodes = plain.normalised()
        spread = nodes.to_scipy()
        self._has_nodes = plain.degrees > 0

        def over_papers_with_nodes(relation: str) -> Matrix:
            matrix = matrix_of(graph, relation)
            counts = matrix.to_scipy() @ self._has_nodes.astype(np.float32)
            return matrix.scaled(ratio(np.ones_like(counts), counts))

        sizes, node_reads = plain.T.degrees, spread.T @ column_degrees(graph.reads)
        shares = node_reads / max(node_reads.sum(), 1)
        to_nodes, as_lift = Hop(nodes, _TOP_K), Hop(nodes.T.scaled(1 / (shares + _LEAST_SHARE)))
        reads, own = over_papers_with_nodes("R"), (Hop(over_papers_with_nodes("W")), to_nodes)
        citing = csr_array(spread.T @ binary(graph.cites))  # nodes × the papers that their papers cite
        flow = Matrix(csr_array(citing @ spread), weighted=True).normalised()
        paths = {
            "reads": (Hop(reads), to_nodes, as_lift),
            "own": (*own, as_lift),
            "team": (Hop(matrix_of(graph, "S:row")), Hop(reads, _TOP_K), to_nodes, as_lift),
            "flow": (*own, Hop(flow, _TOP_K), Hop(plain.T.normalised())),
            "citers": (*own, Hop(Matrix(citing, weighted=True).normalised(0, 1))),
        }
        self._names, self._paths = list(paths), Propagation(list(paths.values()))
        self._of_paper = {"size": spread @ sizes, "readers": spread @ ratio(node_reads, spread.sum(axis=0))}

    def __call__(self, block: Block) -> dict[str, ndarray]:
        """A paper that has no node gets NaN, except for `citers`."""
        columns = dict(zip(self._names, self._paths.read(block.authors, block.starts, block.paper), strict=True))
        columns |= {name: values[block.paper] for name, values in self._of_paper.items()}
        has_nodes = self._has_nodes[block.paper]
        return {
            name: values if name == "citers" else np.where(has_nodes, values, np.float32("nan"))
            for name, values in columns.items()
        }
