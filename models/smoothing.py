"""An embedding with nothing to train: noise, smoothed over the graph until only its broad structure is left."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.simd.lanes import aligned_zeros
from citehop.engine.sparse.spmm import spmm
from citehop.models.embeddings.interface import unit_rows

_PAIRS_OF_STEPS = 5
_KMEANS_ROUNDS = 5


def smooth_directions(adjacency: csr_array, dimensions: int, rounds: int, seed: int) -> ndarray:
    """Unit vectors by node, or 0 for a node with no edges: subspace iteration on a symmetric, normalised matrix.

    A round applies (A² + A)⁵, which damps negative eigenvalues too, and makes the columns orthonormal.
    """
    vectors, spare = (aligned_zeros(adjacency.shape[0], dimensions) for _ in range(2))
    np.random.default_rng(seed).standard_normal(dtype=np.float32, out=vectors)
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


def cluster_directions(vectors: ndarray, weights: ndarray, clusters: int, seed: int) -> ndarray:
    """Each unit vector's cluster by spherical k-means, started from vectors drawn in proportion to `weights`."""
    chances = weights.astype(np.float64) + 1e-9
    centres = vectors[np.random.default_rng(seed).choice(len(vectors), clusters, p=chances / chances.sum())]
    with threadpool_limits(1):
        for _ in range(_KMEANS_ROUNDS):
            pieces = np.array_split(vectors, len(vectors) // 4096 + 1)
            chosen = np.concatenate([(piece @ centres.T).argmax(axis=1) for piece in pieces])
            centres = unit_rows(spmm(membership(chosen, clusters).T.tocsr(), vectors))
    return chosen


def membership(chosen: ndarray, clusters: int) -> csr_array:
    """Nodes × clusters, with a 1 in each row."""
    return csr_array((np.ones(len(chosen), np.float32), chosen, np.arange(len(chosen) + 1)), (len(chosen), clusters))
