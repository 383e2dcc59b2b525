"""The arrays that kernels read of a matrix, and what is kept beside a relation so that its users share it."""

import weakref
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

SPARE_ENTRIES = 64
"""Kernels load whole vectors, and so read past a matrix's last entry. Stores keep arrays with this many more."""

_COMPANIONS: dict[int, dict[str, Any]] = {}


class KernelCsr(NamedTuple):
    """CSR arrays in the types that the kernels are compiled for, with `SPARE_ENTRIES`."""

    indptr: ndarray
    indices: ndarray
    weights: ndarray | None = None

    @classmethod
    def of(cls, matrix: csr_array, weighted: bool = False) -> "KernelCsr":
        spare = np.zeros(SPARE_ENTRIES, np.uint32)
        indices = np.concatenate([matrix.indices, spare], dtype=np.uint32, casting="unsafe")
        weights = np.pad(matrix.data, (0, SPARE_ENTRIES)) if weighted else None
        return cls(matrix.indptr.astype(np.int64), indices, weights)

    def as_scipy(self, width: int, values: ndarray | None = None) -> csr_array:
        """On the same indices. Without `values` every entry is 1, which takes no memory and cannot be changed."""
        indices = self.indices[:-SPARE_ENTRIES].view(np.int32)
        values = np.broadcast_to(np.float32(1), len(indices)) if values is None else values
        indptr = self.indptr.astype(np.int32) if len(indices) < 2**31 else self.indptr
        return csr_array((values, indices, indptr), shape=(len(indptr) - 1, width))


def companions(relation: csr_array) -> dict[str, Any]:
    """What has been made of this relation alone, by name. It lasts as long as the relation, and must not refer to it.

    A store puts the layouts that it keeps here: `rows`, `columns` and, of citations, `undirected`.
    """
    if id(relation) not in _COMPANIONS:
        weakref.finalize(relation, _COMPANIONS.pop, id(relation), None)
    return _COMPANIONS.setdefault(id(relation), {})


def transposed_layout(matrix: csr_array) -> KernelCsr:
    """The layout of the transpose. The values are left behind, as bytes, since moving them would cost as much again."""
    return KernelCsr.of(_pattern(matrix).T.tocsr())


def undirected_layout(links: csr_array) -> KernelCsr:
    """The layout of a square matrix's entries in either direction."""
    pattern = _pattern(links)
    return KernelCsr.of(pattern + pattern.T)


def _pattern(matrix: csr_array) -> csr_array:
    return csr_array((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), shape=matrix.shape)
