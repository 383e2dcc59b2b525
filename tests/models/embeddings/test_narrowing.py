from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array

from citehop.engine.threads import use_threads
from citehop.models.embeddings.content import unit_content
from citehop.schemas.graph import Graph


@pytest.fixture
def graph():
    """Content of 60 dimensions that lies close to a space of 8. Paper 0 has none."""
    rng, papers = np.random.default_rng(0), 5000
    content = rng.standard_normal((papers, 8)) @ rng.standard_normal((8, 60)) + rng.normal(0, 0.02, (papers, 60))
    content[0] = 0
    none = [csr_array(shape, dtype=np.float32) for shape in ((1, papers), (papers, papers), (1, 1), (1, papers))]
    return Graph(*none, content=content.astype(np.float32))


@pytest.mark.parametrize("centred", [False, True])
def test_narrowed_content_keeps_its_cosines(graph, centred):
    wide, narrow = unit_content(graph, centred=centred), unit_content(graph, centred=centred, dimensions=8)
    assert narrow.shape == (5000, 8) and not narrow[0].any()
    assert_allclose(narrow[-200:] @ narrow[:200].T, wide[-200:] @ wide[:200].T, atol=0.01)


def test_content_that_is_narrow_enough_stays_as_it_is(graph):
    for centred in (True, False):
        assert_array_equal(unit_content(graph, centred=centred, dimensions=60), unit_content(graph, centred=centred))


def test_threads_change_nothing(graph):
    found = []
    for threads in (1, 3):
        with use_threads(threads):
            found.append(unit_content(replace(graph, content=graph.content.copy()), dimensions=16))
    assert_array_equal(*found)
