"""The few hundred papers of the whole catalogue that are worth ranking for a person."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from threadpoolctl import threadpool_limits

from citehop.engine.sparse.csr import column_degrees
from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.retrieval import Vector, fuse_each
from citehop.models.circles import Circles, cubed
from citehop.models.draws import sample
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import unit_rows
from citehop.models.filters import GraphFilter
from citehop.models.profiles import Profile
from citehop.schemas.graph import UNKNOWN, Graph

# source → its weight in the blend, and what it scores
SOURCES = {
    "readers": (1.0, "Votes of the authors whose reads are most like this author's"),
    "cocited": (0.7, "Votes of the papers whose references the author has largely read"),
    "coupled": (0.2, "Votes of the papers whose citers the author has largely read"),
    "cited": (0.4, "Citations from the author's papers"),
    "citing": (0.3, "Citations to the author's papers"),
    "coauthors": (0.3, "Reads by co-authors"),
    "colleagues": (0.3, "Authorship by co-authors"),
    "filtered": (4.0, "The author's papers smoothed over co-reading and citations, recent ones weighing more"),
    "content": (0.4, "Likeness of content to the mean of the author's papers"),
}
_VOTERS, _FILTERED_LISTS, _RANKED = 200, 500, 1000
_HALF_LIFE = 2.0  # in years
_COAUTHORS_SHARE = 0.5  # of the signal that is filtered, beside the author's own
_SEARCHED_AT_ONCE = 16
_ALIKE = 0.2  # the cosine from which content may be given as a reason
_CONTENT_DIMENSIONS, _CONTENT_SAMPLE, _CONTENT_MATCHES = 64, 8192, 500
# In a larger catalogue, content is compared only with papers that the graph has reached, if it has reached enough.
_CONTENT_SCANNED = 131_072
_FEW_ALLOWED = 32_768  # if a filter leaves no more, content is compared with just those, reached or not


# By author, their candidates in order of index, and what `describe` gives for those.
_described: ContextVar[dict[int, tuple[ndarray, ndarray]] | None] = ContextVar("described", default=None)


@contextmanager
def searching_once() -> Iterator[None]:
    """Within this, all retrievers must be on one snapshot, and one that finds candidates describes them at once.

    A list would else need two searches: one to find the candidates, and one for the view that describes them.
    """
    token = _described.set({})
    try:
        yield
    finally:
        _described.reset(token)


def described_already(author: int, asked: ndarray) -> ndarray | None:
    """What `Retriever.describe` would give, if these are among the candidates of a search `searching_once`."""
    papers, columns = (_described.get() or {}).get(author, (asked[:0], None))
    if columns is None or not len(papers):
        return None
    places = np.minimum(papers.searchsorted(asked), len(papers) - 1)
    return columns[:, places] if (papers[places] == asked).all() else None


class Retrieved(NamedTuple):
    """Each has a row for each person."""

    blend: Frontier
    sources: list[Frontier]
    largest: ndarray  # (sources, people), among the papers that the person has not read or written


class Retriever:
    """Blends several sources of evidence on one snapshot. Calls may come from several threads."""

    def __init__(self, graph: Graph, selves: ndarray | None = None) -> None:
        """Where people are papers too, `selves` is each author's index among the papers."""
        self._graph, self._width = graph, graph.n_papers
        self._has_own_selves = selves is not None and not graph.shared_ids
        if selves is None:
            selves = np.arange(graph.n_authors) if graph.shared_ids else np.full(graph.n_authors, UNKNOWN)
        self._selves = selves
        # A hub says little about a person, and to follow all its edges would cost the whole catalogue for each.
        circles = (Circles(matrix_of(graph, symbol), HUB_DEGREE) for symbol in ("R", "C", "C.T"))
        self._readers, self._citing, self._cited = circles
        self._reads, self._wrote = (matrix_of(graph, symbol).thinned(HUB_DEGREE) for symbol in ("R", "W"))
        self._filter = GraphFilter(graph, _HALF_LIFE, _FILTERED_LISTS)
        self._content = None if graph.content is None else _narrowed(graph)
        self._lacks_content = None if self._content is None else ~self._content.any(axis=1)
        self._weights = np.array([weight for weight, _ in SOURCES.values()], np.float32)
        self.readers, self.citations = self._readers.memberships.degrees, self._citing.memberships.degrees
        # Papers of the future have content too, and must not move the others' ranks.
        self._linked = self.readers + self.citations + self._citing.members.degrees + column_degrees(graph.wrote) > 0
        self._by_popularity = np.lexsort((-self.citations[1:], -self.readers[1:])).astype(np.int32) + 1

    def candidates(self, profile: Profile, count: int, allowed: ndarray | None = None) -> Vector:
        """The best `count` unread papers where the mask `allowed` holds, best first, with their blended scores.

        If the evidence reaches too few, the most-read papers follow with the score 0.
        """
        return self.best_of(self.search(profile, allowed).blend, profile, count, allowed)

    def candidates_of(self, authors: ndarray, count: int, allowed: ndarray | None = None) -> list[Vector]:
        """The `candidates` of several of the graph's authors, who share the cost of each hop."""
        described = None if self._has_own_selves else _described.get()  # the view does not know those
        is_narrow, is_steered_alike = self._is_narrow(allowed), self._steers_like_the_view(allowed)
        found = []
        for first in range(0, len(authors), _SEARCHED_AT_ONCE):
            profiles = [Profile.of(self._graph, author) for author in authors[first : first + _SEARCHED_AT_ONCE]]
            walks = self._walk(profiles)
            search = self._blend(profiles, walks, allowed, is_narrow)
            best = [self.best_of(search.blend.row(row), own, count, allowed) for row, own in enumerate(profiles)]
            found += best
            if described is not None:
                if is_narrow or not is_steered_alike:
                    search = self._blend(profiles, walks, self._linked, is_narrow=False)
                papers = [np.sort(own.indices) for own in best]
                for profile, own, columns in zip(profiles, papers, _columns(search, papers), strict=True):
                    described[profile.author] = own, columns
        return found

    def best_of(self, blend: Frontier, profile: Profile, count: int, allowed: ndarray | None = None) -> Vector:
        """The `candidates` by any blend of evidence."""
        if allowed is not None:
            kept = allowed[blend.nodes]
            blend = Frontier.of(blend.nodes[kept], blend.values[kept], self._width)
        _, papers, scores = blend.top(count).rows
        order = np.lexsort((papers, -self.readers[papers], -scores))[:count]
        papers, scores = papers[order].astype(np.int32), scores[order]
        if len(papers) < count:
            popular = self.most_read(profile, count, allowed)
            popular = popular[~np.isin(popular, papers)][: count - len(papers)]
            papers, scores = np.r_[papers, popular].astype(np.int32), np.pad(scores, (0, len(popular)))
        return Vector(papers, scores)

    def most_read(self, profile: Profile, count: int, allowed: ndarray | None = None) -> ndarray:
        """The unread papers with the most readers, then the most citations."""
        known = self.banned(profile)
        depth = count + len(known)
        while True:  # a look at the whole catalogue for every person would be quadratic
            popular = self._by_popularity[:depth]
            popular = popular if allowed is None else popular[allowed[popular]]
            popular = popular[~np.isin(popular, known)]
            if len(popular) >= count or depth >= len(self._by_popularity):
                return popular[:count]
            depth *= 4

    def are_alike(self, profile: Profile, papers: ndarray) -> ndarray:
        """Whether each paper's content is close to the mean of the person's papers."""
        if self._content is None:
            return np.zeros(len(papers), bool)
        taste = unit_rows(self._content[np.union1d(profile.reads, profile.wrote)].sum(axis=0, keepdims=True))
        return self._content[papers] @ taste[0] > _ALIKE

    def search(self, profile: Profile, allowed: ndarray | None = None) -> Retrieved:
        """Every source's scores, and their blend. `allowed` only steers the search of content."""
        return self._blend([profile], self._walk([profile]), allowed, self._is_narrow(allowed))

    def describe(self, profile: Profile, asked: ndarray) -> ndarray:
        """Each source's score over its best unread paper's, the blend, and the blend's rank; as (columns, asked)."""
        return _columns(self._blend([profile], self._walk([profile]), self._linked, is_narrow=False), [asked])[0]

    def _is_narrow(self, allowed: ndarray | None) -> bool:
        return allowed is not None and 0 < int(np.count_nonzero(allowed)) <= min(_FEW_ALLOWED, self._width // 4)

    def _steers_like_the_view(self, allowed: ndarray | None) -> bool:
        """Whether the search of content finds the same under `allowed` as among the linked papers."""
        if self._lacks_content is None:
            return True
        is_treated_alike = self._linked if allowed is None else self._linked == allowed
        return bool((self._lacks_content | is_treated_alike).all())

    def _walk(self, profiles: Sequence[Profile]) -> list[Frontier]:
        """The scores of every source but content, each with a row for each profile."""
        authors = np.array([profile.author for profile in profiles])
        signal = self._filter.signal(profiles)
        read = signal.map(np.ones_like)
        coauthors = Frontier.ones([profile.coauthors for profile in profiles], self._wrote.shape[0])
        if len(coauthors.nodes):
            signal = signal.plus(self._filter.signal_of_coauthors(profiles).map(lambda mean: _COAUTHORS_SHARE * mean))
        readers, citing, cited = self._readers, self._citing, self._cited
        # One more, since an author is their own closest reader.
        alike = readers.alike(read, _VOTERS + 1).without(authors)
        return [
            alike.with_values(np.square(np.square(alike.values))).hop(readers.to_votes, 0),
            citing.coverage(read, _VOTERS).map(cubed).hop(citing.to_votes, 0),
            cited.coverage(read, _VOTERS).map(cubed).hop(cited.to_votes, 0),
            read.with_values((citing.members.degrees[read.nodes] + 1) ** -0.5).hop(citing.to_votes),
            read.with_values((cited.members.degrees[read.nodes] + 1) ** -0.5).hop(cited.to_votes),
            coauthors.hop(self._reads),
            coauthors.hop(self._wrote),
            self._filter.scores(self._filter.lists(signal, authors)),
        ]

    def _blend(
        self, profiles: Sequence[Profile], walks: list[Frontier], allowed: ndarray | None, is_narrow: bool
    ) -> Retrieved:
        alike = [self._close_in_content(own, walks, row, allowed, is_narrow) for row, own in enumerate(profiles)]
        by_content = Frontier.ones([own.indices for own in alike], self._width)
        sources = [*walks, by_content.with_values(np.concatenate([own.values for own in alike]))]
        blend, largest = fuse_each(sources, self._weights, list(map(self.banned, profiles)))
        return Retrieved(blend, sources, largest)

    def banned(self, profile: Profile) -> ndarray:
        """The empty slot, what the person has read or written, and the person, where people are papers too."""
        return np.concatenate([[UNKNOWN, self._selves[profile.author]], profile.reads, profile.wrote])

    def _close_in_content(
        self, profile: Profile, walks: list[Frontier], row: int, allowed: ndarray | None, is_narrow: bool
    ) -> Vector:
        """The papers that are closest in content. The profile's other scores are that `row` of the `walks`."""
        # A draft's own words find its content, without a scan of the catalogue.
        if self._content is None or profile.text or not (len(profile.reads) or len(profile.wrote)):
            return Vector(np.zeros(0, np.uint32), np.zeros(0, np.float32))
        known = np.union1d(profile.reads, profile.wrote)
        pool = None
        if is_narrow and allowed is not None:
            pool = np.flatnonzero(allowed).astype(np.uint32)
        elif self._width > _CONTENT_SCANNED:
            reached = np.unique(np.concatenate([walk.row(row).nodes for walk in walks]))
            pool = reached if len(reached) >= _CONTENT_MATCHES else None
        if pool is None:
            pool, vectors = np.arange(self._width, dtype=np.uint32), self._content
        else:
            vectors = self._content[pool]
        # Not BLAS, whose threads would fight ours and change the last bit.
        cosines = np.einsum("pd,d->p", vectors, self._content[known].sum(axis=0))
        if allowed is not None:
            cosines[~allowed[pool]] = 0
        best = Frontier.of(pool, cosines, self._width).top(_CONTENT_MATCHES + len(known))
        # The matches are measured from the best paper that is none, so that even tied ones score.
        runner_up = np.where(cosines < best.values.min(), cosines, 0).max(initial=0)
        above = best.values > runner_up
        return Vector(best.nodes[above], (best.values[above] - runner_up) ** 2)


def _columns(search: Retrieved, papers: list[ndarray]) -> list[ndarray]:
    """For each person, what `Retriever.describe` gives at their papers."""
    blend, sources, largest = search
    asked = Asked(*Frontier.ones(papers, blend.width).rows[:2])
    values = np.array([*(own.at(asked) for own in [*sources, blend]), np.zeros(len(asked.targets), np.float32)])
    values[: len(sources)] /= np.where(largest > 0, largest, 1)[:, asked.rows]
    columns = np.split(values, asked.starts[1:-1], axis=1)
    for row, own in enumerate(columns):
        blended, ranks = own[-2:]
        ranks[:] = ranks_in_blend(blend.row(row), blended)
    return columns


def ranks_in_blend(blend: Frontier, scores: ndarray) -> ndarray:
    """The rank of each of these scores in one person's blend, from 1 to about `_RANKED`."""
    leading = np.sort(blend.top(_RANKED).values)
    return 1 + len(leading) - np.searchsorted(leading, scores, "right")


def _narrowed(graph: Graph) -> ndarray:
    """Unit vectors along the leading principal axes of centred ones, so that a scan of the catalogue is quick."""
    vectors = unit_content(graph, centred=True)
    if vectors.shape[1] <= _CONTENT_DIMENSIONS:
        return vectors
    described = np.asarray(vectors.any(axis=1))
    some = vectors[sample(graph, "paper", _CONTENT_SAMPLE, 0, "axes", among=described)].astype(np.float64)
    with threadpool_limits(1):  # BLAS rounds differently on other numbers of threads
        axes = np.linalg.eigh(some.T @ some)[1][:, -_CONTENT_DIMENSIONS:]
        return unit_rows(vectors @ axes.astype(np.float32))
