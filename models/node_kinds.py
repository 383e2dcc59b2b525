"""Whether the two ends of the reads are one kind of node, as in messages, or two, as with users and items."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees, row_degrees

_LEAST_OVERLAP = 0.25  # of the smaller side's ids
_NEARBY = 10  # ids on each side of a node's own, which show how often it would meet itself by chance
_SELF_PAIRS_MISSED = 6  # by chance, as many are all missing once in 400 times
_LEAST_REPLIES, _REPLY_LIFT, _SYMMETRIC = 10, 3, 0.9
_LEAST_CORRELATION, _SIGMAS = 0.3, 5


def are_one_kind(reads: csr_array, namesake: ndarray, numbers: tuple[ndarray, ndarray] | None) -> bool:
    """`namesake` gives each row the column of the same id, or 0. `numbers` are both sides' ids, if they are integers.

    Names or scattered numbers do not coincide by chance, so their overlap is enough. Users and items that are both
    numbered from 1 overlap too; then a row and its namesake must also behave as one node.
    """
    sent, received = row_degrees(reads), column_degrees(reads)
    both = np.flatnonzero((namesake > 0) & (sent > 0) & (received[namesake] > 0))
    smaller_side = min(np.count_nonzero(sent), np.count_nonzero(received))
    if len(both) <= _LEAST_OVERLAP * smaller_side:
        return False
    if numbers is None or not _overlap_by_chance(*numbers):
        return True
    sent, received = sent[both].astype(np.float64), received[namesake[both]].astype(np.float64)
    among = csr_array(reads[both][:, namesake[both]] != 0)
    return (
        _avoid_themselves(among) or _reply(among, sent, received / reads.nnz) or _are_busy_in_both_roles(sent, received)
    )


def _overlap_by_chance(sources: ndarray, targets: ndarray) -> bool:
    """Whether ids would still meet if one side were counted from the next number, or from the next round one."""
    step = max(np.gcd.reduce(np.diff(targets)), 1)
    return bool(4 * np.isin(sources + step, targets).sum() > np.isin(sources, targets).sum())


def _avoid_themselves(among: csr_array) -> bool:
    """Nobody writes to themselves, while user 7 takes item 7 as readily as item 8."""
    source, target = among.tocoo().coords
    offset = target.astype(np.int64) - source
    counts = np.bincount(offset[np.abs(offset) <= _NEARBY] + _NEARBY, minlength=2 * _NEARBY + 1)
    by_chance = np.median(np.delete(counts, _NEARBY))
    return bool(by_chance >= _SELF_PAIRS_MISSED and counts[_NEARBY] < by_chance / 10)


def _reply(among: csr_array, sent: ndarray, appeal: ndarray) -> bool:
    """Whether pairs come back the other way far more often than the nodes' activity explains."""
    source, target = among.tocoo().coords
    is_loop = source == target
    source, target, loops = source[~is_loop], target[~is_loop], int(is_loop.sum())
    replies = among.multiply(among.T).nnz - loops
    if replies < _LEAST_REPLIES:
        return False
    lift = replies / np.minimum(sent[target] * appeal[source], 1).sum()
    # Where like numbers lie in like communities, replies and self-pairs are both common for that reason alone.
    loop_lift = (loops + 1) / np.minimum(sent * appeal, 1).sum() if loops else 1
    is_symmetric = replies > _SYMMETRIC * len(source)
    return bool(lift > _REPLY_LIFT * (1 if is_symmetric else max(loop_lift, 1)))


def _are_busy_in_both_roles(sent: ndarray, received: ndarray) -> bool:
    """Each node is compared with the next id, because low numbers are often the busy ones on both sides."""
    ranks = [np.searchsorted(np.sort(degrees), degrees) for degrees in (sent, received)]
    steps = [np.diff(rank) for rank in ranks]
    if len(sent) < 3 or not all(step.std() for step in steps):
        return False
    correlation = np.corrcoef(np.stack(steps))[0, 1]
    beyond_chance = _SIGMAS / len(sent) ** 0.5
    return bool(correlation > max(_LEAST_CORRELATION, beyond_chance))
