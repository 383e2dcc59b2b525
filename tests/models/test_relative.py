from typing import get_args

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.sparse import csr_array
from scipy.stats import percentileofscore

from citehop.models.relative import Relative, Statistic, summarise
from citehop.schemas.graph import Block, Graph


@pytest.mark.parametrize("missing", [0, 0.2])
def test_statistics_match_scipy_on_the_reference_sample(missing):
    rng = np.random.default_rng(0)
    table = rng.integers(9, size=(600, 1500)).astype(np.float32)
    table[rng.random(table.shape) < missing], table[1] = np.nan, 4
    empty, reads = csr_array(table.shape), csr_array(np.pad(np.ones((599, 1499)), (1, 0)))

    def produce(block):
        return {"s": table[block.author, block.paper]}

    relative = Relative(
        Graph(reads, csr_array((1500, 1500)), csr_array((600, 600)), empty), produce, {"s": get_args(Statistic)}
    )
    assert len(set(relative.papers)) == 1024 and 0 not in {*relative.papers, *relative.pairs.author}
    block = Block(np.repeat(np.arange(300), 2), rng.integers(1500, size=600))
    found = relative(block, produce(block))
    assert found["s_author_z"][2] == 0 and found["s_author_pct"][2] == 0.5
    for key in (0, 9, 300, 511, 512, 599, *np.flatnonzero(np.isnan(produce(block)["s"]))[:1]):
        value = table[block.author[key], block.paper[key]]
        for scope, sample in (
            ("", produce(relative.pairs)["s"]),
            ("author_", table[block.author[key], relative.papers]),
        ):
            sample = sample[~np.isnan(sample)]
            share = percentileofscore(sample, value, "mean") / 100
            expected = [(value - sample.mean()) / sample.std(), share, 1 + len(sample) * (1 - share)]
            assert_allclose([found[f"s_{scope}{kind}"][key] for kind in ("z", "pct", "rank")], expected, 1e-4, 1e-5)


def test_summaries():
    scores = [np.array([1.0, 0]), np.array([5.0, 0])]
    expected = {"mean": [3, 0], "std": [2, 0], "min": [1, 0], "max": [5, 0], "agreement": [0.5, 0]}
    assert {name: summarise(scores, name, threshold=2).tolist() for name in expected} == expected
