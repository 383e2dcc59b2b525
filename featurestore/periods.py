"""Periods: a timed pair set that spans much of the graph's history is cut by time into groups.

Each period sees the graph before its own first time. On one snapshot, a train file that the dated reads came from would
see no reads at all. Nothing here reads a label.
"""

from math import ceil

import numpy as np
from numpy import ndarray

from citehop.featurestore.crossfit import FEWEST_READS, HIDDEN_BY_GROUP, MOST_HIDDEN_WHOLE


def period_starts(key_times: ndarray, edge_times: ndarray) -> ndarray:
    """The first time of each period, ascending. Both kinds of time are places on the axis; NaN is no time.

    >>> period_starts(np.array([0.0, 10, 500, 510, 1000]), np.arange(1000.0)).tolist()
    [0.0, 500.0, 1000.0]
    """
    times = np.unique(key_times)
    edges_before = np.sort(edge_times).searchsorted(times)
    edges_at_last = edges_before[-1]
    missed = edges_before - edges_before[0]  # by a key of that time, if all saw the graph before the first
    if missed[-1] < FEWEST_READS or missed[-1] <= MOST_HIDDEN_WHOLE * edges_at_last:
        return times[:1]
    count = ceil(missed[-1] / edges_at_last / HIDDEN_BY_GROUP)
    period = np.minimum(missed * count // missed[-1], count - 1)
    return times[np.unique(period, return_index=True)[1]]
