"""What papers are about, set against what an author has read."""

from typing import Annotated

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import csr_array

from citehop.engine.dense.groups import Groups
from citehop.engine.sparse.csr import only_columns
from citehop.engine.sparse.layouts import companions
from citehop.models.draws import sample
from citehop.models.embeddings.interface import Embedding, EmbeddingModel, LearnedArrays, mean_of_neighbours, unit_rows
from citehop.models.embeddings.narrowing import SAMPLED_VECTORS, narrowed
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Block, Graph

Dimensions = Annotated[int | None, Field(ge=1)]
"""The most that content is used with. None keeps them all."""

_TOPS = (1, 3, 5, 10)
_QUANTILES = {"min": 0, "q25": 25, "median": 50, "q75": 75, "q90": 90}
_THRESHOLDS = (30, 50, 70)  # cosines, in hundredths

SIMILARITY_STATISTICS = {
    **{f"top{k}": f"Mean of the {k} highest cosines between the paper and the author's reads" for k in _TOPS},
    "mean": "Mean cosine between the paper and the author's reads",
    "std": "Standard deviation of those cosines",
    "peak": "Standard deviations by which the highest of those cosines exceeds their mean",
    **{name: f"Percentile {percent} of those cosines" for name, percent in _QUANTILES.items()},
    **{f"above{level}": f"Share of those cosines above {level / 100}" for level in _THRESHOLDS},
    "local_pct": "Share of the author's reads that are on average less like the other reads than the paper is",
    "coherence": "Mean cosine between two of the author's reads",
}


class ContentProfile(EmbeddingModel):
    """The cosine between a paper and the mean of an author's reads, each of unit length."""

    centred: bool = False
    """Subtract the mean of all papers first."""
    dimensions: Dimensions = None
    """Wider content vectors are narrowed to this many dimensions first."""

    @property
    def uses(self) -> tuple[str, ...]:
        return ("reads", "content")

    @property
    def needs(self) -> tuple[str, ...]:
        return ("content",)

    def learn(self, graph: Graph, device: str = "cpu") -> LearnedArrays:
        return {}

    def embed(self, graph: Graph, learned: LearnedArrays) -> Embedding:
        papers = unit_content(graph, centred=self.centred, dimensions=self.dimensions)
        return Embedding(unit_rows(mean_of_neighbours(graph.reads, papers)), papers)


def unit_content(graph: Graph, *, centred: bool = False, dimensions: int | None = None) -> ndarray:
    """With `dimensions`, wider content is narrowed to so many, and the result is shared: do not edit it."""
    if graph.content is None:
        raise InputError("The dataset has no content. Ingest vectors or text for its papers.")
    if dimensions is None:
        return _centred(unit_rows(graph.content)) if centred else unit_rows(graph.content)
    shared, key = companions(graph.content), f"{'centred' if centred else 'unit'} in {dimensions}"
    if key not in shared and centred:
        shared[key] = _centred(unit_content(graph, dimensions=dimensions).copy())
    elif key not in shared:
        shared[key] = unit_rows(_within(graph, graph.content, dimensions))
    return shared[key]


def _within(graph: Graph, content: ndarray, dimensions: int) -> ndarray:
    if content.shape[1] <= dimensions:
        return content
    papers = sample(graph, "paper", SAMPLED_VECTORS, 0, "narrowing", among=np.asarray(content.any(axis=1)))
    return narrowed(content, unit_rows(content[papers]), dimensions)


def _centred(papers: ndarray) -> ndarray:
    """Unit vectors less their mean, at unit length again. The given ones are overwritten."""
    if (described := np.any(papers, axis=1)).any():
        papers -= papers.sum(axis=0, dtype=np.float64) / described.sum()
        papers[~described] = 0
    return unit_rows(papers)


class ReadSimilarities:
    """`SIMILARITY_STATISTICS` of a block; zeros for an author with no read that has content."""

    def __init__(self, reads: csr_array, unit_papers: ndarray) -> None:
        described = np.asarray(unit_papers.any(axis=1))
        if not described[reads.indices].all():
            reads = only_columns(reads, described).sorted_indices()
        self._groups = Groups(unit_papers, reads)

    def __call__(self, block: Block) -> dict[str, ndarray]:
        tops, percents, levels = np.array(_TOPS), np.array([*_QUANTILES.values()]), np.array(_THRESHOLDS) / 100
        names = ["mean", "std", "local_pct", "coherence", *(f"top{k}" for k in _TOPS), *_QUANTILES]
        names += [f"above{level}" for level in _THRESHOLDS]
        columns = dict(zip(names, self._groups.summary(block, tops, percents, levels), strict=True))
        columns["peak"] = (columns["top1"] - columns["mean"]) / np.maximum(columns["std"], 1e-4)
        return {name: columns[name] for name in SIMILARITY_STATISTICS}
