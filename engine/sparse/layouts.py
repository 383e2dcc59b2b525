"""The arrays that kernels read of a matrix, and what is kept beside a relation so that its users share it."""

import weakref
from collections.abc import Sequence
from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, sparray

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
        return cls(matrix.indptr.astype(_pointer_type(len(indices))), indices, weights)

    @classmethod
    def stacked(cls, parts: Sequence["KernelCsr"]) -> "KernelCsr":
        """The rows of unweighted layouts, one under another."""
        starts = [0, *accumulate(int(part.indptr[-1]) for part in parts)]
        kind = _pointer_type(starts[-1] + SPARE_ENTRIES)
        ends = (np.add(part.indptr[1:], start, dtype=kind) for part, start in zip(parts, starts, strict=False))
        entries = (part.indices[:-SPARE_ENTRIES] for part in parts)
        indices = np.concatenate([*entries, np.zeros(SPARE_ENTRIES, np.uint32)])
        return cls(np.concatenate([np.zeros(1, kind), *ends]), indices)

    def as_scipy(self, width: int, values: ndarray | None = None) -> csr_array:
        """On the same indices. Without `values` every entry is 1, which takes no memory and cannot be changed."""
        indices = self.indices[:-SPARE_ENTRIES].view(np.int32)
        values = np.broadcast_to(np.float32(1), len(indices)) if values is None else values
        return csr_array((values, indices, self.indptr), shape=(len(self.indptr) - 1, width))


def _pointer_type(entries: int) -> type:
    """As scipy chooses it, so that the two share their arrays."""
    return np.int32 if entries < 2**31 else np.int64


def companions(relation: csr_array) -> dict[str, Any]:
    """What has been made of this relation alone, by name. It lasts as long as the relation, and must not refer to it.

    A store puts the layouts that it keeps here: `rows`, `columns` and, of citations, `undirected`.
    """
    if id(relation) not in _COMPANIONS:
        weakref.finalize(relation, _COMPANIONS.pop, id(relation), None)
    return _COMPANIONS.setdefault(id(relation), {})


def transposed_layout(matrix: csr_array) -> KernelCsr:
    """The layout of the transpose. Bytes stand in for the values, which would cost as much again to move."""
    return KernelCsr.of(_pattern(matrix).T.tocsr())


def union_layout(first: sparray, second: sparray) -> KernelCsr:
    """The layout of the entries that either matrix has."""
    return KernelCsr.of(_pattern(first) + _pattern(second))


def undirected_layout(links: csr_array) -> KernelCsr:
    """The layout of a square matrix's entries in either direction."""
    return union_layout(links, links.T)


def laid_out(relation: csr_array) -> csr_array:
    """The same relation, on indices that kernels can read too."""
    layout = KernelCsr.of(relation)
    shared = layout.as_scipy(relation.shape[1], relation.data)
    companions(shared)["rows"] = layout
    return shared


def _pattern(matrix: sparray) -> sparray:
    return type(matrix)((np.ones(matrix.nnz, bool), matrix.indices, matrix.indptr), shape=matrix.shape)
