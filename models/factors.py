"""A truncated SVD of the degree-normalised reads."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, diags_array
from threadpoolctl import threadpool_limits

from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.models.draws import fill_with_noise

_SPARE_DIRECTIONS, _ROUNDS = 10, 4


def factorise(reads: csr_array, dimensions: int, lots: ndarray) -> dict[str, ndarray]:
    """Vectors of the `authors` and the `papers`, whose products approximate it. `lots` decide the authors' start."""
    authors, papers = (np.zeros((size, dimensions), np.float32) for size in reads.shape)
    # Only nodes with reads take part, so that ids which come later change nothing.
    rows, columns = np.flatnonzero(row_degrees(reads)), np.flatnonzero(column_degrees(reads))
    if rank := min(dimensions, len(rows), len(columns)):
        core = binary(reads)[rows][:, columns]
        # The added constant keeps tiny components, whose singular value would be 1, from taking every direction.
        row_scale, column_scale = (row_degrees(core) + 5) ** -0.5, (column_degrees(core) + 5) ** -0.5
        core = diags_array(row_scale) @ core @ diags_array(column_scale)
        with threadpool_limits(1):  # the same rounding on any machine's thread count
            left, values, right = _randomized_svd(core, rank, lots[rows])
        authors[rows, :rank] = left * values**0.5
        papers[columns, :rank] = right.T * values**0.5
    return {"authors": authors, "papers": papers}


def _randomized_svd(matrix: csr_array, rank: int, lots: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """Subspace iteration (Halko, Martinsson and Tropp, 2011). scikit-learn's takes no start, which must go by id."""
    basis = np.empty((matrix.shape[0], min(rank + _SPARE_DIRECTIONS, *matrix.shape)))
    fill_with_noise(basis, lots)
    for _ in range(_ROUNDS):
        basis = np.linalg.qr(matrix @ (matrix.T @ basis))[0]
    projected = matrix.T @ basis
    squares, axes = np.linalg.eigh(projected.T @ projected)
    values, axes = np.sqrt(np.maximum(squares[::-1][:rank], 1e-24)), axes[:, ::-1][:, :rank]
    return basis @ axes, values, (projected @ axes / values).T
