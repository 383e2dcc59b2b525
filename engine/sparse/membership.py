"""Whether a sparse matrix has entries at given places. Unless asked for many, scipy scans a whole row for each."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import kernel


def has_entries(matrix: csr_array, rows: ndarray, columns: ndarray) -> ndarray:
    """For each (rows[i], columns[i]). The rows must exist, and the matrix's indices must be sorted."""
    return _has_entries(matrix.indptr, matrix.indices, rows, columns)


@kernel
def _has_entries(indptr: ndarray, indices: ndarray, rows: ndarray, columns: ndarray) -> ndarray:
    found = np.empty(len(rows), np.bool_)
    for i in range(len(rows)):
        own = indices[indptr[rows[i]] : indptr[rows[i] + 1]]
        place = np.searchsorted(own, columns[i])
        found[i] = place < len(own) and own[place] == columns[i]
    return found
