"""How often each destination is offered as a candidate, period by period."""

from collections.abc import Callable, Iterable

import numpy as np
from numpy import ndarray

from citehop.schemas.graph import Block

MOST_PERIODS = 128
_MOST_CELLS = 1 << 24


class Offers:
    """Counts over every block of candidate lists, which it reads twice."""

    def __init__(self, papers: int, blocks: Callable[[], Iterable[Block]], times: Callable[[Block], ndarray]) -> None:
        self._papers, self._times = papers, times
        self._periods = int(np.clip(_MOST_CELLS // papers, 4, MOST_PERIODS))
        first, last = np.inf, -np.inf
        for block in blocks():
            first, last = min(first, times(block).min()), max(last, times(block).max())
        self._first, self._span = first, (last - first) or 1

        # before[p, paper]: the offers in periods before p
        self._before = np.zeros((self._periods + 1, papers), np.int32)
        for block in blocks():
            np.add.at(self._before[1:].ravel(), self._period_of(block) * papers + block.paper, np.int32(1))
        np.cumsum(self._before, 0, out=self._before)
        ever_offered = max(np.count_nonzero(self._before[-1]), 1)
        self._mean_before = (self._before.sum(1) / ever_offered).astype(np.float32)

    def describe(self, block: Block) -> dict[str, ndarray]:
        """The columns of the view `offers`."""

        def before(period: ndarray | int) -> ndarray:
            return self._before.take(period * self._papers + block.paper)

        def rate(start: ndarray | int, stop: ndarray | int) -> ndarray:
            return (before(stop) - before(start)) / (self._mean_before[stop] - self._mean_before[start])

        now, end, reach = self._period_of(block), self._periods, self._periods // 16
        usual_earlier_share = self._mean_before[now] / self._mean_before[end]
        return {
            "offer_rate": rate(0, end),
            "offer_rate_near": rate(np.maximum(now - reach, 0), np.minimum(now + reach + 1, end)),
            "offer_rate_now": rate(now, now + 1),
            "offer_earlier_share": before(now) / np.maximum(before(end), 1) - usual_earlier_share,
        }

    def _period_of(self, block: Block) -> ndarray:
        starts = block.list_starts
        position = (self._times(block)[starts[:-1]] - self._first) / self._span
        return np.repeat(np.clip(position * self._periods, 0, self._periods - 1).astype(np.int64), np.diff(starts))
