"""Each paper's nearest others by who reads them."""

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.neighbours import largest_in_order
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.threads import map_in_threads
from citehop.models.draws import largest, lots
from citehop.schemas.graph import UNKNOWN, Graph

# These bound the time and the memory on any graph. With fewer readers, a paper's neighbours are one great tie.
_MOST_PAPERS, _FEWEST_READERS, _MOST_READS, _MOST_READERS = 200_000, 3, 400, 400
_PAPERS_AT_ONCE = 2048


def fit_neighbours(graph: Graph, count: int, seed: int) -> dict[str, ndarray]:
    """For each of some `papers`, the `nodes` of its `count` nearest in order, and their `cosines`.

    The first paper is the empty slot, which has none. An author with n reads counts 1 / √(n + 5).
    """
    reads, paper_lots = matrix_of(graph, "R"), lots(graph, "paper", seed, "neighbours")
    readers = reads.T.degrees
    papers = np.r_[UNKNOWN, largest(np.where(readers >= _FEWEST_READERS, readers, 0), _MOST_PAPERS, paper_lots)]
    weights = (reads.degrees + 5) ** -0.5
    weighed = reads.scaled(weights).T
    # One more typical reader, who shares nothing, keeps rare papers from being everybody's nearest.
    typical = weights[reads.degrees > 0].mean(dtype=np.float64) if graph.reads.nnz else 1
    lengths = weighed.by_row(lambda rows: rows.sum(axis=1, dtype=np.float64)) + typical
    of_papers = thinned(weighed.to_scipy(papers), _MOST_READERS, lots(graph, "author", seed, "neighbours"))
    # A sample of a paper's readers stands for them all.
    stretch = (lengths[papers] - typical) / np.maximum(of_papers.sum(axis=1, dtype=np.float64), 1e-30)
    to_readers = Matrix(of_papers, weighted=True).scaled(stretch * lengths[papers] ** -0.5)
    to_papers = reads.thinned(_MOST_READS, paper_lots).scaled(columns=lengths**-0.5)

    def nearest(rows: ndarray) -> tuple[ndarray, ndarray]:
        near = Frontier.start(to_readers, rows).hop(to_papers, count + 1)
        return largest_in_order(near.without(papers[rows]), count)

    blocks = np.split(np.arange(len(papers)), range(_PAPERS_AT_ONCE, len(papers), _PAPERS_AT_ONCE))
    nodes, cosines = map(np.concatenate, zip(*map_in_threads(nearest, blocks), strict=True))
    return {"papers": papers, "nodes": nodes, "cosines": cosines}
