"""Embeddings with nothing to train: noise or content, smoothed until only the graph's broad structure is left."""

import numpy as np
from numpy import ndarray
from threadpoolctl import threadpool_limits

from citehop.engine.simd.lanes import aligned_zeros
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.spmm import spmm
from citehop.models.draws import fill_with_noise
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import joint_adjacency, unit_rows
from citehop.schemas.graph import Graph

_PAIRS_OF_STEPS = 5


def whole_graph(graph: Graph) -> Matrix:
    """R, S and C as one symmetric binary matrix over the authors and then the papers."""
    return Matrix(joint_adjacency(graph, ("reads", "cites", "coauthors")))


def smooth_content(graph: Graph, whole: Matrix, steps: int) -> ndarray:
    """Unit vectors by node. Each step adds half of a node's vector to the mean of its neighbours'."""
    over_neighbours = whole.normalised().to_scipy()
    vectors = np.pad(unit_content(graph, centred=True), ((graph.n_authors, 0), (0, 0)))
    for _ in range(steps):
        vectors = unit_rows(spmm(over_neighbours, vectors, plus=vectors, times=0.5))
    return vectors


def smooth_directions(whole: Matrix, dimensions: int, rounds: int, lots: ndarray) -> ndarray:
    """Unit vectors by node, or 0 for a node with no edges: subspace iteration on A, the matrix normalised both ways.

    A round applies (A² + A)⁵, which damps negative eigenvalues too, and makes the columns orthonormal.
    Each node starts from noise that its number in `lots` decides.
    """
    adjacency, roots = whole.to_scipy(), whole.degrees**0.5
    adjacency.data = 1 / roots.repeat(np.diff(adjacency.indptr)) / roots[adjacency.indices]
    vectors, spare = (aligned_zeros(adjacency.shape[0], dimensions) for _ in range(2))
    fill_with_noise(vectors, lots)
    for _ in range(rounds):
        for _ in range(_PAIRS_OF_STEPS):
            spmm(adjacency, vectors, plus=vectors, out=spare)
            spmm(adjacency, spare, out=vectors)
        with threadpool_limits(1):  # BLAS rounds differently on other numbers of threads
            spread, axes = np.linalg.eigh((vectors.T @ vectors).astype(np.float64))
            # A small graph has fewer smooth directions than columns; the others hold only rounding errors.
            scale = np.where(spread > 1e-6 * spread[-1], np.maximum(spread, 1e-30) ** -0.5, 0)
            np.matmul(vectors, (axes * scale).astype(np.float32), out=spare)
        vectors, spare = spare, vectors
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-30)[:, None]
    return vectors
