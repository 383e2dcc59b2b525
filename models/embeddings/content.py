"""What papers are about, set against what an author has read."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import cross_dots
from citehop.engine.simd.lanes import padded
from citehop.engine.sparse.csr import row
from citehop.models.embeddings.interface import Embedding, EmbeddingModel, Learned, mean_of_neighbours, unit_rows
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Block, Graph

_TOPS = (1, 3, 5, 10)
_QUANTILES = {"min": 0, "q25": 25, "median": 50, "q75": 75, "q90": 90}
_THRESHOLDS = (30, 50, 70)  # cosines, in hundredths
_SIMILARITIES_AT_ONCE = 1 << 20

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

    centred: bool = False  # take away what all papers have in common first

    @property
    def uses(self) -> tuple[str, ...]:
        return ("reads", "content")

    @property
    def needs(self) -> tuple[str, ...]:
        return ("content",)

    def learn(self, graph: Graph, device: str = "cpu") -> Learned:
        return {}

    def embed(self, graph: Graph, learned: Learned) -> Embedding:
        papers = unit_content(graph, centred=self.centred)
        return Embedding(unit_rows(mean_of_neighbours(graph.reads, papers)), papers)


def unit_content(graph: Graph, *, centred: bool = False) -> ndarray:
    if graph.content is None:
        raise InputError("The dataset has no content. Ingest vectors or text for its papers.")
    papers = unit_rows(graph.content)
    if centred and (described := np.any(papers, axis=1)).any():
        papers -= papers.sum(axis=0, dtype=np.float64) / described.sum()
        papers[~described] = 0
        papers = unit_rows(papers)
    return papers


class ReadSimilarities:
    """`SIMILARITY_STATISTICS` of a block; zeros for an author with no read that has content."""

    def __init__(self, reads: csr_array, unit_papers: ndarray) -> None:
        self._reads, self._papers = reads, padded(unit_papers)
        self._described = np.asarray(unit_papers.any(axis=1))

    def __call__(self, block: Block) -> dict[str, ndarray]:
        columns = {name: np.zeros(len(block), np.float32) for name in SIMILARITY_STATISTICS}
        for author, own in block.by_author():
            read = row(self._reads, author)
            read = read[self._described[read]]
            if not len(read):
                continue
            vectors = self._papers[read]
            # Each read's mean cosine with the others: its product with their sum, less the 1 that it adds itself.
            total = vectors.sum(axis=0, keepdims=True)
            [to_all] = cross_dots(total, vectors, np.zeros(1, int), np.arange(len(read)))
            to_others = np.sort(to_all - 1) / max(len(read) - 1, 1)
            step = max(_SIMILARITIES_AT_ONCE // len(read), 1)
            for start in range(own.start, own.stop, step):
                keys = slice(start, min(start + step, own.stop))
                cosines = cross_dots(self._papers, vectors, block.paper[keys], np.arange(len(read)))
                for name, values in _summarise(cosines, to_others).items():
                    columns[name][keys] = values
        return columns


def _summarise(cosines: ndarray, to_others: ndarray) -> dict[str, ndarray]:
    cosines.sort(axis=1)
    count, mean, std = cosines.shape[1], cosines.mean(axis=1), cosines.std(axis=1)
    columns = {f"top{k}": cosines[:, -k:].sum(axis=1) / min(k, count) for k in _TOPS}
    for name, percent in _QUANTILES.items():
        # As `np.percentile`, which would sort the rows again.
        position, hundredths = divmod(percent * (count - 1), 100)
        below, above = cosines[:, position], cosines[:, min(position + 1, count - 1)]
        columns[name] = below + (above - below) * (hundredths / 100)
    return {
        **columns,
        **{f"above{level}": np.count_nonzero(cosines > level / 100, axis=1) / count for level in _THRESHOLDS},
        "mean": mean,
        "std": std,
        "peak": (cosines[:, -1] - mean) / np.maximum(std, 1e-4),
        "local_pct": np.searchsorted(to_others, mean) / count,
        "coherence": to_others.mean(),
    }
