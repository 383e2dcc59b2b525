"""Data in which the papers are people too, as when users follow or write to each other."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.featurestore.vocabulary import Vocabularies
from citehop.models.node_kinds import are_one_kind
from citehop.schemas.graph import UNKNOWN, Graph


def own_papers(graph: Graph, ids: Vocabularies) -> ndarray | None:
    """Each author's own index among the papers, or `UNKNOWN`; None if authors and papers are two kinds of node."""
    if graph.shared_ids:
        return np.arange(graph.n_authors)
    return _papers_of_same_id(ids) if not graph.wrote.nnz and look_one_kind(graph.reads, ids) else None


def look_one_kind(reads: csr_array, ids: Vocabularies) -> bool:
    """Whether the reads show that an id means the same node at either end."""
    sources = _as_numbers(ids["author"].decode(np.flatnonzero(row_degrees(reads))))
    targets = _as_numbers(ids["paper"].decode(np.flatnonzero(column_degrees(reads))))
    numbers = None if sources is None or targets is None else (sources, targets)
    return are_one_kind(reads, _papers_of_same_id(ids), numbers)


def _papers_of_same_id(ids: Vocabularies) -> ndarray:
    return np.r_[UNKNOWN, ids["paper"].encode(ids["author"].ids[1:])]


def _as_numbers(ids: pa.Array) -> ndarray | None:
    """Sorted, if most are whole numbers, such as `007`."""
    if pa.types.is_integer(ids.type):
        return ids.to_numpy()
    numbers = ids.filter(pc.match_substring_regex(ids, r"^[0-9]{1,18}$"))
    return np.unique(numbers.cast(pa.int64()).to_numpy()) if 2 * len(numbers) > len(ids) else None
