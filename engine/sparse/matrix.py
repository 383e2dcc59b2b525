"""The engine's one matrix type."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, sparray

from citehop.engine.sparse.layouts import SPARE_ENTRIES, KernelCsr, companions, transposed_layout

UNSCALED = np.zeros(0, np.float32)
"""Stands for a scale of all ones, which kernels then skip."""


@dataclass(frozen=True, eq=False)
class Matrix:
    """diag(row_scale) · entries · diag(column_scale). Unless it is `weighted`, every stored entry counts as 1.

    Scaling and transposing cost next to nothing: the results share their layouts, each built when it is first used.
    """

    entries: sparray  # CSR, or CSC once transposed
    weighted: bool = False
    row_scale: ndarray = field(default_factory=lambda: UNSCALED)
    column_scale: ndarray = field(default_factory=lambda: UNSCALED)
    _shared: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, relation: csr_array, weighted: bool = False) -> "Matrix":
        """The one matrix of a graph's relation, so that all views share its layouts, and use any that are stored."""
        kept = companions(relation)
        if "matrix" not in kept:
            stored = {("rows", "csr"): kept["rows"], ("rows", "csc"): kept["columns"]} if "rows" in kept else {}
            entries = csr_array(relation)  # a new object, so that the old can go
            kept.setdefault("matrix", cls(entries, weighted, _shared={} if weighted else stored))
        return kept["matrix"]

    @classmethod
    def symmetric(cls, layout: KernelCsr) -> "Matrix":
        """The matrix of ones with this layout, which is that of its transpose too."""
        return cls(layout.as_scipy(len(layout.indptr) - 1), _shared={("rows", "csr"): layout, ("rows", "csc"): layout})

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    @cached_property
    def T(self) -> "Matrix":
        return replace(self, entries=self.entries.T, row_scale=self.column_scale, column_scale=self.row_scale)

    @cached_property
    def rows(self) -> KernelCsr:
        return self.shared("rows", self._lay_out)

    def _lay_out(self) -> KernelCsr:
        if self.entries.format == "csc" and not self.weighted:
            return transposed_layout(self.entries.T)
        return KernelCsr.of(self.entries.tocsr(), self.weighted)

    @cached_property
    def degrees(self) -> ndarray:
        """The number of entries in each row, as float32."""
        return self.shared("degrees", lambda: np.diff(self.rows.indptr).astype(np.float32))

    def shared(self, name: str, build: Callable[[], Any]) -> Any:
        """What `build` makes of the entries alone, kept for every scaling of them."""
        key = name, self.entries.format
        return self._shared[key] if key in self._shared else self._shared.setdefault(key, build())

    def scaled(self, rows: ndarray = UNSCALED, columns: ndarray = UNSCALED) -> "Matrix":
        return replace(self, row_scale=_times(self.row_scale, rows), column_scale=_times(self.column_scale, columns))

    def normalised(self, row_power: float = 1, column_power: float = 0) -> "Matrix":
        """Each entry divided by these powers of its row's and its column's degree, or total weight."""
        rows = self._divisors() ** -float(row_power) if row_power else UNSCALED
        columns = self.T._divisors() ** -float(column_power) if column_power else UNSCALED
        return self.scaled(rows, columns)

    def _divisors(self) -> ndarray:
        totals = self.entries.sum(axis=1, dtype=np.float64) if self.weighted else self.degrees
        return np.where(totals > 0, totals, 1)

    def to_scipy(self) -> csr_array:
        indptr, indices, weights = self.rows
        indices = indices[:-SPARE_ENTRIES].view(np.int32)
        values = np.ones(len(indices), np.float32) if weights is None else weights[:-SPARE_ENTRIES].copy()
        if len(self.row_scale):
            values *= np.repeat(self.row_scale, np.diff(indptr))
        if len(self.column_scale):
            values *= self.column_scale[indices]
        return csr_array((values, indices, indptr.astype(self.entries.indptr.dtype)), shape=self.shape)

    def thinned(self, most: int) -> "Matrix":
        """With each row's `most` heaviest entries alone."""
        if most not in self._thinned:
            if self.degrees.max(initial=0) <= most:
                self._thinned[most] = None
            else:
                kept = Matrix(thinned(self.to_scipy(), most), self.weighted)
                self._thinned[most] = kept if self.weighted else kept.scaled(self.row_scale, self.column_scale)
        return self._thinned[most] or self

    @cached_property
    def _thinned(self) -> dict[int, "Matrix | None"]:
        return {}


def _times(first: ndarray, second: ndarray) -> ndarray:
    if not len(second):
        return first
    return np.array(first * second if len(first) else second, np.float32)


def thinned(matrix: csr_array, most: int, lots: ndarray | None = None) -> csr_array:
    """The matrix with each row's `most` heaviest entries.

    Among equals, the columns with the lowest `lots` stay; without those, a fixed scatter of the columns decides.
    """
    lengths = np.diff(matrix.indptr)
    if lengths.max(initial=0) <= most:
        return matrix
    kept = np.ones(matrix.nnz, bool)
    for row in np.flatnonzero(lengths > most):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        columns = matrix.indices[span]
        scatter = columns.astype(np.uint32) * np.uint32(2654435761) if lots is None else lots[columns]
        kept[span.start + np.lexsort((scatter, -abs(matrix.data[span])))[most:]] = False
    indptr = np.r_[0, np.minimum(lengths, most).cumsum()]
    return csr_array((matrix.data[kept], matrix.indices[kept], indptr), shape=matrix.shape)
