"""Any score, relative to a fixed seeded sample of pairs and of papers; and several scores, relative to each other.

The sample depends on the snapshot and the seed alone, so a value never depends on the other keys asked for.

## Relative statistics

A value may not depend on which other pairs were asked for, so a score is placed in a fixed sample of the snapshot. The
sample follows hashes of the ids, so one more id does not draw it again. The random starts of `spectral`, `topics`,
`factors` and `filters` do so too. Trained embeddings are fitted again on any change, and the choice among a hub's edges
may move.

| statistic | among |
|---|---|
| `z`, `rank`, `pct` | The reference pairs: {_PAPERS_EACH} papers for each of {_GLOBAL_AUTHORS} authors |
| `author_z`, `author_rank`, `author_pct` | This author's scores for {REFERENCE_PAPERS} reference papers |

Rank 1 is the highest, percentiles run from 0 to 1, and a tie counts half. An embedding has the column `NAME_STATISTIC`
for each of its `statistics`, such as `deepwalk_z`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from typing import Literal

import numpy as np
from numpy import ndarray

from citehop.engine.dense.percentiles import count_below
from citehop.models.draws import lots, sample, scrambled
from citehop.schemas.graph import Block, Graph
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Producer

Statistic = Literal["z", "rank", "pct", "author_z", "author_rank", "author_pct"]
Summary = Literal["mean", "std", "min", "max", "agreement"]

REFERENCE_PAPERS = 1024
_GLOBAL_AUTHORS, _PAPERS_EACH, _GLOBAL_PAPERS = 512, 32, 4096
_AUTHORS_AT_ONCE = 256

_MEANINGS = {
    "z": "z-score of {} among {}",
    "rank": "Rank of {} among {}: 1 is the highest, and a tie counts half",
    "pct": "Percentile of {} among {}, from 0 to 1: a tie counts half",
}
_SUMMARY_MEANINGS = {
    "mean": "Mean",
    "std": "Standard deviation",
    "min": "Lowest",
    "max": "Highest",
    "agreement": "Share above {threshold:g}",
}


def relative_columns(wanted: Mapping[str, Sequence[str]]) -> dict[str, str]:
    """The names, `SCORE_STATISTIC`, and descriptions of the columns that `Relative` gives."""
    columns = {}
    for score, statistics in wanted.items():
        for statistic in statistics:
            is_own = statistic.startswith("author_")
            among = "the author's scores for the reference papers" if is_own else "the reference pairs"
            columns[f"{score}_{statistic}"] = _MEANINGS[statistic.removeprefix("author_")].format(score, among)
    return columns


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
        # By score, the statistics against the sample of pairs, and those against the author's own scores.
        self._overall: dict[str, list[str]] = {}
        self._by_author: dict[str, list[str]] = {}
        for score, statistics in wanted.items():
            for statistic in statistics:
                scope = self._by_author if statistic.startswith("author_") else self._overall
                scope.setdefault(score, []).append(statistic)

        self._graph, self._seed = graph, seed
        self.papers = sample(graph, "paper", REFERENCE_PAPERS, seed, "reference papers")
        scores = produce(self.pairs) if self._overall else {}
        self._references = {score: _Reference(np.asarray(scores[score])[None]) for score in self._overall}

    @cached_property
    def pairs(self) -> Block:
        """Some authors, each with their own draw from a pool of papers."""
        graph, seed, purpose = self._graph, self._seed, "reference pairs"
        authors = sample(graph, "author", _GLOBAL_AUTHORS, seed, purpose)
        pool = sample(graph, "paper", _GLOBAL_PAPERS, seed, purpose)
        of_pool, each = lots(graph, "paper", seed, purpose)[pool], min(_PAPERS_EACH, len(pool))
        papers = [
            np.sort(pool[np.argpartition(scrambled(own ^ of_pool), each - 1)[:each]])
            for own in lots(graph, "author", seed, purpose)[authors]
        ]
        return Block(np.repeat(authors, each), np.concatenate(papers))

    def __call__(self, block: Block, scores: Columns) -> dict[str, ndarray]:
        """`scores` is what `produce` gave for the block."""
        columns: dict[str, ndarray] = {}
        whole_block = np.array([0, len(block)])
        for score, statistics in self._overall.items():
            columns |= self._references[score].place(score, statistics, whole_block, scores[score])
        if self._by_author:
            columns |= self._against_own_scores(block, scores)
        return columns

    def _against_own_scores(self, block: Block, scores: Columns) -> dict[str, ndarray]:
        columns = {name: np.empty(len(block), np.float32) for name in relative_columns(self._by_author)}
        for first in range(0, len(block.authors), _AUTHORS_AT_ONCE):
            sampled = self._of_reference_papers(block.authors[first : first + _AUTHORS_AT_ONCE])
            starts = block.starts[first : first + _AUTHORS_AT_ONCE + 1]
            keys = slice(starts[0], starts[-1])
            for score, statistics in self._by_author.items():
                placed = _Reference(sampled[score]).place(score, statistics, starts - starts[0], scores[score][keys])
                for name, values in placed.items():
                    columns[name][keys] = values
        return columns

    def _of_reference_papers(self, authors: ndarray) -> Columns:
        if self._score_all:
            return self._score_all(authors, self.papers)
        scores = self._produce(Block(np.repeat(authors, len(self.papers)), np.tile(self.papers, len(authors))))
        return {score: np.asarray(scores[score]).reshape(len(authors), -1) for score in self._by_author}


def summary_meaning(summary: str, threshold: float) -> str:
    return _SUMMARY_MEANINGS[summary].format(threshold=threshold)


def summarise(scores: Sequence[ndarray], summary: str, threshold: float = 0) -> ndarray:
    """A `Summary` of several scores of the same keys."""

    def mean_of(terms: Iterable[ndarray]) -> ndarray:
        # Added one by one: numpy would add in another order when there is a single key.
        return sum(terms, np.zeros(len(scores[0]))) / len(scores)

    if summary == "min":
        return np.min(scores, axis=0)
    if summary == "max":
        return np.max(scores, axis=0)
    if summary == "agreement":
        return mean_of(score > threshold for score in scores)
    mean = mean_of(scores)
    if summary == "mean":
        return mean
    return np.sqrt(mean_of((score - mean) ** 2 for score in scores))


class _Reference:
    """Rows of reference scores. A missing one (NaN) sorts last and is not counted."""

    def __init__(self, scores: ndarray) -> None:
        self._sorted = np.sort(np.asarray(scores, np.float32), axis=1)
        self._counted: ndarray | bool = True  # numpy sums faster without a mask
        self._size = np.full(len(scores), scores.shape[1])
        if np.isnan(self._sorted[:, -1]).any():
            self._counted = ~np.isnan(self._sorted)
            self._size = np.maximum(np.sum(self._counted, axis=1), 1)

    def place(self, score: str, statistics: Sequence[str], starts: ndarray, values: ndarray) -> dict[str, ndarray]:
        """The columns `SCORE_STATISTIC`. Row i is the reference of `values[starts[i]:starts[i + 1]]`."""
        values, lengths = np.asarray(values, np.float32), np.diff(starts)
        kinds = {statistic.removeprefix("author_") for statistic in statistics}
        found = {}
        if "z" in kinds:
            mean = self._row_means(self._sorted)
            gaps = self._sorted - mean.astype(np.float32)[:, None]
            spread = np.sqrt(self._row_means(np.square(gaps, dtype=np.float64)))
            scale = np.divide(1, spread, out=np.zeros_like(spread), where=spread > 0)
            found["z"] = (values - np.repeat(mean, lengths)) * np.repeat(scale, lengths)
        if kinds & {"pct", "rank"}:
            below = count_below(self._sorted, starts, values)
            size = np.repeat(self._size.astype(np.float32), lengths)
            found["pct"] = below / size
            found["rank"] = size - below + 1
        return {f"{score}_{statistic}": found[statistic.removeprefix("author_")] for statistic in statistics}

    def _row_means(self, values: ndarray) -> ndarray:
        return values.sum(axis=1, dtype=np.float64, where=self._counted) / self._size
