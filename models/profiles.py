"""What is known of one person, who may be an author of the graph or a guest with a few papers."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import row
from citehop.schemas.graph import Graph


class Profile(NamedTuple):
    """Sorted indices."""

    reads: ndarray
    wrote: ndarray
    coauthors: ndarray
    author: int = 0  # 0 for a guest

    @classmethod
    def of(cls, graph: Graph, author: int) -> "Profile":
        return cls(row(graph.reads, author), row(graph.wrote, author), row(graph.coauthors, author), int(author))

    @classmethod
    def liking(cls, papers: ndarray) -> "Profile":
        return cls(np.unique(papers).astype(np.int32), np.zeros(0, np.int32), np.zeros(0, np.int32))

    @property
    def is_empty(self) -> bool:
        return not (len(self.reads) or len(self.wrote) or len(self.coauthors))
