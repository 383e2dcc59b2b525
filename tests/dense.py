"""The definitions, in dense numpy, and small graphs to try them on."""

import numpy as np
from hypothesis import strategies as st
from scipy.sparse import csr_array

from citehop.schemas.graph import Block, Graph


def prune(matrix, top_k):
    if not top_k or top_k >= matrix.shape[1]:
        return matrix
    kth = np.sort(matrix, axis=1)[:, [-top_k]]
    return matrix * (matrix >= kth * (1 - 2.0**-16))


def normalise(matrix, how="row"):
    ones = (matrix != 0).astype(float)
    rows, columns = np.maximum(ones.sum(1, keepdims=True), 1), np.maximum(ones.sum(0, keepdims=True), 1)
    return ones / {"row": rows, "column": columns, "sym": np.sqrt(rows * columns), "none": 1}[how]


def random_graph(seed, authors, papers, density, hubs=True):
    """Some rows are empty, and with `hubs` one row and one column of each relation are full."""
    rng = np.random.default_rng(seed)

    def relation(rows, columns):
        edges = (rng.random((rows, columns)) < density) & (rng.random((rows, 1)) < 0.8)
        if hubs:
            edges[rng.integers(rows)] = True
            edges[:, rng.integers(columns)] = True
        return edges * rng.integers(1, 4, edges.shape).astype(np.float32)

    cites, coauthors = relation(papers, papers), relation(authors, authors)
    np.fill_diagonal(cites, 0)
    np.fill_diagonal(coauthors, 0)
    matrices = relation(authors, papers), cites, coauthors + coauthors.T, relation(authors, papers)
    return Graph(*map(csr_array, matrices))


def graphs():
    sizes = st.integers(1, 9), st.integers(1, 70)
    return st.builds(random_graph, st.integers(0, 2**30), *sizes, st.sampled_from([0, 0.05, 0.2, 0.6]), st.booleans())


def every_pair(graph):
    author, paper = np.divmod(np.arange(graph.n_authors * graph.n_papers), graph.n_papers)
    return Block(author, paper)
