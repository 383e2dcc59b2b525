"""Small operations on scipy's CSR matrices, such as the relations of a graph."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, diags_array

from citehop.engine.sparse.layouts import KernelCsr, companions, undirected_layout
from citehop.schemas.graph import Graph

_COUNTED_AT_ONCE = 1 << 22


def row_degrees(matrix: csr_array) -> ndarray:
    """Distinct neighbours of each row."""
    return np.diff(matrix.indptr).astype(np.float32)


def column_degrees(matrix: csr_array) -> ndarray:
    """Distinct neighbours of each column."""
    if stored := companions(matrix).get("columns"):
        return np.diff(stored.indptr).astype(np.float32)
    degrees = np.zeros(matrix.shape[1], np.int32)
    at_once = max(_COUNTED_AT_ONCE, len(degrees))  # `bincount` copies what it is given, at twice the size
    for start in range(0, len(matrix.indices), at_once):
        degrees += np.bincount(matrix.indices[start : start + at_once], minlength=len(degrees))
    return degrees.astype(np.float32)


def binary(matrix: csr_array) -> csr_array:
    """The matrix with every stored value 1. It shares the original's index arrays."""
    return csr_array((np.ones(matrix.nnz, np.float32), matrix.indices, matrix.indptr), shape=matrix.shape)


def sorted_binary(matrix: csr_array) -> csr_array:
    """A `binary` copy with each row's columns in order, as a graph holds them. A product leaves them in no order."""
    return binary(matrix.sorted_indices())


def only_rows(matrix: csr_array, kept: ndarray) -> csr_array:
    """The matrix with the rows outside a mask emptied."""
    return diags_array(kept.astype(np.float32)) @ matrix


def only_columns(matrix: csr_array, kept: ndarray | None) -> csr_array:
    """The matrix with the columns outside a mask emptied. None keeps them all."""
    return matrix if kept is None else matrix @ diags_array(kept.astype(np.float32))


def row(matrix: csr_array, index: int) -> ndarray:
    """The columns of one row, without the cost of indexing a scipy matrix."""
    return matrix.indices[matrix.indptr[index] : matrix.indptr[index + 1]]


def entries(matrix: csr_array, rows: ndarray) -> tuple[ndarray, ndarray]:
    """For every entry of these rows, its row's position in `rows` and its column."""
    first = matrix.indptr[rows]
    sizes = matrix.indptr[rows + 1] - first
    position = np.arange(len(rows)).repeat(sizes)
    entries_before = sizes.cumsum() - sizes
    stored_at = np.arange(len(position)) + (first - entries_before)[position]
    return position, matrix.indices[stored_at]


def linked(graph: Graph) -> tuple[ndarray, ndarray]:
    """Masks of the authors and of the papers that have an edge in one of the four built-in relations."""
    return linked_authors(graph), linked_papers(graph)


def linked_authors(graph: Graph) -> ndarray:
    return row_degrees(graph.reads) + row_degrees(graph.wrote) + row_degrees(graph.coauthors) > 0


def linked_papers(graph: Graph) -> ndarray:
    edges = column_degrees(graph.reads) + column_degrees(graph.wrote)
    edges += column_degrees(graph.cites) + row_degrees(graph.cites)
    return edges > 0


def undirected(graph: Graph) -> csr_array:
    """Citations in either direction, each with the value 1."""
    return binary(undirected_links(graph).as_scipy(graph.n_papers))


def undirected_links(graph: Graph) -> KernelCsr:
    """Their layout, which is made once unless it is stored."""
    kept = companions(graph.cites)
    return kept.get("undirected") or kept.setdefault("undirected", undirected_layout(graph.cites))
