"""Circles are sets of papers that belong together: an author's reads, a paper's references, or its citers.

A paper is promising if it is in circles of which the person has read much. Every view that speaks of similar readers
or of the coverage of references gets them here.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.overlaps import CLOSEST, LIKENESSES, overlaps

_DAMPING = 0.1


class _Scales(NamedTuple):
    """They follow from the entries alone, so retrieval and the views share them."""

    rarity: ndarray  # by paper, as are the votes
    votes: ndarray
    alike: ndarray  # by circle, as are the rest
    coverage: ndarray
    sizes: ndarray  # its papers, and the sum of their rarity


def _scales(members: Matrix) -> _Scales:
    rarity = (members.T.degrees + 1) ** -0.5
    rare_sizes = members.scaled(columns=rarity).by_row(lambda rows: rows.astype(np.float64).sum(axis=1))
    return _Scales(
        rarity=rarity,
        votes=rarity ** (2 * _DAMPING),
        alike=(np.maximum(rare_sizes, 1e-30) ** -0.5).astype(np.float32),
        coverage=1 / (members.degrees + 1),
        sizes=np.stack([members.degrees, rare_sizes], axis=1, dtype=np.float32),
    )


class Circles:
    """The rows of an unscaled matrix over papers. `read` is a row for each person, with a 1 at each paper read."""

    def __init__(self, members: Matrix, most: int | None = None) -> None:
        """With `most`, a hop leaves a paper or a circle by no more than that many of its edges, the heaviest."""
        self.members, self.memberships = members, members.T
        scales = members.shared("circles", lambda: _scales(members))
        self._rarity, self._sizes = scales.rarity, scales.sizes
        self._to_alike = self.memberships.scaled(scales.rarity, scales.alike)
        self._to_coverage = self.memberships.scaled(columns=scales.coverage)
        self.to_votes = members.scaled(columns=scales.votes)
        """From circles to their papers, with a little less for a paper that is in many."""
        if most is not None:
            hops = self._to_alike, self._to_coverage, self.to_votes
            self._to_alike, self._to_coverage, self.to_votes = (matrix.thinned(most) for matrix in hops)

    def alike(self, read: Frontier, top_k: int | None = None) -> Frontier:
        """Each circle's cosine with the person's reads, where a shared paper in n circles counts 1 / √(n + 1)."""
        rare_size = read.with_values(self._rarity[read.nodes]).reduce(np.add)
        return read.with_values(read.each(rare_size) ** -0.5).hop(self._to_alike, top_k)

    def coverage(self, read: Frontier, top_k: int | None = None) -> Frontier:
        """The papers of each circle that the person has read, over one more than its size."""
        return read.hop(self._to_coverage, top_k)

    def describe(self, read: Frontier, asked: Asked, own: ndarray) -> ndarray:
        """The values of `columns`, as (columns, asked). A person's `own` circle tells nothing, and is left out."""
        sums, maxima, closest = overlaps(read, self.memberships, self._rarity, self._sizes, asked, own)
        means = sums / np.maximum(self.memberships.degrees[asked.targets], 1)
        return np.concatenate([sums, means, maxima[1:], closest])  # the maximum of `met` says no more than its sum


def cubed(share: ndarray) -> ndarray:
    """What makes of a coverage the chance that the circle is the person's own. `share**3` is far slower."""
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
