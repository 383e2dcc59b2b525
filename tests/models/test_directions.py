import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import eye_array

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.models.directions import BAND_COLUMNS, LowPass, in_bands

PAPERS, READS = 200, np.array([3, 50, 120])
VECTORS = np.linalg.qr(np.random.default_rng(0).normal(size=(PAPERS, 160)))[0].astype(np.float32)


def scores(vectors, bands):
    papers, lists = np.arange(PAPERS), Matrix(eye_array(PAPERS, format="csr"))
    low_pass = LowPass(in_bands(papers, vectors, bands), lists, np.ones(PAPERS, np.float32))
    columns = low_pass.describe(Frontier.ones([READS], PAPERS), Asked.of(np.array([0, PAPERS]), papers))
    return columns[:: len(BAND_COLUMNS)]


@pytest.mark.parametrize("bands", [[8], [32, 33], [32, 128, 160]])
def test_a_band_fades_about_its_end_and_the_last_keeps_all(bands):
    vectors = VECTORS[:, : bands[-1]]
    for band, found in zip(bands, scores(vectors, bands), strict=True):
        passed = np.interp(np.arange(bands[-1]) + 0.5, [band - 16, band + 16], [1, 0]) if band < bands[-1] else 1
        assert_allclose(found, (vectors * passed) @ vectors[READS].sum(axis=0), atol=1e-5)


def test_scores_hardly_move_when_the_directions_at_a_bands_end_change_places():
    swapped = VECTORS[:, np.r_[:31, 32, 31, 33:160]]
    before, after = scores(VECTORS, [32, 160])[0], scores(swapped, [32, 160])[0]
    assert np.linalg.norm(after - before) < 0.02 * np.linalg.norm(before)
