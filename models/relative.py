"""Any score, relative to a fixed seeded sample of pairs and of papers; and several scores, relative to each other.

The sample depends on the graph's size and the seed alone, so a value never depends on the other keys asked for.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Literal

import numpy as np
from numpy import ndarray

from citehop.engine.dense.percentiles import count_below
from citehop.schemas.graph import Block, Graph
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Producer

Statistic = Literal["z", "rank", "pct", "author_z", "author_rank", "author_pct"]
Summary = Literal["mean", "std", "min", "max", "agreement"]

REFERENCE_PAPERS = 1024
_GLOBAL_AUTHORS, _PAPERS_EACH = 512, 32
_AUTHORS_AT_ONCE = 256

_MEANINGS = {
    "z": "z-score of {} among {}",
    "rank": "Rank of {} among {}: 1 is the highest, and a tie counts half",
    "pct": "Percentile of {} among {}, from 0 to 1: a tie counts half",
}
SUMMARIES = {
    "mean": "Mean",
    "std": "Standard deviation",
    "min": "Lowest",
    "max": "Highest",
    "agreement": "Share above the threshold",
}


def relative_columns(wanted: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The names, `SCORE_STATISTIC`, and descriptions of the columns that `Relative` gives."""
    return {
        f"{score}_{statistic}": _MEANINGS[statistic.removeprefix("author_")].format(
            score, "the author's scores for the reference papers" if "author" in statistic else "the reference pairs"
        )
        for score, statistics in wanted.items()
        for statistic in statistics
    }


class Relative:
    """The `wanted` statistics of some columns of `produce`.

    `score_all(authors, papers)`, which gives those columns as authors × papers, is a faster way to the same values.
    """

    def __init__(
        self,
        graph: Graph,
        produce: Producer,
        wanted: Mapping[str, Sequence[str]],
        seed: int = DEFAULT_SEED,
        score_all: Callable[[ndarray, ndarray], Columns] | None = None,
    ) -> None:
        self._produce, self._score_all = produce, score_all
        self._overall, self._own = (
            {score: chosen for score, all_ in wanted.items() if (chosen := [s for s in all_ if ("author" in s) == own])}
            for own in (False, True)
        )
        rng = np.random.default_rng([seed, 259])
        self.papers = _sample(rng, graph.n_papers, REFERENCE_PAPERS)
        authors = _sample(rng, graph.n_authors, _GLOBAL_AUTHORS)
        papers = np.concatenate([_sample(rng, graph.n_papers, _PAPERS_EACH) for _ in authors])
        self.pairs = Block(np.repeat(authors, len(papers) // len(authors)), papers)
        scores = produce(self.pairs) if self._overall else {}
        self._references = {score: _Reference(np.asarray(scores[score])[None]) for score in self._overall}

    def __call__(self, block: Block, scores: Columns) -> dict[str, ndarray]:
        """`scores` is what `produce` gave for the block."""
        everything = np.array([0, len(block)])
        columns: dict[str, ndarray] = {}
        for score, statistics in self._overall.items():
            columns |= self._references[score].place(score, statistics, everything, scores[score])
        columns |= {name: np.empty(len(block), np.float32) for name in relative_columns(self._own)}
        for first in range(0, len(block.authors) if self._own else 0, _AUTHORS_AT_ONCE):
            sampled = self._of_reference_papers(block.authors[first : first + _AUTHORS_AT_ONCE])
            starts = block.starts[first : first + _AUTHORS_AT_ONCE + 1]
            keys = slice(starts[0], starts[-1])
            for score, statistics in self._own.items():
                placed = _Reference(sampled[score]).place(score, statistics, starts - starts[0], scores[score][keys])
                for name, values in placed.items():
                    columns[name][keys] = values
        return columns

    def _of_reference_papers(self, authors: ndarray) -> Columns:
        if self._score_all:
            return self._score_all(authors, self.papers)
        scores = self._produce(Block(np.repeat(authors, len(self.papers)), np.tile(self.papers, len(authors))))
        return {score: np.asarray(scores[score]).reshape(len(authors), -1) for score in self._own}


def summarise(scores: Sequence[ndarray], summary: str, threshold: float = 0) -> ndarray:
    """One of `SUMMARIES` over several scores of the same keys."""
    # Added score by score: numpy would add in another order when there is a single key.
    if summary == "agreement":
        return sum((score > threshold for score in scores), np.zeros(len(scores[0]))) / len(scores)
    if summary in ("min", "max"):
        return np.min(scores, axis=0) if summary == "min" else np.max(scores, axis=0)
    mean = sum(scores, np.zeros(len(scores[0]))) / len(scores)
    return mean if summary == "mean" else np.sqrt(sum((score - mean) ** 2 for score in scores) / len(scores))


def _sample(rng: np.random.Generator, slots: int, count: int) -> ndarray:
    """Distinct real indices, in order; all of them if there are no more than `count`."""
    return np.sort(rng.choice(slots - 1, min(count, slots - 1), replace=False) + 1).astype(np.int32)


class _Reference:
    """Rows of reference scores. A missing one (NaN) sorts last and is not counted."""

    def __init__(self, scores: ndarray) -> None:
        self._sorted = np.sort(np.asarray(scores, np.float32), axis=1)
        known = ~np.isnan(self._sorted) if np.isnan(self._sorted[:, -1]).any() else True
        self._size = np.full(len(scores), scores.shape[1]) if known is True else np.maximum(np.sum(known, axis=1), 1)
        self._known = known

    def place(self, score: str, statistics: Sequence[str], starts: ndarray, values: ndarray) -> dict[str, ndarray]:
        """Row i is the reference of `values[starts[i]:starts[i + 1]]`."""
        values, lengths = np.asarray(values, np.float32), np.diff(starts)
        kinds, found = {statistic.removeprefix("author_") for statistic in statistics}, {}
        if "z" in kinds:
            mean = self._sorted.sum(axis=1, dtype=np.float64, where=self._known) / self._size
            gaps = self._sorted - mean.astype(np.float32)[:, None]
            spread = np.sqrt(np.square(gaps, dtype=np.float64).sum(axis=1, where=self._known) / self._size)
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
            found["z"] = (values - np.repeat(mean, lengths)) * np.repeat(scale, lengths)
        if kinds - {"z"}:
            below, size = count_below(self._sorted, starts, values), np.repeat(self._size.astype(np.float32), lengths)
            found["pct"], found["rank"] = below / size, size - below + 1
        return {f"{score}_{statistic}": found[statistic.removeprefix("author_")] for statistic in statistics}
