"""Embeddings with nothing to train: noise or content, smoothed until only the graph's broad structure is left."""

from functools import partial

import numpy as np
from numpy import ndarray
from threadpoolctl import threadpool_limits

from citehop.engine.simd.lanes import LINE, aligned_empty
from citehop.engine.sparse.layouts import KernelCsr, companions
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import for_ranges, map_in_threads
from citehop.models.draws import fill_with_noise
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import joint_adjacency, unit_rows
from citehop.schemas.graph import Graph

_PAIRS_OF_STEPS = 5
_NODES_IN_CACHE = 200_000  # at one cache line each
_ROWS_AT_ONCE = 8192


def whole_graph(graph: Graph) -> Matrix:
    """R, S and C as one symmetric binary matrix over the authors and then the papers."""
    # Several views of a snapshot ask. It is kept with the other two relations, so that their ids stay theirs.
    kept, key = companions(graph.reads), f"whole with {id(graph.cites)} and {id(graph.coauthors)}"
    if key not in kept:
        joint = joint_adjacency(graph, ("reads", "cites", "coauthors"))
        kept[key] = Matrix.ones(KernelCsr.of(joint), joint.shape[1], is_symmetric=True), graph.cites, graph.coauthors
    return kept[key][0]


def smooth_content(graph: Graph, whole: Matrix, steps: int, dimensions: int | None = None) -> ndarray:
    """Unit vectors by node. Each step adds half of a node's vector to the mean of its neighbours'."""
    over_neighbours = whole.normalised().to_scipy()
    vectors = np.pad(unit_content(graph, centred=True, dimensions=dimensions), ((graph.n_authors, 0), (0, 0)))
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
    vectors = aligned_empty(adjacency.shape[0], dimensions)

    def smooth(first: int, last: int, *, is_start: bool) -> None:
        band, spare = (aligned_empty(len(vectors), last - first) for _ in range(2))
        if is_start:
            fill_with_noise(band, lots, first)
        else:
            band[:] = vectors[:, first:last]
        for _ in range(_PAIRS_OF_STEPS):
            spmm(adjacency, band, plus=band, out=spare)
            spmm(adjacency, spare, out=band)
        vectors[:, first:last] = band

    # Columns do not mix within a round, so a few at a time can take all its steps while they are in the cache.
    width = LINE if len(vectors) <= _NODES_IN_CACHE else dimensions
    for number in range(rounds):
        for_ranges(partial(smooth, is_start=number == 0), dimensions, width)
        _orthonormalise(vectors)
    for_ranges(lambda first, last: _to_unit_length(vectors[first:last]), len(vectors), _ROWS_AT_ONCE)
    return vectors


def _orthonormalise(vectors: ndarray) -> None:
    """In place. BLAS rounds differently on other numbers of threads, so each thread gives it fixed pieces."""
    pieces = np.split(vectors, range(_ROWS_AT_ONCE, len(vectors), _ROWS_AT_ONCE))
    with threadpool_limits(1):
        products = sum(map_in_threads(lambda piece: (piece.T @ piece).astype(np.float64), pieces))
        spread, axes = np.linalg.eigh(products)
        # A small graph has fewer smooth directions than columns; the others hold only rounding errors.
        scale = np.where(spread > 1e-6 * spread[-1], np.maximum(spread, 1e-30) ** -0.5, 0)
        turn = (axes * scale).astype(np.float32)
        list(map_in_threads(lambda piece: np.copyto(piece, piece @ turn), pieces))


def _to_unit_length(vectors: ndarray) -> None:
    vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-30)[:, None]
