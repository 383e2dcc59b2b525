"""Where a newcomer stands in the graph, and the papers worth ranking for it.

All that is known of a newcomer becomes a few *seeds*, each a weighted set of papers. Every seed then follows the same
*paths*. A reader and a draft differ only in which seeds they fill. The cost of a request follows what it touches.
"""

from collections.abc import Sequence
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import entries, row
from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.retrieval import Vector, fuse
from citehop.models import circles
from citehop.models.career import recency_of
from citehop.models.profiles import Profile
from citehop.models.retrieval import Retriever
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
_FRESHNESS, _LEAST_RECENCY = 0.15, 1 / 32  # a paper's blend is scaled by this power of its recency
_NEAR, _NEAREST, _LIKELY = 500, 40, 20  # the papers in those seeds
_WIDEST = 150  # the papers in any other seed, and halfway along a path
_LEAST_COSINE = 0.02  # an own paper that shares no word with the newcomer still counts a little
_QUOTED = 12  # of a reader's papers, those whose words stand for the reader
_YEARS_KEPT = 16  # whose masks are not made again for each dated draft
HALF_LIFE = 3.0  # in years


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


class Placer:
    """Serves newcomers on one graph, which it never changes. Calls may come from several threads."""

    def __init__(self, graph: Graph, words: WordIndex, retriever: Retriever, exists: ndarray | None = None) -> None:
        """`retriever` is one on that graph. In training, `exists` is a mask of the papers that are not hidden."""
        self.graph, self.retriever = graph, retriever
        self._words, self._tfidf = words, words.tfidf(exists)
        self._readers, self._citing = (circles.Circles(matrix_of(graph, symbol)) for symbol in ("R", "C"))
        self._recency = recency = recency_of(graph, HALF_LIFE)
        self._freshness = np.maximum(recency, _LEAST_RECENCY) ** _FRESHNESS
        self._cites, self._cited_by = matrix_of(graph, "C:0.25,0"), matrix_of(graph, "C.T:0.5,0")
        self._cites_lately = matrix_of(graph, "C:0.5,0").scaled(recency)
        self._writers, self._wrote = matrix_of(graph, "W.T:0.5,0"), matrix_of(graph, "W:0.5,0").scaled(columns=recency)
        self._read = matrix_of(graph, "R:0.5,0")
        self._not_after = lru_cache(_YEARS_KEPT)(partial(_not_after, graph))

    def place(self, profile: Profile, allowed: ndarray | None = None) -> Placed:
        """Follow every path from the newcomer. `allowed` only steers the search of content."""
        profile = self._without_twin(profile)
        banned = self.retriever.banned(profile)
        sources: list[Frontier] = []
        parts, weights = [], []
        if len(profile.reads):
            of_reads, sources, largest = self.retriever.search(profile, allowed)
            sources = [own.with_values(own.values / (best or 1)) for own, [best] in zip(sources, largest, strict=True)]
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
        profile = placed.profile
        if profile.year is not None:
            in_time = self._not_after(profile.year)
            allowed = in_time if allowed is None else allowed & in_time
        papers, scores = self.retriever.best_of(placed.blend, profile, count, allowed)
        if profile.text:
            kept = (scores > 0) | (self.retriever.readers[papers] > 0)
            return Vector(papers[kept], scores[kept])
        return Vector(papers, scores)

    def _without_twin(self, profile: Profile) -> Profile:
        """A reader of the graph with exactly these reads would explain them all, and tell of no other paper."""
        if profile.author != UNKNOWN or not len(profile.reads):
            return profile
        readers = self._readers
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
        quoted = spaced_sample(profile.recent, _QUOTED)
        words, papers_with_word = np.unique(entries(counts, quoted)[1], return_counts=True)
        return csr_array((papers_with_word.astype(np.uint8), words, [0, len(words)]), (1, counts.shape[1]))

    def _seeds(self, profile: Profile, query: csr_array, near: Vector, sources: Sequence[Frontier]) -> Frontier:
        """A row for each of the `SEEDS`."""
        width, citing = self.graph.n_papers, self._citing
        nothing = Frontier.of(np.zeros(0), np.zeros(0), width)
        given = Frontier.of(profile.recent, np.ones(len(profile.recent)), width)
        # A draft that the catalogue holds would be its own nearest paper, and drown the others.
        itself = profile.wrote if profile.text else profile.wrote[:0]
        is_other = ~np.isin(near.indices, np.r_[itself, profile.recent])
        by_words = Frontier.of(near.indices[is_other], near.values[is_other], width)

        def papers_of(authors: ndarray) -> Frontier:
            return Frontier.of(authors, np.ones(len(authors)), self.graph.n_authors).hop(self._wrote, _WIDEST)

        own = papers_of(profile.team) if len(profile.team) or profile.text else self._perhaps_own(given)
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
        return Frontier(starts, nodes, values * ~np.isin(nodes, itself), width, 0, bounded=True)

    def _perhaps_own(self, given: Frontier) -> Frontier:
        """Whoever has read all of a paper's references may well have written it, the more so the more there are."""
        covered = self._citing.coverage(given)
        sizes = self._citing.members.degrees[covered.nodes]
        is_whole = covered.values * (sizes + 1) > sizes - 0.5
        chances = circles.cubed(np.square(covered.values)) * self._recency[covered.nodes]
        return Frontier.of(covered.nodes[is_whole], chances[is_whole], given.width).top(_WIDEST)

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


def _not_after(graph: Graph, year: float) -> ndarray:
    """A mask of the papers, which keeps those that have no year."""
    return np.ones(graph.n_papers, bool) if graph.years is None else ~(graph.years > year)


def spaced_sample(papers: ndarray, most: int) -> ndarray:
    """That many of the papers at most, evenly spaced."""
    return papers[:: len(papers) // (most + 1) + 1]
