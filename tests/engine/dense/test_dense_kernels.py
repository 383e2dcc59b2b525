import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array, random_array

from citehop.engine.dense.dots import cross_dots, pair_dots, pair_geometry
from citehop.engine.dense.percentiles import count_below
from citehop.engine.dense.rows import add_rows
from citehop.engine.dense.skipgram import train_on_walks
from citehop.engine.sparse.cir import SIMILARITIES, common_interacted_ratio
from citehop.engine.sparse.membership import has_entries
from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import use_threads

seeds = st.integers(0, 1000)


@given(seeds, st.sampled_from([1, 7, 8, 16, 64, 77, 136]), st.sampled_from([0, 0.2]))
def test_spmm_matches_scipy(seed, width, density):
    rng = np.random.default_rng(seed)
    matrix = random_array((13, 9), density=density, format="csr", dtype=np.float32, rng=rng)
    dense, plus = rng.normal(size=(9, width)), rng.normal(size=(13, width))
    assert_allclose(spmm(matrix, dense), matrix @ dense, atol=1e-5)
    assert_allclose(spmm(matrix, dense, scale=3, plus=plus, times=-2), 3 * matrix @ dense - 2 * plus, atol=1e-5)


def test_spmm_is_the_same_in_pieces():
    rng = np.random.default_rng(0)
    matrix, dense = random_array((3000, 500), density=0.05, format="csr", rng=rng), rng.normal(size=(500, 128))
    with use_threads(1):
        alone = spmm(matrix, dense)
    with use_threads(3):
        assert_array_equal(spmm(matrix, dense), alone)
    assert_allclose(alone, matrix @ dense, atol=1e-4)


@given(seeds, st.sampled_from([2, 10, 64]), st.integers(0, 9), st.integers(1, 5))
def test_dots_match_numpy_and_ignore_their_company(seed, width, n, m):
    rng = np.random.default_rng(seed)
    left, right = rng.normal(size=(2, 12, width))
    rows, columns = rng.integers(12, size=n), rng.integers(12, size=m)
    crossed = cross_dots(left, right, rows, columns)
    assert_allclose(crossed, left[rows] @ right[columns].T, atol=1e-5)
    assert_array_equal(cross_dots(left, right, rows[1:], columns[-1:]), crossed[1:, -1:])
    assert_allclose(pair_dots(left, right, rows, rows[::-1]), (left[rows] * right[rows[::-1]]).sum(1), atol=1e-5)


def test_an_index_out_of_range_is_refused():
    with pytest.raises(IndexError):
        pair_dots(np.ones((2, 8)), np.ones((2, 8)), np.array([0]), np.array([2]))


def test_geometry_of_a_pair_done_by_hand():
    left, right = np.array([[3, -4, 9, 9], [0, 0, 9, 9]]), np.array([[9, 9, 0, 1]])
    found = pair_geometry(left, right, np.array([0, 1]), np.array([0, 0]))
    expected = {"dot": [-4, 0], "cos": [-0.8, 0], "hadamard": [2, 0], "absdiff": [4, 0.5], "l2": [34**0.5, 1]}
    for name, values in expected.items():
        assert_allclose(found[name], values, rtol=1e-6)


@given(seeds, st.integers(1, 40))
def test_ties_count_half(seed, width):
    rng = np.random.default_rng(seed)
    references, values = np.sort(rng.integers(6, size=(3, width))), rng.integers(-1, 8, size=45)
    own = references[np.repeat([0, 2], [20, 25])]
    expected = (own < values[:, None]).sum(1) + (own == values[:, None]).sum(1) / 2
    assert_array_equal(count_below(references, np.array([0, 20, 20, 45]), values), expected)


@given(seeds, st.sampled_from(SIMILARITIES), st.sampled_from([(12, 0.3), (200, 0.005)]))
def test_cir_matches_the_dense_definition(seed, similarity, shape):
    upper = np.triu(np.random.default_rng(seed).random((shape[0],) * 2) < shape[1], 1)
    linked = (upper | upper.T).astype(float)
    shared, degree = linked @ linked, np.maximum(linked.sum(1), 1)
    sums, products = degree[:, None] + degree, degree[:, None] * degree
    alike = shared / {"jc": sums - shared, "sc": np.sqrt(products), "cn": 1, "lhn": products}[similarity]
    expected = linked * (linked @ alike) / degree[:, None]
    assert_allclose(common_interacted_ratio(csr_array(linked), similarity).toarray(), expected, rtol=1e-5)


@pytest.mark.parametrize("drawn", [1, 5, 9])
def test_skipgram_steps_match_numpy(drawn):
    rng = np.random.default_rng(drawn)
    inputs, outputs = rng.normal(0, 0.3, (2, 30, 24)).astype(np.float32)
    walks = np.array([rng.permutation(30)[:7] for _ in range(4)], np.int32)
    walks[1, 4:], walks[2, 1:] = -1, -1
    reaches, negatives = rng.integers(1, 4, (4, 7), np.int32), rng.integers(0, 30, (4, 7, drawn), np.int32)
    expected_in, expected_out = inputs.astype(float), outputs.astype(float)
    for walk, reach, noise in zip(walks, reaches, negatives, strict=True):
        walk = walk[walk >= 0]
        for i, centre in enumerate(walk):
            context = np.r_[walk[max(i - reach[i], 0) : i], walk[i + 1 : i + reach[i] + 1]]
            # The kernel takes the centre and five negatives together, and then six negatives at a time.
            for is_first, group in ((True, noise[i, :5]), (False, noise[i, 5:])):
                targets = np.r_[[centre] * is_first, group[group != centre]].astype(int)
                x, y = expected_in[context], expected_out[targets]
                step = 0.1 * ((targets == centre) - 1 / (1 + np.exp(-x @ y.T)))
                expected_in[context] += step @ y
                np.add.at(expected_out, targets, step.T @ x)
    train_on_walks(inputs, outputs, walks, reaches, negatives, 0.1)
    assert_allclose(inputs, expected_in, atol=3e-4)
    assert_allclose(outputs, expected_out, atol=3e-4)


@given(seeds, st.sampled_from([1, 20, 64]), st.sampled_from([0, 50]))
def test_added_rows_match_numpy(seed, width, count):
    rng = np.random.default_rng(seed)
    target, source = rng.random((9, width), np.float32), rng.random((5, width), np.float32)
    into, taken, weights = rng.integers(9, size=count), rng.integers(5, size=count), rng.random(count)
    expected = target.astype(float)
    np.add.at(expected, into, weights[:, None] * source[taken])
    add_rows(target, into, source, taken, weights)
    assert_allclose(target, expected, rtol=1e-5)
    with pytest.raises(IndexError):
        add_rows(target, np.array([0]), source, np.array([5]), 1)


@given(seeds, st.sampled_from([0, 0.3, 1]))
def test_membership_matches_the_dense_matrix(seed, density):
    matrix = random_array((7, 11), density=density, format="csr", rng=seed).sorted_indices()
    rows, columns = np.divmod(np.arange(77), 11)
    assert_array_equal(has_entries(matrix, rows, columns), matrix.toarray().ravel() != 0)
