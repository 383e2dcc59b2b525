"""What the views on `engine.spreading` share: weighted relations, and a block's pairs in the engine's terms."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, diags_array

from citehop.engine.sparse.spreading import Asked, Gathered
from citehop.models.embeddings.interface import joint_adjacency
from citehop.schemas.graph import Block, Graph


def scaled(matrix: csr_array, row_power: float = 1, column_power: float = 0) -> csr_array:
    """Each entry divided by these powers of its row's and its column's sum."""
    return divided(matrix, matrix.sum(axis=1) ** row_power, matrix.sum(axis=0) ** column_power)


def divided(matrix: csr_array, rows: ndarray | None = None, columns: ndarray | None = None) -> csr_array:
    """Each entry divided by its row's and its column's divisor, which may be 0 where there are no entries."""
    matrix = csr_array(matrix)
    values = matrix.data.astype(np.float32)
    if rows is not None:
        values /= np.repeat(rows, np.diff(matrix.indptr))
    if columns is not None:
        values /= columns[matrix.indices]
    return csr_array((values, matrix.indices, matrix.indptr), shape=matrix.shape)


def whole_graph(graph: Graph) -> csr_array:
    """R, S and C as one symmetric binary matrix over the authors and then the papers."""
    return joint_adjacency(graph, ("reads", "cites", "coauthors"))


def weighted_reads(graph: Graph) -> csr_array:
    """R, where a pair that was listed n times weighs √n."""
    return graph.reads.sqrt()


def identity(size: int) -> csr_array:
    return diags_array(np.ones(size, np.float32), format="csr")


def asked_of(block: Block) -> Asked:
    return Asked.of(block.starts, block.paper)


def named(prefix: str, gathered: Gathered) -> dict[str, ndarray]:
    return {prefix: gathered.total, f"{prefix}_peak": gathered.peak, f"{prefix}_breadth": gathered.breadth}


def described(prefix: str, value: str, over: str) -> dict[str, str]:
    """The descriptions of the columns that `named` gives."""
    return {
        prefix: f"Weighted sum of {value} over {over}",
        f"{prefix}_peak": f"Largest {value} among {over}",
        f"{prefix}_breadth": f"Mean fourth root of {value} over {over}",
    }
