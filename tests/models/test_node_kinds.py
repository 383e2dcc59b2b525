import numpy as np
import pytest
from scipy.sparse import csr_array

from citehop.models.node_kinds import are_one_kind

NODES, EDGES = 400, 4000


def judged(source, target, *, numbered=True):
    reads = csr_array((np.ones(len(source)), (source + 1, target + 1)), shape=(NODES + 1, NODES + 1))
    return are_one_kind(reads, np.arange(NODES + 1), (np.unique(source), np.unique(target)) if numbered else None)


def evenly(rng):
    return rng.integers(NODES, size=(2, EDGES))


def low_numbers_first(rng):
    weights = 1 / np.arange(1, NODES + 1)
    return rng.choice(NODES, (2, EDGES), p=weights / weights.sum())


def in_communities(rng):
    source = rng.integers(NODES, size=EDGES)
    return source, rng.integers(NODES // 10, size=EDGES) * 10 + source % 10


@pytest.mark.parametrize("draw", [evenly, low_numbers_first, in_communities])
def test_users_and_items_that_are_both_numbered_from_one_are_two_kinds(draw):
    assert not any(judged(*draw(np.random.default_rng(seed))) for seed in range(10))


def test_each_kind_of_evidence_is_enough():
    rng = np.random.default_rng(0)
    source, target = evenly(rng)
    assert judged(source, target, numbered=False)
    assert judged(source[source != target], target[source != target])
    assert judged(np.r_[source, target[:2000]], np.r_[target, source[:2000]])
    activity = rng.lognormal(size=NODES)
    assert judged(*rng.choice(NODES, (2, EDGES), p=activity / activity.sum()))
