import numpy as np
import pytest
from dense import prune
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.ridge import ridge_weights
from citehop.engine.sparse.sweeps import LANES, Buffers, DenseRows, sources_of

ROUNDING = 2.0**-8  # the most that storing a bfloat16 changes a value by

seeds = st.integers(0, 10**6)


def sparse(rng, rows, columns):
    """Positive weights, with an empty row and a hub."""
    matrix = (rng.random((rows, columns)) + 0.1) * (rng.random((rows, columns)) < 0.2)
    matrix[rng.integers(rows)] = 1
    matrix[rng.integers(rows)] = 0
    return matrix.astype(np.float32)


def weighted(matrix):
    return Matrix(csr_array(matrix, dtype=np.float32), weighted=True)


def pattern(matrix):
    return Matrix(csr_array(matrix))


def frontier(matrix, top_k=0):
    return Frontier.start(weighted(matrix), np.arange(len(matrix)), top_k)


def everything(front, rows, columns):
    return front.at(all_of(rows, columns)).reshape(rows, columns)


def all_of(rows, columns):
    return Asked.of(np.arange(rows + 1) * columns, np.tile(np.arange(columns), rows))


@given(seeds, st.integers(1, LANES))
def test_dense_and_sparse_rows_give_the_dense_product(seed, rows):
    rng = np.random.default_rng(seed)
    start = sparse(rng, rows, 20)
    hops = [pattern(sparse(rng, *shape)).scaled(columns=rng.random(shape[1])) for shape in ((20, 30), (30, 9), (9, 12))]
    first, second, last = (hop.to_scipy().toarray() for hop in hops)
    reached = start @ first @ second
    terms = reached[:, :, None] * (last != 0)
    once = frontier(start).hop(hops[0])
    for front, rtol in ((DenseRows.of(once, Buffers(30)), 2.01 * ROUNDING), (once, 1e-5)):
        front = front.hop(hops[1])
        assert_allclose(everything(front, rows, 9), reached, rtol=rtol)
        total, peak, breadth = (column.reshape(rows, 12) for column in front.pool(hops[2], all_of(rows, 12)))
        assert_allclose(total, reached @ last, rtol=rtol)
        assert_allclose(peak, terms.max(axis=1), rtol=rtol)
        assert_allclose(breadth, (terms**0.25).sum(axis=1) / np.maximum((last != 0).sum(axis=0), 1), rtol=rtol)


@pytest.mark.parametrize("rows", [3, LANES])
def test_dense_rows_have_the_same_values_however_few_columns_are_wanted(rows):
    rng = np.random.default_rng(0)
    start, edges = frontier(sparse(rng, rows, 400)), rng.random((400, 400)) < 0.01
    links, wanted = pattern(edges).normalised(0, 1), np.arange(400) % 50 == 0
    assert_array_equal(sources_of(links, wanted), edges[:, wanted].any(axis=1))
    whole = DenseRows.of(start, Buffers(400)).hop(links).hop(links)
    some = DenseRows.of(start, Buffers(400)).hop(links, sources_of(links, wanted)).hop(links, wanted)
    assert whole.columns(wanted).any()
    assert_array_equal(some.columns(wanted), whole.columns(wanted))


def test_dense_rows_can_hop_and_stay():
    rng = np.random.default_rng(0)
    start, hop = sparse(rng, 5, 20), pattern(sparse(rng, 20, 7)).normalised(0, 1)
    both = DenseRows.of(frontier(start), Buffers(27)).hop_and_stay(hop)
    assert_allclose(everything(both, 5, 27), np.c_[start @ hop.to_scipy(), start], rtol=2.01 * ROUNDING)


def test_scaling_and_transposing_match_numpy():
    rng = np.random.default_rng(0)
    dense, rows, columns = sparse(rng, 7, 9), rng.random(7), rng.random(9)
    scaled = weighted(dense).scaled(rows).T.scaled(columns, rows)
    assert_allclose(scaled.to_scipy().toarray(), (dense * np.outer(rows**2, columns)).T, rtol=1e-6)
    assert scaled.T.T.normalised().rows is scaled.rows


AWKWARD = {
    "close": lambda rng, size: rng.permutation(np.linspace(1, 1.06, size)),
    "nearly tied": lambda rng, size: 1 + rng.integers(40, size=size) * 3 * 2.0**-19,
    "few values": lambda rng, size: rng.integers(1, 4, size) / 3,
    "every size": lambda rng, size: 10.0 ** rng.uniform(-37, 37, size),
    "rising": lambda rng, size: np.arange(1, size + 1),
    "all equal": lambda rng, size: np.full(size, 0.1),
}


@pytest.mark.parametrize("kind", AWKWARD)
@pytest.mark.parametrize(("size", "top_k"), [(1501, 1500), (1501, 800), (1501, 1), (70, 33), (9, 3), (2, 1)])
def test_a_hop_keeps_the_largest_in_size_with_ties_up_to_twice_top_k(kind, size, top_k):
    rng = np.random.default_rng(size)
    values = (AWKWARD[kind](rng, size) * rng.choice([-1, 1], size)).astype(np.float32)[None]
    with_ties = values * (prune(abs(values).astype(float), top_k) != 0)
    exactly = values * (np.argsort(np.argsort(-abs(values), kind="stable")) < top_k)
    identity = pattern(np.eye(size))
    assert_array_equal(everything(frontier(values).hop(identity, top_k), 1, size), with_ties)
    assert_array_equal(everything(frontier(abs(values)).top(top_k), 1, size), abs(with_ties))
    bounded = everything(frontier(values, top_k).hop(identity), 1, size)
    assert_array_equal(bounded, exactly if np.count_nonzero(with_ties) > 2 * top_k else with_ties)


def test_a_hop_of_many_terms_lists_each_node_once_even_where_they_cancel_or_vanish():
    rng = np.random.default_rng(0)
    start, edges = rng.choice([-1, 0, 1], (3, 400)), rng.random((400, 900)) < 0.02
    for scale, expected in ((1, start @ edges), (1e-30, np.zeros((3, 900)))):  # the second's terms are 0 and −0
        reached = frontier(start * scale).hop(pattern(edges).scaled(np.full(400, scale)))
        assert_array_equal(everything(reached, 3, 900), expected)
        assert len(reached.nodes) == np.count_nonzero(expected)


def test_arithmetic_between_hops():
    rows = frontier(np.array([[1, 4, 0], [0, 0, 0], [9, 0, 16]], np.float32)).map(np.sqrt).without(np.array([0, 1, 1]))
    assert everything(rows, 3, 3).tolist() == [[0, 2, 0], [0, 0, 0], [3, 0, 4]]
    assert rows.reduce(np.add).tolist() == [2, 0, 7]
    assert rows.reduce(np.maximum).tolist() == [2, 0, 4]


def test_a_hub_is_reached_along_all_its_entries():
    rng = np.random.default_rng(0)
    rows, edges = sparse(rng, 5, 3 * HUB_DEGREE), rng.random((3 * HUB_DEGREE, 4)) < [0.9, 0.01, 0.5, 0]
    terms, asked = rows[:, :, None] * edges.astype(float), all_of(5, 4)
    expected = terms.sum(axis=1), terms.max(axis=1), (terms**0.25).sum(axis=1) / np.maximum(edges.sum(axis=0), 1)
    assert_allclose(np.reshape(frontier(rows, 10).pool(pattern(edges), asked), (3, 5, 4)), expected, rtol=1e-5)
    dense, hubs = DenseRows.of(frontier(rows), Buffers(len(edges))), pattern(edges).scaled(columns=np.ones(4))
    assert_allclose(np.reshape(dense.pool(hubs, asked), (3, 5, 4)), expected, rtol=ROUNDING)


@pytest.mark.parametrize("top_k", [10, HUB_DEGREE, 2 * HUB_DEGREE])
def test_a_hub_is_left_along_enough_of_its_heaviest_entries(top_k):
    weights = np.arange(1, 3 * HUB_DEGREE + 1)
    hub = pattern(np.ones((1, len(weights)))).scaled(columns=weights)
    reached = everything(frontier(np.ones((1, 1)), top_k).hop(hub), 1, len(weights))
    assert_array_equal(reached[0], np.where(weights > len(weights) - top_k, weights, 0))
    assert thinned(csr_array(np.array([[1, 3, 2], [5, 0, 0]])), 2).toarray().tolist() == [[0, 3, 2], [5, 0, 0]]


def test_a_matrix_from_other_nodes_is_refused():
    with pytest.raises(ValueError, match="cannot hop"):
        frontier(np.ones((1, 3))).hop(pattern(np.ones((4, 4))))


def test_dense_rows_refuse_a_matrix_that_is_scaled_by_row():
    with pytest.raises(ValueError, match="by column alone"):
        DenseRows.of(frontier(np.ones((1, 2))), Buffers(2)).hop(pattern(np.eye(2)).normalised(1, 1))


@given(seeds)
def test_ridge_weights_solve_the_normal_equations(seed):
    rng = np.random.default_rng(seed)
    pattern, scale = sparse(rng, 12, 25) != 0, rng.uniform(0.1, 1, 25)
    atoms, targets, penalties = pattern * scale, sparse(rng, 4, 25), rng.uniform(1, 5, 12)
    products = targets @ atoms.T * (rng.random((4, 12)) < 0.7)
    scaled = Matrix(csr_array(pattern)).scaled(columns=scale)
    found = ridge_weights(frontier(products).without(np.arange(4)), scaled, penalties, 30)
    for row, weights in enumerate(everything(found, 4, 12)):
        used = (products[row] != 0) & (np.arange(12) != row)
        exact = np.linalg.solve(atoms[used] @ atoms[used].T + np.diag(penalties[used]), products[row, used])
        assert_allclose(weights[used], exact, atol=1e-4)
        assert not weights[~used].any()
