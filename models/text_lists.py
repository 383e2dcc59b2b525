"""Reading lists where the data has no references: papers that are close in text to an author's own, or by co-authors.

A paper's score is the mean TF-IDF cosine of the author's three closest papers, as in an audience.
"""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.runs import three_largest
from citehop.engine.sparse.csr import entries
from citehop.engine.sparse.frontier import Frontier
from citehop.models.profiles import Profile
from citehop.models.wordindex import WordIndex
from citehop.schemas.graph import UNKNOWN, Graph

_COAUTHORS_WEIGHT = 0.05  # the most that it adds to be written by co-authors
_MOST_OWN = 300  # of an author's papers, evenly spaced
_NEAREST, _MOST_NEAREST = 50, 2000  # candidates for each of them
_CLOSE = 0.05  # the cosine from which text may be given as a reason
_FEW = 2000  # so few allowed papers are all scored


class TextLists:
    """Of one snapshot. Calls may come from several threads."""

    def __init__(self, graph: Graph, index: WordIndex) -> None:
        self._graph, self._index, self._text = graph, index, index.tfidf().prepared()

    def scores(self, profile: Profile, top: int, allowed: ndarray | None) -> Frontier:
        """Of the papers that could be among the `top` where the mask `allowed` holds. None is the author's own."""
        by_coauthors, coauthors = np.unique(entries(self._graph.wrote, profile.coauthors)[1], return_counts=True)
        choice = self._graph.n_papers if allowed is None else int(np.count_nonzero(allowed))
        if choice <= _FEW:
            papers = np.arange(self._graph.n_papers) if allowed is None else np.flatnonzero(allowed)
        else:
            depth = min(max(2 * top, _NEAREST) * self._graph.n_papers // choice, max(_MOST_NEAREST, top))
            papers = np.r_[self._text.nearest(self._words_of(profile), depth).indices, by_coauthors]
        papers = np.setdiff1d(papers if allowed is None else papers[allowed[papers]], np.r_[UNKNOWN, profile.wrote])

        scores = self._closest(profile, papers).mean(axis=0)
        _, places, joint = np.intersect1d(papers, by_coauthors, assume_unique=True, return_indices=True)
        scores[places] += _COAUTHORS_WEIGHT * coauthors[joint] / (1 + coauthors[joint])
        return Frontier.of(papers[scores > 0], scores[scores > 0], self._graph.n_papers)

    def are_alike(self, profile: Profile, papers: ndarray) -> ndarray:
        """Whether each paper is close in text to one of the author's."""
        return self._closest(profile, papers)[0] >= _CLOSE

    def _closest(self, profile: Profile, papers: ndarray) -> ndarray:
        """As (3, papers), the cosines with the author's three closest papers."""
        cosines = self._text.vectors(self._index.counts[papers]) @ self._text.vectors(self._words_of(profile)).T
        return three_largest(cosines.indptr.astype(np.int64), cosines.data.astype(np.float32))

    def _words_of(self, profile: Profile) -> csr_array:
        own = np.union1d(profile.wrote, profile.reads)  # only a newcomer has reads here: the papers that it likes
        return self._index.counts[own[:: len(own) // _MOST_OWN + 1]]
