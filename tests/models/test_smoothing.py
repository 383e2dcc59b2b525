import numpy as np
from numpy.testing import assert_array_equal
from scipy.sparse import random_array

from citehop.engine.sparse.matrix import Matrix
from citehop.engine.threads import use_threads
from citehop.models import smoothing
from citehop.models.draws import scrambled


def test_directions_are_the_same_in_bands_or_whole_and_on_any_threads(monkeypatch):
    nodes = 9000
    edges = random_array((nodes, nodes), density=3e-4, format="csr", rng=np.random.default_rng(0))
    whole, lots = Matrix((edges + edges.T).tocsr()), scrambled(np.arange(nodes, dtype=np.uint64))

    def directions(threads):
        with use_threads(threads):
            return smoothing.smooth_directions(whole, 40, 2, lots)

    in_bands = directions(1)
    assert_array_equal(directions(3), in_bands)
    monkeypatch.setattr(smoothing, "_NODES_IN_CACHE", 0)
    assert_array_equal(directions(3), in_bands)
