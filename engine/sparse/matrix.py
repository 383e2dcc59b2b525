"""The engine's one matrix type."""

import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, sparray

from citehop.engine.sparse.layouts import KernelCsr, companions, transposed_layout
from citehop.engine.threads import map_in_threads

UNSCALED = np.zeros(0, np.float32)
"""Stands for a scale of all ones, which kernels then skip."""

_BLOCK_ENTRIES = 1 << 21
_STORED_LAYOUTS = {"csr": "rows", "csc": "columns"}
# Threads that need one layout at the same moment wait for the first, or each would hold a copy.
_BUILDING: WeakValueDictionary[tuple[int, tuple[str, str]], Any] = WeakValueDictionary()


@dataclass(frozen=True, eq=False)
class Matrix:
    """diag(row_scale) · entries · diag(column_scale). Unless it is `weighted`, every stored entry counts as 1.

    Scaling and transposing cost next to nothing: the results share their layouts, each built when it is first used.
    """

    entries: sparray  # CSR, or CSC once transposed
    weighted: bool = False
    row_scale: ndarray = field(default_factory=lambda: UNSCALED)
    column_scale: ndarray = field(default_factory=lambda: UNSCALED)
    is_symmetric: bool = False  # its entries are, so that the transpose shares all that is made of them
    _shared: dict[tuple[str, str], Any] = field(default_factory=dict, repr=False)

    @classmethod
    def of(cls, relation: csr_array, weighted: bool = False) -> "Matrix":
        """The one matrix of a graph's relation, so that all views share its layouts, and use any that are stored."""
        kept = companions(relation)
        if "matrix" not in kept:
            stored = {("rows", form): kept[name] for form, name in _STORED_LAYOUTS.items() if name in kept}
            entries = csr_array(relation)  # a new object, so that the old can go
            kept.setdefault("matrix", cls(entries, weighted, _shared={} if weighted else stored))
        return kept["matrix"]

    @classmethod
    def ones(cls, layout: KernelCsr, width: int, *, is_symmetric: bool = False) -> "Matrix":
        """The matrix with a 1 at each entry of a layout. It takes no more memory than that."""
        return cls(layout.as_scipy(width), is_symmetric=is_symmetric, _shared={("rows", "csr"): layout})

    @cached_property
    def shape(self) -> tuple[int, int]:
        return self.entries.shape

    @cached_property
    def T(self) -> "Matrix":
        entries = self.entries if self.is_symmetric else self.entries.T
        return replace(self, entries=entries, row_scale=self.column_scale, column_scale=self.row_scale)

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
        if key not in self._shared:
            with _BUILDING.setdefault((id(self._shared), key), threading.RLock()):
                if key not in self._shared:
                    self._shared[key] = build()
        return self._shared[key]

    def scaled(self, rows: ndarray = UNSCALED, columns: ndarray = UNSCALED) -> "Matrix":
        return replace(self, row_scale=_times(self.row_scale, rows), column_scale=_times(self.column_scale, columns))

    def normalised(self, row_power: float = 1, column_power: float = 0) -> "Matrix":
        """Each entry divided by these powers of its row's and its column's degree, or total weight."""
        return self.scaled(self._inverse_totals(row_power), self.T._inverse_totals(column_power))

    def _inverse_totals(self, power: float) -> ndarray:
        def build() -> ndarray:
            totals = self.entries.sum(axis=1, dtype=np.float64) if self.weighted else self.degrees
            return np.where(totals > 0, totals, 1) ** -float(power)

        return self.shared(f"totals to the -{float(power)}", build) if power else UNSCALED

    def pattern(self) -> csr_array:
        """For reading which entries there are, without a copy."""
        return self.rows.as_scipy(self.shape[1])

    def to_scipy(self, rows: slice | ndarray | None = None) -> csr_array:
        """The scaled entries, of all rows or of some."""
        indptr, indices, weights = self.rows
        entries: slice | ndarray = slice(0, indptr[-1])
        if isinstance(rows, slice):
            entries = slice(indptr[rows.start], indptr[rows.stop])
            indptr = indptr[rows.start : rows.stop + 1] - entries.start
        elif rows is not None:
            firsts, lengths = indptr[rows], indptr[rows + 1] - indptr[rows]
            indptr = np.r_[0, lengths.cumsum()].astype(indptr.dtype)
            entries = np.arange(indptr[-1]) + (firsts - indptr[:-1]).repeat(lengths)
        indices = indices[entries].view(np.int32)
        values = np.ones(len(indices), np.float32) if weights is None else weights[entries].copy()
        if len(self.row_scale):
            values *= np.repeat(self.row_scale if rows is None else self.row_scale[rows], np.diff(indptr))
        if len(self.column_scale):
            values *= self.column_scale[indices]
        return csr_array((values, indices, indptr.copy()), shape=(len(indptr) - 1, self.shape[1]))

    def blocks(self) -> Iterator[slice]:
        """Runs of rows with few enough entries that their values can be written out. There is always one."""
        indptr = self.rows.indptr
        cuts = indptr.searchsorted(np.arange(_BLOCK_ENTRIES, indptr[-1], _BLOCK_ENTRIES, dtype=indptr.dtype))
        bounds = np.unique(np.r_[cuts, self.shape[0]]).tolist()
        return (slice(*ends) for ends in pairwise([0, *bounds]))

    def by_row(self, function: Callable[[csr_array], ndarray]) -> ndarray:
        """`function(self.to_scipy())`, block by block, where it gives a value for each row from that row alone."""
        return np.concatenate(list(map_blocks(lambda rows: function(self.to_scipy(rows)), list(self.blocks()))))

    def thinned(self, most: int, lots: ndarray | None = None) -> "Matrix":
        """With each row's `most` heaviest entries alone. `lots` are as in the function of this name."""
        if lots is not None:
            return self._thin(most, lots) or self
        if most not in self._thinned:
            self._thinned[most] = self._thin(most, None)
        return self._thinned[most] or self

    def _thin(self, most: int, lots: ndarray | None) -> "Matrix | None":
        hubs = np.flatnonzero(self.degrees > most)
        if not len(hubs):
            return None
        if self.weighted:
            return Matrix(thinned(self.to_scipy(), most, lots), weighted=True)
        indptr, indices, _ = self.rows
        kept = thinned(self.to_scipy(hubs), most, lots).indices.astype(np.uint32).reshape(len(hubs), most)
        others = (indices[start:stop] for start, stop in zip(indptr[np.r_[0, hubs + 1]], indptr[hubs], strict=False))
        pieces = [piece for both in zip(others, kept, strict=True) for piece in both]
        new_indptr = np.zeros_like(indptr)
        np.cumsum(np.diff(indptr).clip(max=most), out=new_indptr[1:])
        layout = KernelCsr(new_indptr, np.concatenate([*pieces, indices[indptr[hubs[-1] + 1] :]]))
        return Matrix.ones(layout, self.shape[1]).scaled(self.row_scale, self.column_scale)

    @cached_property
    def _thinned(self) -> dict[int, "Matrix | None"]:
        return {}


def map_blocks(function: Callable[[Any], Any], blocks: Sequence[Any]) -> Iterator[Any]:
    """In threads, unless there is only one block, as in most graphs."""
    return map(function, blocks) if len(blocks) == 1 else map_in_threads(function, blocks)


def _times(first: ndarray, second: ndarray) -> ndarray:
    if not len(second):
        return first
    return np.require(first * second if len(first) else second, np.float32, ("C", "W"))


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
