import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.retrieval import closest, fuse, pool_lanes

WIDTH = 30
EVERY_ROW = Asked.of(np.array([0, 20]), np.arange(20))


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


@pytest.fixture
def dense(rng):
    """With an empty row, a full row and a full column."""
    matrix = (rng.random((20, WIDTH)) < 0.2).astype(float)
    matrix[1], matrix[:, 2], matrix[0] = 1, 1, 0
    return matrix


def test_fuse_scales_by_the_best_that_is_not_banned(rng):
    parts = rng.random((3, WIDTH)) * (rng.random((3, WIDTH)) < 0.5)
    parts[2], weights, banned = 0, np.array([1, 0.5, 2]), parts.argmax(axis=1)
    fused, largest = fuse([Frontier.of(np.flatnonzero(part), part[part > 0], WIDTH) for part in parts], weights, banned)
    parts[:, banned] = 0
    assert_allclose(largest, parts.max(axis=1), 1e-6)
    assert_allclose(
        np.bincount(fused.nodes, fused.values, WIDTH), weights[:2] @ np.sqrt(parts[:2] / largest[:2, None]), 1e-5
    )


def test_pooling_sums_and_takes_maxima(dense, rng):
    columns, values = rng.permutation(WIDTH)[:12], rng.random((12, 3))
    terms = dense[:, columns[1:], None] * values[1:]
    expected = np.c_[terms.sum(axis=1), terms.max(axis=1)].T
    front, lanes = Frontier.of(columns, np.ones(12), WIDTH), np.ascontiguousarray(values.T, np.float32)
    assert_allclose(pool_lanes(front, lanes, Matrix(csr_array(dense)), EVERY_ROW, columns[:1]), expected, 1e-6)


def test_closest_matches_the_dense_definition(dense, rng):
    among, degree = rng.permutation(20)[:7], dense.sum(axis=1)
    others = np.delete(dense, 5, axis=1)
    shared = others @ others[among].T
    cosine = np.sort(shared / np.sqrt(np.outer(degree + 1, degree[among] + 1)))
    given, implies = (shared / (degree[among] + 2)).max(axis=1), shared.max(axis=1) / (degree + 2)
    expected = [cosine[:, -1], cosine[:, -3:].sum(axis=1), (cosine**2).sum(axis=1), given, implies]
    found = closest(Frontier.of(among, np.ones(7), 20), Matrix(csr_array(dense)), EVERY_ROW, np.array([5]))
    assert_allclose(found, expected, 1e-5)
