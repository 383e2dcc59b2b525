"""A newcomer laid over the graph: the papers worth ranking for it, and their features.

All that is known of a newcomer becomes a few *seeds*, each a weighted set of papers. Every seed then follows the same
*paths*. A reader and a draft differ only in which seeds they fill. The cost of a request follows what it touches.
"""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import cross_dots
from citehop.engine.dense.ratios import ratio
from citehop.engine.simd.lanes import padded
from citehop.engine.sparse.csr import entries, row
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.retrieval import Vector, fuse
from citehop.models import circles
from citehop.models.career import Careers
from citehop.models.ease import LocalEase
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import unit_rows
from citehop.models.habits import describe_papers
from citehop.models.profiles import Profile
from citehop.models.retrieval import SOURCES, Retriever
from citehop.models.wordindex import WordIndex
from citehop.schemas.graph import UNKNOWN, Graph

SEEDS = {
    "given": "the papers that the request brings: likes, clicks or references so far",
    "nearest": "the papers nearest in words, the very nearest weighing most",
    "near": "many more of them, weighing more evenly",
    "own": "the known authors' papers, recent ones weighing more; else those whose references the newcomer has read",
    "own_near": "those of them that are near in words",
    "circle": "the papers of the known authors' co-authors",
    "kindred": "the papers whose references are like the given papers",
    "peers": "what those with like reads have read",
    "likely": "a first guess at the list itself",
}
PATHS = {
    "itself": "the seed's papers",
    "cited": "what they cite",
    "citing": "what cites them",
    "cocited": "what is cited beside them",
    "coupled": "what shares references with them",
    "cited_twice": "what their references cite",
    "by_authors": "their authors' papers",
    "read_by_authors": "what their authors have read",
}
# The weights of retrieval, by seed and path. They also order a list where there is too little to learn from.
_BLEND = {
    ("given", "cited"): 0.3,
    ("given", "citing"): 0.2,
    ("given", "cocited"): 0.6,
    ("given", "coupled"): 0.2,
    ("given", "by_authors"): 0.2,
    ("nearest", "itself"): 1.0,
    ("nearest", "cited"): 0.6,
    ("nearest", "cocited"): 0.2,
    ("near", "cited"): 0.6,
    ("own", "itself"): 0.3,
    ("own", "cited"): 0.3,
    ("own", "cocited"): 0.1,
    ("own_near", "itself"): 0.4,
    ("own_near", "cited"): 0.4,
    ("circle", "itself"): 0.15,
    ("circle", "cited"): 0.15,
    ("likely", "cocited"): 0.3,
    ("near", "cocited"): 0.2,
    ("own", "by_authors"): 0.15,
}
_BLEND_OF_READS = 1.5  # of the retriever's own blend, times the root of the number of reads, up to 16
_GUESS = (1.0, 1.0, 0.6, 1.0)  # the weights of `nearest`, and of what `near`, `own_near` and `kindred` cite
_FRESHNESS = 0.15  # the power of a paper's recency by which its blend is scaled
_LIKELY, _LEAST_COSINE = 20, 0.02
_NEAR, _NEAREST, _WIDEST = 500, 40, 150  # papers of a seed by words, and of any other
_QUOTED = 12  # of a reader's papers, those whose words stand for the reader
_COMPARED = 64  # of the given papers, those whose content is compared one by one
_HALF_LIFE, _SHORT_HALF_LIFE = 3.0, 1.0  # in years

_CIRCLES = ("by_readers", "by_citers", "by_references")
_HABITS = ("excess", "linked_readers", "citer_readers", "citer_references", "reader_reads", "era")
_OF_PAPER = ("age", "momentum", "momentum_share", "team", "team_momentum", "rush", "readers", "citations", "references")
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
    *(f"paper_{name}" for name in (*_OF_PAPER, *_HABITS)),
    *(f"reads_{name}" for name in SOURCES),
    *(f"ease_{name}" for name in ("score", "peak", "fit", "cite1", "cite2")),
    *(name for prefix in _CIRCLES for name in circles.columns(prefix, "")),
)


class Placed(NamedTuple):
    """Where a newcomer stands in the graph."""

    profile: Profile
    query: csr_array  # one row of word counts
    seeds: Frontier  # a row for each of the `SEEDS`
    reached: list[Frontier]  # for each of the `PATHS`, a row for each seed
    sources: list[Frontier]  # the retriever's, each over its best unread paper; none without reads
    blend: Frontier
    best_cosine: float
    strengths: ndarray  # each seed's sum and then its largest weight, before it was scaled to a sum of 1

    @property
    def nearest(self) -> ndarray:
        """The papers that are closest to it in words."""
        return self.seeds.row(list(SEEDS).index("nearest")).nodes

    @property
    def is_lost(self) -> bool:
        """Whether the data knows none of its words, authors and papers."""
        return not (self.query.nnz or len(self.profile.reads) or len(self.profile.team))


class Overlay:
    """Serves newcomers on one graph, which it never changes. Calls may come from several threads."""

    def __init__(self, graph: Graph, words: WordIndex, retriever: Retriever, exists: ndarray | None = None) -> None:
        """`retriever` is one on that graph. In training, `exists` is a mask of the papers that are not hidden."""
        self.graph, self.retriever, self._words = graph, retriever, words
        self._tfidf, self._bm25 = words.tfidf(exists), words.bm25(exists)
        self._content = None if graph.content is None else padded(unit_content(graph, centred=True))
        self._circles = [circles.Circles(matrix_of(graph, symbol)) for symbol in ("R", "C", "C.T")]
        self._ease = LocalEase(graph, neighbours=200, author_penalty=60, paper_penalty=8, iterations=5, top_k=500)

        careers = Careers(replace(graph, content=None), _HALF_LIFE)
        self._recency = recency = careers.recency
        self._freshness = np.maximum(recency, 1 / 32) ** _FRESHNESS
        self._cites, self._cited_by = matrix_of(graph, "C:0.25,0"), matrix_of(graph, "C.T:0.5,0")
        self._cites_lately = matrix_of(graph, "C:0.5,0").scaled(recency)
        self._writers, self._wrote = matrix_of(graph, "W.T:0.5,0"), matrix_of(graph, "W:0.5,0").scaled(columns=recency)
        self._read = matrix_of(graph, "R:0.5,0")
        self._writers_of = graph.wrote.T.tocsr()
        habits = describe_papers(graph)
        # Without years, the direction of citations tells which papers are older.
        self._age = -habits["paper_era"] if graph.years is None else careers.of_paper["paper_age"]
        rush = recency ** (_HALF_LIFE / _SHORT_HALF_LIFE) @ graph.cites
        degrees = retriever.readers, retriever.citations, self._cites.degrees
        self._of_paper = np.stack(
            [*careers.of_paper.values(), rush, *degrees, *habits.values()], axis=1, dtype=np.float32
        )

    def place(self, profile: Profile, allowed: ndarray | None = None) -> Placed:
        """Follow every path from the newcomer. `allowed` only steers the search of content."""
        profile = self._without_twin(profile)
        banned = self.retriever.banned(profile)
        sources: list[Frontier] = []
        parts, weights = [], []
        if len(profile.reads):
            of_reads, sources, largest = self.retriever.search(profile, allowed)
            sources = [own.with_values(own.values / (best or 1)) for own, best in zip(sources, largest, strict=True)]
            # Fusing takes square roots, and this blend is already made of them.
            parts, weights = [of_reads.map(np.square)], [_BLEND_OF_READS * min(len(profile.reads), 16) ** 0.5]

        query = self._query(profile)
        near = self._tfidf.nearest(query, _NEAR + len(profile.wrote))
        seeds = self._seeds(profile, query, Vector(near.indices, near.data), sources)
        masses, peaks = seeds.reduce(np.add), seeds.reduce(np.maximum)
        seeds = seeds.with_values(ratio(seeds.values, seeds.each(masses)))
        reached = self._follow(seeds)
        for (seed, path), weight in _BLEND.items():
            parts.append(reached[list(PATHS).index(path)].row(list(SEEDS).index(seed)))
            weights.append(weight)
        blend, _ = fuse(parts, np.array(weights), banned)
        blend = blend.with_values(blend.values * self._freshness[blend.nodes])
        best_cosine = near.data[~np.isin(near.indices, banned)].max(initial=0)
        return Placed(profile, query, seeds, reached, sources, blend, float(best_cosine), np.r_[masses, peaks])

    def candidates(self, placed: Placed, count: int, allowed: ndarray | None = None) -> Vector:
        """The best `count` papers by the blend where the mask `allowed` holds, best first.

        If the evidence reaches too few, papers that others have read follow. A dated draft gets none of a later year.
        """
        blend, profile, years = placed.blend, placed.profile, self.graph.years

        def is_later(papers: ndarray) -> ndarray:
            if profile.year is None or years is None:
                return np.zeros(len(papers), bool)
            return years[papers] > profile.year

        in_time = ~is_later(blend.nodes)
        blend = Frontier.of(blend.nodes[in_time], blend.values[in_time], blend.width)
        papers, scores = self.retriever.best_of(blend, profile, count, allowed)
        if profile.text:
            kept = (scores > 0) | ((self.retriever.readers[papers] > 0) & ~is_later(papers))
            return Vector(papers[kept], scores[kept])
        return Vector(papers, scores)

    def describe(self, placed: Placed, papers: ndarray) -> ndarray:
        """The `COLUMNS` of these papers, as (columns, papers). A value does not depend on the other papers."""
        asked = Asked.of(np.array([0, len(papers)]), papers)
        blended, leading = placed.blend.at(asked), np.sort(placed.blend.top(1000).values)
        parts = [
            *self._by_paths(placed, papers),
            placed.strengths[:, None],
            self._by_content(placed, papers),
            blended,
            1 + len(leading) - np.searchsorted(leading, blended, "right"),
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

    def _without_twin(self, profile: Profile) -> Profile:
        """A reader of the graph with exactly these reads would explain them all, and tell of no other paper."""
        if profile.author != UNKNOWN or not len(profile.reads):
            return profile
        readers = self._circles[0]
        rarest = profile.reads[readers.memberships.degrees[profile.reads].argmin()]
        indptr, indices, _ = readers.memberships.rows
        suspects = indices[indptr[rarest] : indptr[rarest + 1]]
        for author in suspects[readers.members.degrees[suspects] == len(profile.reads)]:
            if np.array_equal(row(self.graph.reads, author), profile.reads):
                return profile._replace(author=int(author))
        return profile

    def _query(self, profile: Profile) -> csr_array:
        """The words of a draft, or else of some of the given papers."""
        if profile.text:
            return self._words.count([profile.text])
        counts = self._words.counts
        quoted = _some(profile.recent, _QUOTED)
        words, papers_with_word = np.unique(entries(counts, quoted)[1], return_counts=True)
        return csr_array((papers_with_word.astype(np.uint8), words, [0, len(words)]), (1, counts.shape[1]))

    def _seeds(self, profile: Profile, query: csr_array, near: Vector, sources: Sequence[Frontier]) -> Frontier:
        width, citing = self.graph.n_papers, self._circles[1]
        nothing = Frontier.of(np.zeros(0), np.zeros(0), width)
        given = Frontier.of(profile.recent, np.ones(len(profile.recent)), width)
        # A draft that the catalogue holds would be its own nearest paper, and drown the others.
        itself = profile.wrote if profile.text else profile.wrote[:0]
        is_other = ~np.isin(near.indices, np.r_[itself, profile.recent])
        by_words = Frontier.of(near.indices[is_other], near.values[is_other], width)

        def papers_of(authors: ndarray) -> Frontier:
            return Frontier.of(authors, np.ones(len(authors)), self.graph.n_authors).hop(self._wrote, _WIDEST)

        own = papers_of(profile.team)
        if not len(profile.team) and not profile.text:
            # Whoever has read all of a paper's references may well have written it.
            covered = citing.coverage(given)
            sizes = citing.members.degrees[covered.nodes]
            is_whole = covered.values * (sizes + 1) > sizes - 0.5
            chances = is_whole * circles.cubed(np.square(covered.values)) * self._recency[covered.nodes]
            own = Frontier.of(covered.nodes[is_whole], chances[is_whole], width).top(_WIDEST)
        cosines = self._tfidf.at(query, np.zeros(len(own.nodes), int), own.nodes)
        nearest = by_words.top(_NEAREST).map(lambda cosine: np.square(np.square(cosine)))
        near_lately = by_words.with_values(by_words.values**2 * self._recency[by_words.nodes] ** 0.5)
        own_near = own.with_values(own.values * (cosines + _LEAST_COSINE) ** 2)
        kindred = citing.alike(given, _WIDEST).map(np.square) if len(given.nodes) else nothing
        guesses = [nearest, *(seed.hop(self._cites, 0) for seed in (near_lately, own_near, kindred))]
        likely = fuse(guesses, np.array(_GUESS), self.retriever.banned(profile))[0].top(_LIKELY)
        rows = [
            given,
            nearest,
            near_lately,
            own,
            own_near,
            papers_of(profile.coauthors),
            kindred,
            sources[0].top(_WIDEST + len(profile.reads)) if sources else nothing,
            likely.map(circles.cubed),
        ]
        starts = np.cumsum([0, *(len(seed.nodes) for seed in rows)])
        nodes, values = np.concatenate([seed.nodes for seed in rows]), np.concatenate([seed.values for seed in rows])
        seeds = Frontier(starts, nodes, values * ~np.isin(nodes, itself), width, 0, bounded=True)
        return seeds

    def _follow(self, seeds: Frontier) -> list[Frontier]:
        """Where each of the `PATHS` leads."""
        cited, citing = seeds.hop(self._cites, _WIDEST), seeds.hop(self._cited_by, _WIDEST)
        authors = seeds.hop(self._writers, _NEAREST)
        return [
            seeds,
            seeds.hop(self._cites, 0),
            seeds.hop(self._cited_by, 0),
            citing.hop(self._cites_lately, 0),
            cited.hop(self._cited_by, 0),
            cited.hop(self._cites, 0),
            authors.hop(self._wrote, 0),
            authors.hop(self._read, 0),
        ]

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
        if len(given := _some(placed.profile.recent, _COMPARED)):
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
        own = self._wrote.degrees[profile.team].sum()
        sizes = len(profile.recent), len(profile.reads), len(profile.team), own
        return [
            shared,
            shared / np.maximum(self._writers.degrees[papers], 1),
            near,
            age_gap,
            least_age_gap,
            taste,
            *sizes,
        ]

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


def _some(papers: ndarray, most: int) -> ndarray:
    """That many of the papers at most, evenly spaced."""
    return papers[:: len(papers) // (most + 1) + 1]
