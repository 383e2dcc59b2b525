"""A truncated SVD of the degree-normalised reads."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, diags_array
from threadpoolctl import threadpool_limits

from citehop.engine.sparse.csr import binary, column_degrees, row_degrees


def factorise(reads: csr_array, dimensions: int, seed: int) -> dict[str, ndarray]:
    """Vectors of the `authors` and the `papers`, whose products approximate it."""
    from sklearn.utils.extmath import randomized_svd

    authors, papers = (np.zeros((size, dimensions), np.float32) for size in reads.shape)
    # Only nodes with reads take part, so that ids which come later change nothing, not even the random start.
    rows, columns = np.flatnonzero(row_degrees(reads)), np.flatnonzero(column_degrees(reads))
    if rank := min(dimensions, len(rows), len(columns)):
        core = binary(reads)[rows][:, columns]
        # The added constant keeps tiny components, whose singular value would be 1, from taking every direction.
        row_scale, column_scale = (row_degrees(core) + 5) ** -0.5, (column_degrees(core) + 5) ** -0.5
        core = diags_array(row_scale) @ core @ diags_array(column_scale)
        with threadpool_limits(1):  # the same rounding on any machine's thread count
            left, values, right = randomized_svd(core, rank, n_iter=3, random_state=seed)
        authors[rows, :rank] = left * values**0.5
        papers[columns, :rank] = right.T * values**0.5
    return {"authors": authors, "papers": papers}
