"""A newcomer laid over the graph: the features of its candidates."""

from dataclasses import replace

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import cross_dots
from citehop.engine.dense.ratios import ratio
from citehop.engine.simd.lanes import padded
from citehop.engine.sparse.csr import entries
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.models import circles
from citehop.models.career import Careers
from citehop.models.ease import LocalEase
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import unit_rows
from citehop.models.habits import describe_papers
from citehop.models.placing import HALF_LIFE, PATHS, SEEDS, Placed, Placer, spaced_sample
from citehop.models.profiles import Profile
from citehop.models.retrieval import SOURCES, Retriever, ranks_in_blend
from citehop.models.wordindex import WordIndex
from citehop.schemas.graph import UNKNOWN, Graph

_COMPARED = 64  # of the given papers, those whose content is compared one by one
_SHORT_HALF_LIFE = 1.0  # in years, of the citations in `paper_rush`

_CIRCLES = ("by_readers", "by_citers", "by_references")
_HABITS = ("excess", "linked_readers", "citer_readers", "citer_references", "reader_reads", "era")
_OF_PAPER = ("age", "momentum", "momentum_share", "team", "team_momentum", "rush", "readers", "citations", "references")
_PAPER_COLUMNS = [f"paper_{name}" for name in (*_OF_PAPER, *_HABITS)]
COLUMNS = (
    *(f"{seed}_{path}" for path in PATHS for seed in SEEDS),
    *(f"{seed}_{path}_of_best" for path in PATHS for seed in SEEDS),
    *(f"{seed}_cited_{pooling}" for pooling in ("peak", "share") for seed in SEEDS),
    *(f"{seed}_{strength}" for strength in ("mass", "peak") for seed in SEEDS),
    *(f"{seed}_content" for seed in SEEDS),
    *("content_top1", "content_top3", "blend", "blend_rank"),
    *("words_cosine", "words_of_best", "words_bm25", "words_best", "words_count"),
    *("authors_shared", "authors_share", "coauthors_shared", "age_gap", "least_age_gap"),
    *("given_taste", "given", "reads", "team", "own"),
    *_PAPER_COLUMNS,
    *(f"reads_{name}" for name in SOURCES),
    *(f"ease_{name}" for name in ("score", "peak", "fit", "cite1", "cite2")),
    *(name for prefix in _CIRCLES for name in circles.columns(prefix, "")),
)


class Overlay(Placer):
    """A placer that also describes what it finds."""

    def __init__(self, graph: Graph, words: WordIndex, retriever: Retriever, exists: ndarray | None = None) -> None:
        super().__init__(graph, words, retriever, exists)
        self._bm25 = words.bm25(exists)
        self._content = None if graph.content is None else padded(unit_content(graph, centred=True))
        self._circles = self._readers, self._citing, circles.Circles(matrix_of(graph, "C.T"))
        self._ease = LocalEase(graph, neighbours=200, author_penalty=60, paper_penalty=8, iterations=5, top_k=500)
        self._writers_of = graph.wrote.T.tocsr()

        of_paper = {
            **Careers(replace(graph, content=None), HALF_LIFE).of_paper,
            **describe_papers(graph),
            "paper_rush": self._recency ** (HALF_LIFE / _SHORT_HALF_LIFE) @ graph.cites,
            "paper_readers": retriever.readers,
            "paper_citations": retriever.citations,
            "paper_references": self._cites.degrees,
        }
        self._of_paper = np.stack([of_paper[column] for column in _PAPER_COLUMNS], axis=1, dtype=np.float32)
        # Where no years tell it, the direction of citations tells which papers are older.
        self._age = -of_paper["paper_era"] if np.isnan(of_paper["paper_age"]).all() else of_paper["paper_age"]

    def describe(self, placed: Placed, papers: ndarray) -> ndarray:
        """The `COLUMNS` of these papers, as (columns, papers). A value does not depend on the other papers."""
        asked = Asked.of(np.array([0, len(papers)]), papers)
        blended = placed.blend.at(asked)
        # Each is one row or several, in the order of `COLUMNS`.
        parts = [
            *self._by_paths(placed, papers),
            placed.strengths[:, None],
            self._by_content(placed, papers),
            blended,
            ranks_in_blend(placed.blend, blended),
            *self._by_words(placed, papers),
            *self._by_people(placed.profile, papers),
            self._of_paper[papers].T,
            *self._by_reads(placed, asked),
        ]
        values = np.zeros((len(COLUMNS), len(papers)), np.float32)  # the last ones stay 0 without reads
        start = 0
        for part in parts:
            rows = np.shape(part)[0] if np.ndim(part) == 2 else 1
            values[start : start + rows] = part
            start += rows
        return values

    def _by_paths(self, placed: Placed, papers: ndarray) -> list[ndarray]:
        shape = len(SEEDS), len(papers)
        by_each = Asked.of(np.arange(len(SEEDS) + 1) * len(papers), np.tile(papers, len(SEEDS)))
        values = np.concatenate([front.at(by_each).reshape(shape) for front in placed.reached])
        best = np.concatenate([front.reduce(np.maximum) for front in placed.reached])
        citers = placed.seeds.pool(self._cites, by_each)
        share = citers.total.reshape(shape) / (1 + self.retriever.citations[papers])
        return [values, ratio(values, best[:, None]), citers.peak.reshape(shape), share]

    def _by_content(self, placed: Placed, papers: ndarray) -> ndarray:
        """The cosine with each seed's mean, and with the closest given papers. A draft's text needs no encoder."""
        values = np.zeros((len(SEEDS) + 2, len(papers)), np.float32)
        if self._content is None:
            return values
        seeds = placed.seeds
        weights = csr_array((seeds.values, seeds.nodes.view(np.int32), seeds.starts), (len(SEEDS), seeds.width))
        values[:-2] = cross_dots(unit_rows(weights @ self._content), self._content, np.arange(len(SEEDS)), papers)
        if len(given := spaced_sample(placed.profile.recent, _COMPARED)):
            cosines = np.sort(cross_dots(self._content, self._content, papers, given), axis=1)
            values[-2:] = cosines[:, -1], cosines[:, -3:].mean(axis=1)
        return values

    def _by_words(self, placed: Placed, papers: ndarray) -> list[ndarray | float]:
        query, first = placed.query, np.zeros(len(papers), int)
        cosines, bm25 = self._tfidf.at(query, first, papers), self._bm25.at(query, first, papers)
        most_bm25 = self._bm25.idf[query.indices] @ query.data
        return [cosines, cosines / (placed.best_cosine or 1), bm25 / (most_bm25 or 1), placed.best_cosine, query.nnz]

    def _by_people(self, profile: Profile, papers: ndarray) -> list[ndarray | float]:
        position, writer = entries(self._writers_of, papers)
        shared = np.bincount(position, np.isin(writer, profile.team), len(papers))
        near = np.bincount(position, np.isin(writer, profile.coauthors), len(papers))
        ages = self._age[profile.recent]
        ages = ages[~np.isnan(ages)]
        age_gap = self._age[papers] - (ages.mean() if len(ages) else np.nan)
        least_age_gap = self._age[papers] - (ages.min() if len(ages) else np.nan)
        taste = np.log1p(self.retriever.readers[profile.recent]).sum() / max(len(profile.recent), 1)
        share = shared / np.maximum(self._writers.degrees[papers], 1)
        teams_papers = self._wrote.degrees[profile.team].sum()
        sizes = len(profile.recent), len(profile.reads), len(profile.team), teams_papers
        return [shared, share, near, age_gap, least_age_gap, taste, *sizes]

    def _by_reads(self, placed: Placed, asked: Asked) -> list[ndarray]:
        """What the views `retrieval`, `ease` and `circles` say of an author with these reads."""
        profile = placed.profile
        if not len(profile.reads):
            return []
        read = Frontier.of(profile.reads, np.ones(len(profile.reads)), self.graph.n_papers)
        left_out = profile.author, UNKNOWN, UNKNOWN
        return [
            *(source.at(asked) for source in placed.sources),
            *self._ease.describe_reads(profile.reads, profile.author, asked),
            *(kind.describe(read, asked, np.array([own])) for kind, own in zip(self._circles, left_out, strict=True)),
        ]
