"""Wide vectors along their strongest directions alone, which keeps most of each product at a fraction of the cost."""

import numpy as np
from numpy import ndarray
from threadpoolctl import threadpool_limits

from citehop.engine.simd.lanes import aligned_empty
from citehop.engine.threads import for_ranges

SAMPLED_VECTORS = 4096

_ROUNDS = 3
_ROWS_AT_ONCE = 4096


def narrowed(vectors: ndarray, sampled: ndarray, dimensions: int) -> ndarray:
    """The `vectors` along about the leading right singular vectors of a sample, found by subspace iteration."""
    axes = np.random.default_rng(0).standard_normal((vectors.shape[1], dimensions), np.float32)
    narrow = aligned_empty(len(vectors), dimensions)

    def project(first: int, last: int) -> None:
        np.matmul(vectors[first:last], axes, out=narrow[first:last])

    with threadpool_limits(1):  # BLAS rounds differently on other numbers of threads
        for _ in range(_ROUNDS):
            axes = np.linalg.qr(sampled.T @ (sampled @ axes))[0]
        for_ranges(project, len(vectors), _ROWS_AT_ONCE)
    return narrow
