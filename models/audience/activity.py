"""How much each author has written and read, and how lately."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.engine.sparse.matrix import Matrix
from citehop.schemas.graph import Graph

_HALF_LIFE_YEARS = 2
_HALF_LIFE_SHARE = 0.15  # of the dated reads, whose times have no unit
_UNDATED_AGE = 4  # years, for a paper without one among papers that have them
_LATEST = 0.995  # the quantile of years that counts as the present, so that a misprint cannot move it


class Activity:
    """Of one snapshot. Without dates, everything is equally recent."""

    def __init__(self, graph: Graph) -> None:
        self.ages = _ages(graph)
        """Of each paper, in years before the snapshot's latest; NaN where unknown."""
        self.recency = np.exp2(-np.nan_to_num(self.ages, nan=_UNDATED_AGE) / _HALF_LIFE_YEARS).astype(np.float32)
        self.late_reads = _late_reads(graph)
        """Dated reads as papers × authors, the latest weighing 1. None if reads have no dates of their own."""

        wrote, references = binary(graph.wrote), row_degrees(graph.cites)
        self.writing = wrote @ self.recency
        self.reading = wrote @ (self.recency * references)
        if self.late_reads is not None:
            self.reading = self.reading + self.late_reads.entries.sum(axis=0)
        ages = self.ages[wrote.indices]
        late_citations = binary(graph.cites).T @ self.recency
        self.columns = {
            "papers": row_degrees(wrote),
            "reads": row_degrees(graph.reads),
            "coauthors": row_degrees(graph.coauthors),
            "late_papers": self.writing,
            "late_reads": self.reading,
            "latest_papers": wrote @ (self.ages == 0).astype(np.float32),
            "years_silent": _by_row(np.fmin, wrote, ages),
            "years_active": _by_row(np.fmax, wrote, ages),
            "late_citations": wrote @ late_citations,
            "coauthors_late_papers": binary(graph.coauthors) @ self.writing,
            "reads_of_new_papers": binary(graph.reads) @ self.recency,
            "reads_of_rare_papers": binary(graph.reads) @ (1 / (column_degrees(graph.reads) + 1)),
        }
        self.table = np.stack(list(self.columns.values()), axis=1, dtype=np.float32)
        is_known = self.columns["papers"] + self.columns["reads"] + self.columns["coauthors"] > 0
        busiest_first = np.lexsort((-self.writing, -self.columns["reads"], -self.reading))
        self.busiest = busiest_first[is_known[busiest_first]].astype(np.int32)
        """Every author whom the snapshot knows, the most active first."""


def _ages(graph: Graph) -> ndarray:
    if graph.years is None or np.isnan(graph.years).all():
        return np.full(graph.n_papers, np.nan, np.float32)
    present = np.nanquantile(graph.years, _LATEST, method="higher")
    return np.maximum(present - graph.years, 0)


def _late_reads(graph: Graph) -> Matrix | None:
    if graph.events is None or not len(graph.events.time):
        return None
    author, paper, time, _ = graph.events
    share_later = 1 - time.searchsorted(time, "right") / len(time)
    weights = np.exp2(-share_later / _HALF_LIFE_SHARE).astype(np.float32)
    return Matrix(csr_array((weights, (paper, author)), shape=graph.reads.shape[::-1]), weighted=True)


def _by_row(function: np.ufunc, matrix: csr_array, values: ndarray) -> ndarray:
    """The least or the largest of each row's values; NaN for an empty row."""
    is_filled, result = np.diff(matrix.indptr) > 0, np.full(matrix.shape[0], np.nan, np.float32)
    result[is_filled] = function.reduceat(values, matrix.indptr[:-1][is_filled])
    return result
