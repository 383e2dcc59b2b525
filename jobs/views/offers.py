"""Label-free statistics of how often and when a destination is offered as a candidate.

They read every candidate list of the question, later ones too, and no event or label. An offer is not an interaction.
"""

import numpy as np

from citehop.jobs.views._timed import key_times
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View

_MOST_PERIODS, _MOST_CELLS = 128, 1 << 24
_COLUMNS = {
    "offer_rate": "Label-free: the destination's offers in all lists, over the mean of the offered destinations",
    "offer_rate_near": "Label-free: the same within a sixteenth of the lists' time span, either side",
    "offer_rate_now": f"Label-free: the same in the key's period, of up to {_MOST_PERIODS} in that span",
    "offer_earlier_share": "Label-free: the share of its offers in earlier periods, less that share of all offers",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=())


def _prepare(context: Context) -> Producer:
    papers, every_block = context.graph.n_papers, context.keys
    periods = int(np.clip(_MOST_CELLS // papers, 4, _MOST_PERIODS))
    first, last = np.inf, -np.inf
    for block in every_block():
        first, last = min(first, key_times(block).min()), max(last, key_times(block).max())

    def period_of(block: Block) -> np.ndarray:
        starts = block.list_starts
        position = (key_times(block)[starts[:-1]] - first) / ((last - first) or 1)
        return np.repeat(np.clip(position * periods, 0, periods - 1).astype(np.int64), np.diff(starts))

    # before[p, paper]: the offers in periods before p
    before = np.zeros((periods + 1, papers), np.int32)
    for block in every_block():
        np.add.at(before[1:].ravel(), period_of(block) * papers + block.paper, np.int32(1))
    np.cumsum(before, 0, out=before)
    mean_before = (before.sum(1) / max(np.count_nonzero(before[-1]), 1)).astype(np.float32)

    def produce(block: Block) -> Columns:
        period = period_of(block)
        bounds = (np.maximum(period - periods // 16, 0), np.minimum(period + periods // 16 + 1, periods))
        low, high, start, stop = (before.take(at * papers + block.paper) for at in (*bounds, period, period + 1))
        total = before[-1][block.paper]
        return {
            "offer_rate": total / mean_before[-1],
            "offer_rate_near": (high - low) / (mean_before[bounds[1]] - mean_before[bounds[0]]),
            "offer_rate_now": (stop - start) / (mean_before[period + 1] - mean_before[period]),
            "offer_earlier_share": start / np.maximum(total, 1) - mean_before[period] / mean_before[-1],
        }

    return produce
