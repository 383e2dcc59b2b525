"""How much of what an author has read is like a paper in one attribute, such as its venue."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, row_degrees
from citehop.schemas.graph import Block


class Shares:
    """The share of an author's distinct reads that have the paper's value. Of several values, the largest share.

    NaN where the paper has no value or the author no reads. Letter case does not matter.

    >>> reads = csr_array([[0, 0, 0, 0, 0], [0, 1, 1, 0, 0]])
    >>> venues = pa.array([None, "ACL", "EMNLP", "acl", None])
    >>> Shares(reads, venues)(Block(np.array([1, 1]), np.array([3, 4]))).tolist()
    [0.5, nan]
    """

    def __init__(self, reads: csr_array, cells: pa.Array) -> None:
        self._reads, self._degrees = binary(reads), row_degrees(reads)
        if pa.types.is_list(cells.type):
            papers, values = pc.list_parent_indices(cells).to_numpy(), cells.flatten()
        else:
            papers, values = pc.indices_nonzero(cells.is_valid()).to_numpy(), cells.drop_null()
        codes = pc.utf8_lower(values.cast(pa.string())).dictionary_encode()
        shape = (len(cells), len(codes.dictionary))
        self._values = binary(csr_array((np.ones(len(papers), np.float32), (papers, codes.indices.to_numpy())), shape))

    def __call__(self, block: Block) -> ndarray:
        counts = self._reads[block.authors] @ self._values  # of each author's reads, by value
        counts.sort_indices()  # so that each is found by bisection
        own = self._values[block.paper]
        sizes = np.diff(own.indptr)
        shares = np.full(len(block), np.nan, np.float32)
        if own.nnz:
            author_of_key = np.arange(len(block.authors)).repeat(np.diff(block.starts))
            matching = counts[author_of_key.repeat(sizes), own.indices]
            shares[sizes > 0] = np.maximum.reduceat(matching, own.indptr[:-1][sizes > 0])
        degrees = self._degrees[block.author]
        return shares / np.where(degrees > 0, degrees, np.nan)
