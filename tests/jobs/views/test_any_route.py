"""A value depends on the snapshot and the key alone: not on the threads, nor on the pairs that come with it."""

import shutil

import numpy as np
import pandas as pd
import pytest
from threadpoolctl import threadpool_limits

from citehop import jobs
from citehop.engine.threads import use_threads

AUTHORS, PAPERS = 120, 1200


@pytest.fixture(scope="module")
def unused_store(tmp_path_factory):
    rng, folder = np.random.default_rng(0), tmp_path_factory.mktemp("routes") / "store"

    def edges(columns, sizes):
        return pd.DataFrame(rng.integers(0, sizes, (3000, 2)), columns=columns)

    content = pd.DataFrame(rng.standard_normal((PAPERS, 150))).add_prefix("x").assign(paper=np.arange(PAPERS))
    reads, cites = edges(["author", "paper"], (AUTHORS, PAPERS)), edges(["citing", "cited"], PAPERS)
    jobs.ingest(reads=reads, cites=cites, content=content, store=folder)
    return folder


@pytest.mark.parametrize("features", ["default", "recommend"])
def test_a_pair_gets_the_same_bits_on_any_threads_and_in_any_company(unused_store, tmp_path, features):
    pairs = pd.DataFrame(np.random.default_rng(1).integers(0, (AUTHORS, PAPERS), (600, 2)), columns=["author", "paper"])

    def values(route, asked, threads):
        store = shutil.copytree(unused_store, tmp_path / route)  # so that it fits everything itself
        return jobs.export(features, pairs=asked, to="pandas", threads=threads, store=store)

    expected = values("one thread", pairs, 1)
    pd.testing.assert_frame_equal(values("two threads", pairs, 2), expected, check_exact=True)
    with use_threads(1), threadpool_limits(2):  # with no --threads, BLAS has as many as there are cores
        few = values("few pairs", pairs[:40], None)
    pd.testing.assert_frame_equal(few, expected[:40], check_exact=True)
