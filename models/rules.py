"""Rules that rank a source's destinations without training, to set beside a ranker."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray

RULES = ("recency", "popularity", "edgebank")
RULE_COLUMNS = ["pair_count", "pair_age", "destination_age", "destination_events"]


def rule_scores(history: Mapping[str, ndarray]) -> dict[str, ndarray]:
    """Each rule's scores, from those columns of the view `history`.

    `recency` puts the source's own destinations first, the latest on top, and then all others by their latest event.
    `edgebank` says only whether the pair has occurred.
    """
    is_own = history["pair_count"] > 0
    of_others = np.nan_to_num(-history["destination_age"], nan=-np.inf)
    recency = np.where(is_own, 1 / history["pair_age"], of_others)
    return dict(zip(RULES, (recency, history["destination_events"], is_own), strict=True))
