"""What every embedding model is: settings that turn a graph into vectors whose product is the score.

## Embeddings without a view

`walks.Walks`, `lightgcn.LightGcn`, `bpr.BprMf` and `content.ContentProfile`, in `citehop.models.embeddings`, take the
parameters of their kinds of view:

    from citehop.models.embeddings.walks import Walks

    embedding = Walks(p=0.5, q=2).fit(citehop.Store("citehop-store").graph())

The result has the arrays `authors` and `papers`, by the store's own indices, and the methods `score(author, paper)`,
`score_all(authors, papers)`, `inputs()` and `outputs()`. A node that the model knows nothing of has a vector of zeros.
"""

from abc import abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy import ndarray
from scipy.sparse import block_array, csr_array

from citehop.engine.dense.dots import cross_dots, pair_dots
from citehop.engine.sparse.csr import binary, undirected
from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import for_ranges
from citehop.schemas.config import Config
from citehop.schemas.errors import require_extra
from citehop.schemas.graph import Graph

RelationName = Literal["reads", "cites", "coauthors", "wrote"]
LearnedArrays = Mapping[str, ndarray]

_ROWS_AT_ONCE = 8192


@dataclass(frozen=True)
class Embedding:
    """A float32 vector per author and per paper. A node that the model knows nothing of has zeros.

    With `has_outputs`, an author's row is its skip-gram input vector and then its output vector, and a paper's
    the other way round, so that the score is input·output + output·input.
    """

    authors: ndarray
    papers: ndarray
    has_outputs: bool = False

    def score(self, author: ndarray, paper: ndarray) -> ndarray:
        """Of each pair."""
        return pair_dots(self.authors, self.papers, author, paper)

    def score_all(self, authors: ndarray, papers: ndarray) -> ndarray:
        """Of each of these authors for each of these papers."""
        return cross_dots(self.authors, self.papers, authors, papers)

    def inputs(self) -> "Embedding":
        """Skip-gram's input vectors alone; any other model's vectors as they are."""
        half = self.authors.shape[1] // 2
        return Embedding(self.authors[:, :half].copy(), self.papers[:, half:].copy()) if self.has_outputs else self

    def outputs(self) -> "Embedding | None":
        half = self.authors.shape[1] // 2
        return Embedding(self.authors[:, half:].copy(), self.papers[:, :half].copy()) if self.has_outputs else None

    def unit(self) -> "Embedding":
        """The embedding whose score is the cosine."""
        return Embedding(unit_rows(self.authors), unit_rows(self.papers))


class EmbeddingModel(Config):
    """`learn` is the slow half of `fit`, whose arrays are worth storing; `embed` is the quick half."""

    @property
    @abstractmethod
    def uses(self) -> tuple[str, ...]:
        """The inputs of the graph that it looks at."""

    @property
    def needs(self) -> tuple[str, ...]:
        """Those that it cannot do without."""
        return ()

    @property
    def extra(self) -> str | None:
        """The optional install that `learn` needs."""
        return None

    @abstractmethod
    def learn(self, graph: Graph, device: str = "cpu") -> LearnedArrays: ...

    def embed(self, graph: Graph, learned: LearnedArrays) -> Embedding:
        return Embedding(learned["authors"], learned["papers"])

    def fit(self, graph: Graph, device: str = "cpu") -> Embedding:
        if self.extra:
            require_extra(self.extra, type(self).__name__)
        return self.embed(graph, self.learn(graph, device))


def joint_adjacency(graph: Graph, relations: Collection[str]) -> csr_array:
    """Those relations as one undirected graph with weights of 1: the authors, and then the papers."""
    chosen = graph.only(relations)
    across = chosen.reads + chosen.wrote
    joint = block_array([[chosen.coauthors, across], [across.T, undirected(chosen)]], format="csr")
    joint.sort_indices()
    return binary(joint)


def unit_rows(vectors: ndarray) -> ndarray:
    """Rows of zeros stay so."""
    units = np.empty(vectors.shape, np.float32)
    for_ranges(lambda first, last: _fill_with_units(units[first:last], vectors[first:last]), len(units), _ROWS_AT_ONCE)
    return units


def _fill_with_units(units: ndarray, vectors: ndarray) -> None:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors, dtype=np.float64))[:, None]
    has_length = lengths > 0
    np.divide(vectors, np.where(has_length, lengths, 1), out=units, casting="same_kind")  # twice as fast as with a mask
    units[~has_length[:, 0]] = 0


def mean_of_neighbours(relation: csr_array, vectors: ndarray) -> ndarray:
    return spmm(binary(relation), vectors) / np.maximum(np.diff(relation.indptr), 1).astype(np.float32)[:, None]
