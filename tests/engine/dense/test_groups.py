import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.dense.groups import Groups
from citehop.schemas.graph import Block

SIZES = [0, 1, 2, 3, 7, 16, 33, 100, 257]
TOPS, PERCENTS, LEVELS = np.array([1, 5]), np.array([0, 30, 100]), np.array([0.0, 0.4])


@pytest.fixture(scope="module")
def case():
    """A group of each size, and 70 keys for each that are in no group."""
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((400, 11)).astype(np.float32)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    members = np.array([np.r_[rng.permutation(330) < size, np.zeros(70, bool)] for size in SIZES])
    block = Block(np.arange(len(SIZES)).repeat(70), np.tile(np.arange(330, 400), len(SIZES)))
    return vectors, members, Groups(vectors, csr_array(members)), block


def test_statistics_match_numpy(case):
    vectors, members, groups, block = case
    found = np.r_[groups.nearest_and_crowd(block), groups.summary(block, TOPS, PERCENTS, LEVELS)]
    assert not found[:, block.author == 0].any()
    for group in range(1, len(SIZES)):
        own = vectors[members[group]].astype(float)
        products = np.sort(own @ vectors[330:].T, axis=0)
        positive, mean = np.maximum(products, 0), products.mean(axis=0)
        to_others = ((own @ own.T).sum(axis=1) - 1) / max(len(own) - 1, 1)
        expected = [
            *(positive.max(axis=0), (positive**4).sum(axis=0), mean, products.std(axis=0)),
            *((to_others[:, None] < mean).mean(axis=0), np.full(70, to_others.mean())),
            *(products[-top:].mean(axis=0) for top in TOPS),
            *np.percentile(products, PERCENTS, axis=0),
            *((products > level).mean(axis=0) for level in LEVELS),
        ]
        assert_allclose(found[:, block.author == group], expected, atol=1e-5)


def test_a_key_has_the_same_values_whatever_is_asked_with_it(case):
    _, _, groups, block = case
    some = np.arange(len(block)) % 23 == 0
    assert_array_equal(groups.nearest_and_crowd(block.where(some)), groups.nearest_and_crowd(block)[:, some])
    alone, together = (groups.summary(own, TOPS, PERCENTS, LEVELS) for own in (block.where(some), block))
    assert_array_equal(alone, together[:, some])


def test_an_index_outside_the_vectors_is_refused(case):
    with pytest.raises(IndexError):
        case[2].nearest_and_crowd(Block(np.array([1]), np.array([400])))
