"""Circles are sets of papers that belong together: an author's reads, a paper's references, or its citers.

A paper is promising if it is in circles of which the person has read much.
"""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.retrieval import CLOSEST, Pattern, Vector, closest, collect, spread

LIKENESSES = {
    "met": "1 for any overlap",
    "cosine2": "the squared cosine with the author's reads",
    "cosine4": "that cosine to the fourth power",
    "rare2": "the squared cosine, with rare papers weighing more",
    "rare4": "that cosine to the fourth power",
    "covered": "the cube of the share that the author has read",
    "walk": "the chance of a random walk from the author's reads, per member",
}
_DAMPING = 0.1


class Circles:
    """The rows of a matrix whose columns are papers."""

    def __init__(self, matrix: csr_array) -> None:
        self.members, self.memberships = Pattern(matrix), Pattern(matrix.T.tocsr())
        self._rarity = (self.memberships.degrees + 1) ** -0.5
        weights = csr_array((self._rarity[matrix.indices], matrix.indices, matrix.indptr), shape=matrix.shape)
        self._rare_sizes = weights.astype(np.float64).sum(axis=1).astype(np.float32)
        self._damping = self._rarity ** np.float32(2 * _DAMPING)

    def by_rare_papers(self, papers: ndarray, own: int = 0) -> Vector:
        """The likeness `rare4` of each circle that holds some of `papers`. That of the person's `own` is 0."""
        circles, rare2 = self._rare2(papers)
        return Vector(circles, np.where(circles == own, 0, rare2**2))

    def by_coverage(self, papers: ndarray) -> Vector:
        """The likeness `covered` of each circle that holds some of `papers`."""
        shared = self._sums(papers, np.ones(len(papers)))
        return Vector(shared.indices, self._covered(shared))

    def votes(self, voters: Vector) -> Vector:
        """The circles' weights summed onto their papers, a little less for a paper that is in many."""
        papers, votes = spread(voters, self.members)
        return Vector(papers, votes * self._damping.take(papers))

    def describe(self, papers: ndarray, asked: ndarray, own: int = 0) -> ndarray:
        """The values of `columns` for a person who has read `papers`, as (columns, asked)."""
        # The same rows in the same order give the same circles in the same order.
        circles, counts = shared = self._sums(papers, np.ones(len(papers)))
        rare2, walk = self._rare2(papers).values, self._sums(papers, self._rarity[papers] ** 2).values
        sizes = self.members.degrees.take(circles)
        cosine2 = counts * counts / ((sizes + 1) * len(papers))
        lanes = (np.ones_like(counts), cosine2, cosine2**2, rare2, rare2**2, self._covered(shared), walk / sizes)
        likeness = np.stack(lanes, axis=1)
        likeness[circles == own] = 0  # the person's own circle tells nothing
        totals = collect(self.memberships, asked, circles, likeness)
        sums, maxima = totals[: len(LIKENESSES)], totals[len(LIKENESSES) + 1 :]
        means = sums / np.maximum(self.memberships.degrees[asked], 1)
        return np.concatenate([sums, means, maxima, closest(self.memberships, asked, papers, own)])

    def _sums(self, papers: ndarray, weights: ndarray) -> Vector:
        return spread(Vector(papers, weights), self.memberships)

    def _rare2(self, papers: ndarray) -> Vector:
        rarity = self._rarity[papers]
        circles, rare = self._sums(papers, rarity)
        return Vector(
            circles, rare * rare / (self._rare_sizes.take(circles) * np.float32(rarity.sum(dtype=np.float64)))
        )

    def _covered(self, shared: Vector) -> ndarray:
        share = shared.values / (self.members.degrees.take(shared.indices) + 1)
        return share * share * share


def columns(prefix: str, circles: str) -> dict[str, str]:
    """The names and descriptions of what `Circles.describe` gives."""
    pooled = {
        f"{prefix}_{name}_{pooling}": f"Over {circles}, the {pooling} of: {meaning}"
        for pooling in ("sum", "mean", "max")
        for name, meaning in LIKENESSES.items()
        if (name, pooling) != ("met", "max")
    }
    meanings = (
        "the highest cosine with one of the author's reads",
        "the sum of the three highest such cosines",
        "the sum of all such cosines, squared",
        "the highest share of one read's that are this paper's too",
        "the highest share of this paper's that are one read's too",
    )
    return pooled | {f"{prefix}_{name}": f"By {circles}, {text}" for name, text in zip(CLOSEST, meanings, strict=True)}
