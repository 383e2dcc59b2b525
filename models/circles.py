"""Circles are sets of papers that belong together: an author's reads, a paper's references, or its citers.

A paper is promising if it is in circles of which the person has read much.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.retrieval import CLOSEST, Pattern, Vector, closest, collect, spread

LIKENESSES = {
    "met": "1 for any overlap",
    "cosine2": "the squared cosine with the author's reads",
    "cosine4": "that cosine to the fourth power",
    "rare2": "the squared cosine, with rare papers weighing more",
    "rare4": "that cosine to the fourth power",
    "covered": "the cube of the share that the author has read",
    "walk": "the chance of a random walk from the author's reads, per member",
}


class Overlap(NamedTuple):
    """The circles that hold some of a person's papers."""

    circles: ndarray
    likeness: ndarray  # (circles, LIKENESSES)

    def by(self, likeness: str) -> Vector:
        return Vector(self.circles, self.likeness[:, list(LIKENESSES).index(likeness)])


class Circles:
    """The rows of a matrix whose columns are papers."""

    def __init__(self, matrix: csr_array) -> None:
        self.members, self.memberships = Pattern(matrix), Pattern(matrix.T.tocsr())
        self._rarity = (self.memberships.degrees + 1) ** -0.5
        weights = csr_array((self._rarity[matrix.indices], matrix.indices, matrix.indptr), shape=matrix.shape)
        self._rare_sizes = weights.astype(np.float64).sum(axis=1).astype(np.float32)

    def overlap(self, papers: ndarray, own: int = 0) -> Overlap:
        """`own` is the person's own circle, which tells nothing."""
        rarity = self._rarity[papers]
        # The same rows in the same order give the same circles in the same order.
        (circles, shared), (_, rare), (_, walk) = (
            spread(Vector(papers, weights), self.memberships) for weights in (np.ones(len(papers)), rarity, rarity**2)
        )
        sizes = self.members.degrees[circles]
        cosine2 = shared * shared / ((sizes + 1) * len(papers))
        rare2 = rare * rare / (self._rare_sizes[circles] * np.float32(rarity.sum(dtype=np.float64)))
        covered = shared / (sizes + 1)
        lanes = (np.ones_like(shared), cosine2, cosine2**2, rare2, rare2**2, covered * covered * covered, walk / sizes)
        likeness = np.stack(lanes, axis=1)
        likeness[circles == own] = 0
        return Overlap(circles, likeness)

    def votes(self, voters: Vector, damping: float) -> Vector:
        """The circles' weights summed onto their papers, over the paper's number of circles to the power `damping`."""
        papers, votes = spread(voters, self.members)
        return Vector(papers, votes * self._rarity[papers] ** np.float32(2 * damping) if damping else votes)

    def describe(self, papers: ndarray, asked: ndarray, own: int = 0) -> ndarray:
        """The values of `columns` for a person who has read `papers`, as (columns, asked)."""
        overlap = self.overlap(papers, own)
        totals = collect(self.memberships, asked, overlap.circles, overlap.likeness)
        sums, maxima = totals[: len(LIKENESSES)], totals[len(LIKENESSES) + 1 :]
        means = sums / np.maximum(self.memberships.degrees[asked], 1)
        return np.concatenate([sums, means, maxima, closest(self.memberships, asked, papers, own)])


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
