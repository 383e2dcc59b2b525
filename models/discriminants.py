"""The directions of content that tell authors apart: linear discriminants, with each one's reads as a class."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.engine.sparse.spmm import spmm

_RIDGE = 1e-3  # over the mean variance
_ROWS_AT_ONCE = 8192


def discriminants(content: ndarray, reads: csr_array, dimensions: int) -> ndarray:
    """The centred `content` along up to so many directions, each scaled by how much authors differ along it."""
    readers, lengths = column_degrees(reads), row_degrees(reads)
    with threadpool_limits(1):  # BLAS rounds differently on other numbers of threads
        between = _scatter(spmm(binary(reads), content), 1 / np.maximum(lengths, 1))
        spread, axes = np.linalg.eigh(_scatter(content, readers))
        whitening = axes / np.sqrt(np.maximum(spread, 0) + _RIDGE * spread.mean() + 1e-12)
        # Along each direction, the share of the reads' variance that lies between authors.
        shares, directions = np.linalg.eigh(whitening.T @ between @ whitening)
        by_chance = np.count_nonzero(lengths) / max(reads.nnz, 1)  # even random reads give their authors some share
        projection = whitening @ (directions * np.sqrt(np.maximum(shares - by_chance, 0)))[:, -dimensions:]
        return content @ projection.astype(np.float32)


def _scatter(vectors: ndarray, weights: ndarray) -> ndarray:
    """The weighted sum of each row's outer product with itself."""
    total = np.zeros((vectors.shape[1],) * 2)
    for start in range(0, len(vectors), _ROWS_AT_ONCE):
        rows = slice(start, start + _ROWS_AT_ONCE)
        scaled = vectors[rows] * np.sqrt(weights[rows], dtype=np.float32)[:, None]
        total += scaled.T @ scaled
    return total
