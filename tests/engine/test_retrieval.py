import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from citehop.engine.sparse.retrieval import Pattern, Vector, closest, collect, fuse, look_up, spread

WIDTH = 30


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def dense(rng):
    """With an empty row, a full row and a full column."""
    matrix = (rng.random((20, WIDTH)) < 0.2).astype(float)
    matrix[1], matrix[:, 2], matrix[0] = 1, 1, 0
    return matrix


def whole(vector):
    assert len(set(vector.indices)) == len(vector.indices)
    return look_up(vector, np.arange(WIDTH), WIDTH)


def test_spread_is_a_product(dense, rng):
    rows, weights = rng.permutation(20)[:8], np.r_[0, rng.random(7)]
    assert_allclose(whole(spread(Vector(rows, weights), Pattern(csr_array(dense)))), weights @ dense[rows], 1e-6)


def test_fuse_scales_by_the_best_that_is_not_banned(rng):
    parts = rng.random((3, WIDTH)) * (rng.random((3, WIDTH)) < 0.5)
    parts[2], weights, banned = 0, np.array([1, 0.5, 2]), parts.argmax(axis=1)
    fused, largest = fuse([Vector(np.flatnonzero(part), part[part > 0]) for part in parts], weights, banned, WIDTH)
    parts[:, banned] = 0
    assert_allclose(largest, parts.max(axis=1), 1e-6)
    assert_allclose(whole(fused), weights[:2] @ np.sqrt(parts[:2] / largest[:2, None]), 1e-5)


def test_collect_sums_and_takes_maxima(dense, rng):
    columns, values = rng.permutation(WIDTH)[:12], rng.random((12, 3))
    terms = dense[:, columns, None] * values
    expected = np.c_[terms.sum(axis=1), terms.max(axis=1)].T
    assert_allclose(collect(Pattern(csr_array(dense)), np.arange(20), columns, values), expected, 1e-6)


def test_closest_matches_the_dense_definition(dense, rng):
    among, degree = rng.permutation(20)[:7], dense.sum(axis=1)
    others = np.delete(dense, 5, axis=1)
    shared = others @ others[among].T
    cosine = np.sort(shared / np.sqrt(np.outer(degree + 1, degree[among] + 1)))
    given, implies = (shared / (degree[among] + 2)).max(axis=1), shared.max(axis=1) / (degree + 2)
    expected = [cosine[:, -1], cosine[:, -3:].sum(axis=1), (cosine**2).sum(axis=1), given, implies]
    assert_allclose(closest(Pattern(csr_array(dense)), np.arange(20), among, 5), expected, 1e-5)


def test_top_keeps_ties():
    assert Vector(np.arange(4), np.array([1.0, 3, 2, 2])).top(2).indices.tolist() == [1, 2, 3]
