import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_equal
from scipy.sparse import csr_array

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.overlaps import overlaps
from citehop.engine.sparse.retrieval import fuse, fuse_each

WIDTH = 30


@pytest.fixture(params=range(5))
def rng(request):
    return np.random.default_rng(request.param)


def test_fuse_scales_by_the_best_that_is_not_banned(rng):
    parts = rng.random((3, WIDTH)) * (rng.random((3, WIDTH)) < 0.5)
    parts[2], weights, banned = 0, np.array([1, 0.5, 2]), parts.argmax(axis=1)
    fused, largest = fuse([Frontier.of(np.flatnonzero(part), part[part > 0], WIDTH) for part in parts], weights, banned)
    parts[:, banned] = 0
    assert_allclose(largest, parts.max(axis=1), 1e-6)
    assert_allclose(
        np.bincount(fused.nodes, fused.values, WIDTH), weights[:2] @ np.sqrt(parts[:2] / largest[:2, None]), 1e-5
    )


def test_rows_that_are_fused_together_equal_those_fused_alone(rng):
    parts = csr_array(rng.random((6, WIDTH)) * (rng.random((6, WIDTH)) < 0.4), dtype=np.float32)
    sources = [Frontier.start(Matrix(parts, weighted=True), rows) for rows in np.arange(6).reshape(2, 3)]
    weights, banned = np.array([1, 0.5]), [np.arange(9), np.arange(0), np.arange(WIDTH)]
    together, largest = fuse_each(sources, weights, banned)
    for row, left_out in enumerate(banned):
        alone, own_largest = fuse([source.row(row) for source in sources], weights, left_out)
        assert_equal([*together.row(row).rows, largest[:, row]], [*alone.rows, own_largest])


@pytest.mark.parametrize(("items", "sets", "density"), [(20, 30, 0.2), (150, 200, 0.8)])  # the second fills buffers
def test_overlaps_match_the_dense_definition(rng, items, sets, density):
    holds = (rng.random((items, sets)) < density).astype(float)
    holds[1], holds[:, 2], holds[0] = 1, 1, 0
    own, degree = np.sort(rng.permutation(items)[: items // 3]), holds.sum(axis=1)
    rarity = ((degree + 1) ** -0.5).astype(np.float32)
    sizes = np.c_[holds.sum(axis=0), rarity @ holds].astype(np.float32)
    asked = Asked.of(np.array([0, items]), np.arange(items))
    given = Frontier.ones([own], items), Matrix(csr_array(holds)), rarity, sizes
    sums, maxima, closest = overlaps(*given, asked, np.array([5]))
    alone = overlaps(*given, Asked.of(np.array([0, 1]), np.array([3])), np.array([5]))  # so its sets are the fewer
    assert_equal(alone, [sums[:, [3]], maxima[:, [3]], closest[:, [3]]])

    holds[:, 5] = 0
    size, rare_size = np.maximum(sizes.T, 1e-9)
    met = holds[own].sum(axis=0)
    cosine2, rare2 = met**2 / (size + 1) / len(own), (rarity[own] @ holds[own]) ** 2 / rare_size / rarity[own].sum()
    walk = rarity[own] ** 2 @ holds[own] / size
    terms = np.array([met > 0, cosine2, cosine2**2, rare2, rare2**2, (met / (size + 1)) ** 3, walk])[:, None] * holds
    assert_allclose(sums, terms.sum(axis=2), 1e-5)
    assert_allclose(maxima, terms.max(axis=2), 1e-5)
    shared = holds @ holds[own].T
    cosine = np.sort(shared / np.sqrt(np.outer(degree + 1, degree[own] + 1)))
    given, implies = (shared / (degree[own] + 2)).max(axis=1), shared.max(axis=1) / (degree + 2)
    assert_allclose(closest, [cosine[:, -1], cosine[:, -3:].sum(axis=1), (cosine**2).sum(axis=1), given, implies], 1e-5)
