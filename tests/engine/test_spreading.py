import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.sparse.pruning import MAX_FAN
from citehop.engine.sparse.ridge import ridge_weights
from citehop.engine.sparse.spreading import LANES, Asked, Buffers, Frontier, Link, Packed, thinned

seeds = st.integers(0, 10**6)


def sparse(rng, rows, columns):
    """Positive weights, with an empty row and a hub."""
    matrix = (rng.random((rows, columns)) + 0.1) * (rng.random((rows, columns)) < 0.2)
    matrix[rng.integers(rows)] = 1
    matrix[rng.integers(rows)] = 0
    return matrix.astype(np.float32)


def link(matrix):
    return Link(csr_array(matrix))


def frontier(matrix, top_k=10**6):
    return Frontier(Packed.of(csr_array(matrix)), matrix.shape[1], top_k)


def everything(front, rows, columns):
    return front.at(all_of(rows, columns)).reshape(rows, columns)


def all_of(rows, columns):
    return Asked.of(np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows))


@given(seeds, st.integers(1, LANES))
def test_lanes_and_unpruned_frontiers_give_the_dense_product(seed, rows):
    rng = np.random.default_rng(seed)
    start, first, second, last = sparse(rng, rows, 20), sparse(rng, 20, 30), sparse(rng, 30, 9), sparse(rng, 9, 12)
    second, third = (second != 0) * rng.random(9, np.float32), (sparse(rng, 9, 9) != 0) * rng.random(9, np.float32)
    reached = start @ first @ second @ third
    terms = reached[:, :, None] * (last != 0)
    for front in (frontier(start).hop_into_lanes(link(first), Buffers(30)), frontier(start).hop(link(first))):
        front = front.hop(link(second)).hop(link(third))
        assert_allclose(everything(front, rows, 9), reached, rtol=1e-5)
        total, peak, breadth = (column.reshape(rows, 12) for column in front.gather(link(last), all_of(rows, 12)))
        assert_allclose(total, reached @ last, rtol=1e-5)
        assert_allclose(peak, terms.max(axis=1), rtol=1e-5)
        assert_allclose(breadth, (terms**0.25).sum(axis=1) / np.maximum((last != 0).sum(axis=0), 1), rtol=1e-5)


@given(seeds, st.integers(1, 25))
def test_pruning_keeps_the_largest_in_size_and_whole_ties(seed, top_k):
    # Powers of two never share a bucket unless they tie.
    rng = np.random.default_rng(seed)
    values = (2.0 ** rng.integers(-8, 8, (5, 30)) * rng.choice([-1, 0, 1], (5, 30))).astype(np.float32)
    at_least_as_large = (abs(values)[:, None, :] >= abs(values)[:, :, None]).sum(axis=2)
    pruned = frontier(values, top_k).hop(link(np.eye(30)))
    assert_array_equal(everything(pruned, 5, 30), np.where(at_least_as_large <= top_k, values, 0))


def test_a_hop_of_many_terms_lists_each_node_once_even_where_they_cancel_or_vanish():
    rng = np.random.default_rng(0)
    start, signs = (rng.choice([-1, 0, 1], shape).astype(np.float32) for shape in ((3, 400), (400, 90)))
    for scale, expected in ((1, start @ signs), (1e-30, np.zeros((3, 90)))):  # the second's terms are 0 and −0
        reached = frontier(start * scale).hop(link(signs * scale))
        assert_array_equal(everything(reached, 3, 90), expected)
        assert np.diff(reached.rows.indptr).tolist() == [90] * 3


def test_arithmetic_between_hops():
    rows = frontier(np.array([[1, 4, 0], [0, 0, 0], [9, 0, 16]], np.float32)).map(np.sqrt).without(np.array([0, 1, 1]))
    assert everything(rows, 3, 3).tolist() == [[0, 2, 0], [0, 0, 0], [3, 0, 4]]
    assert rows.reduce(np.add).tolist() == [2, 0, 7]
    assert rows.reduce(np.maximum).tolist() == [2, 0, 4]


def test_a_hub_is_followed_along_its_heaviest_entries_alone():
    hub = np.arange(1, 3 * MAX_FAN + 1, dtype=np.float32)[None]
    reached = everything(frontier(np.ones((1, 1))).hop(link(hub)), 1, hub.size)
    assert_array_equal(reached, np.where(hub > 2 * MAX_FAN, hub, 0))
    assert thinned(csr_array(np.array([[1, 3, 2], [5, 0, 0]])), 2).toarray().tolist() == [[0, 3, 2], [5, 0, 0]]


def test_a_link_from_other_nodes_is_refused():
    with pytest.raises(ValueError, match="cannot hop"):
        frontier(np.ones((1, 3))).hop(link(np.ones((4, 4))))


def test_lanes_refuse_unequal_weights_into_one_target():
    lanes = frontier(np.ones((1, 2))).hop_into_lanes(link(np.eye(2)), Buffers(2))
    with pytest.raises(ValueError, match="weigh the same"):
        lanes.hop(link(np.array([[1.0], [2.0]])))


@given(seeds)
def test_ridge_weights_solve_the_normal_equations(seed):
    rng = np.random.default_rng(seed)
    atoms, targets, penalties = sparse(rng, 12, 25), sparse(rng, 4, 25), rng.uniform(1, 5, 12)
    products = targets @ atoms.T * (rng.random((4, 12)) < 0.7)
    found = ridge_weights(frontier(products).without(np.arange(4)), link(atoms), penalties, 30)
    for row, weights in enumerate(everything(found, 4, 12)):
        used = (products[row] != 0) & (np.arange(12) != row)
        exact = np.linalg.solve(atoms[used] @ atoms[used].T + np.diag(penalties[used]), products[row, used])
        assert_allclose(weights[used], exact, atol=1e-4)
        assert not weights[~used].any()
