from collections import Counter

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.sparse.walks import MetapathWalker, Move, NeighbourWalker


def matrix(edges, size=7):
    return csr_array((np.ones(len(edges)), tuple(np.array(edges).T)), shape=(size, size))


DIRECTED = matrix([(0, 1), (0, 2), (1, 2), (1, 3), (1, 4), (3, 4), (4, 5)])
UNDIRECTED = (DIRECTED + DIRECTED.T).tocsr()


@pytest.mark.parametrize(("p", "q"), [(1, 1), (2, 1), (0.25, 100), (4, 0.25), (0.1, 0.5)])
def test_steps_follow_node2vecs_probabilities(p, q):
    walks = NeighbourWalker(UNDIRECTED, p, q).walks(np.zeros(40_000, np.int32), 3, seed=1)
    assert_allclose(np.mean(walks[:, 1] == 1), 0.5, atol=0.01)
    third = walks[walks[:, 1] == 1, 2]
    weights = np.array([1 / p, 0, 1, 1 / q, 1 / q])
    assert_allclose(np.bincount(third, minlength=5) / len(third), weights / weights.sum(), atol=0.012)


@pytest.mark.parametrize("q", [1, 3])
def test_walks_follow_edges_repeat_with_the_seed_and_stop_at_a_lone_node(q):
    walker, starts = NeighbourWalker(UNDIRECTED, q=q), np.arange(210) % 7
    walks = walker.walks(starts, 9, seed=5)
    assert_array_equal(walks[:, 0], starts)
    assert (walks[starts == 6, 1:] == -1).all()
    assert UNDIRECTED.toarray()[walks[starts < 6, :-1], walks[starts < 6, 1:]].all()
    assert_array_equal(walker.walks(starts, 9, seed=5), walks)
    assert (walker.walks(starts, 9, seed=6) != walks).any()


def test_breadth_first_lists_the_neighbours_in_every_order():
    walker, starts = MetapathWalker(UNDIRECTED, [], 0), np.ones(6000, np.int32)
    whole = walker.walks(starts, 7, seed=0)
    assert (np.sort(whole[:, 1:5]) == [0, 2, 3, 4]).all() and (whole[:, 5:] == -1).all()
    cut = Counter(map(tuple, walker.walks(starts, 3, seed=0)[:, 1:]))
    assert len(cut) == 12 and all(420 < count < 580 for count in cut.values())


def test_a_metapath_skips_authors_follows_citations_and_restarts():
    # Paper 6 leads to author 0, who leads to paper 3, which cites 4, which cites 5.
    moves = [Move(matrix([(6, 0)]), recorded=False), Move(matrix([(0, 3)])), Move(DIRECTED)]

    def walk(restart, start=6):
        return MetapathWalker(UNDIRECTED, moves, restart).walks(np.array([start]), 8, seed=0)[0].tolist()

    assert walk(restart=0) == [6, 3, 4, 5, 6, 3, 4, 5]
    assert walk(restart=1) == [6, 3, 6, 3, 6, 3, 6, 3]
    assert walk(restart=0, start=5) == [5, 4] + [-1] * 6
