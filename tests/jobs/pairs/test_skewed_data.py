"""The default decision, on graphs in which most nodes are unlike those that are asked about."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs

QUICK = {"features": "counts", "trees": 60, "learning_rate": 0.15, "min_leaf_rows": 20, "holdouts": 3}
RNG = np.random.default_rng(0)
CROWDS = {
    "nobody": {"author": [], "paper": []},
    "one read each": {"author": 1000 + np.arange(5000), "paper": RNG.integers(600, size=5000)},
    "two reads each": {"author": 1000 + np.arange(10_000) // 2, "paper": RNG.integers(600, size=10_000)},
    "five who read most": {"author": 990 + np.arange(4800) % 5, "paper": RNG.integers(600, size=4800)},
    "one who reads all": {"author": 999, "paper": np.arange(50_000)},
}


@pytest.fixture(scope="module")
def communities():
    """Reads within ten communities, and a labelled test of their readers alone."""
    rng, author = np.random.default_rng(1), np.arange(300).repeat(25)
    at_home = rng.integers(60, size=len(author)) * 10 + author % 10
    paper = np.where(rng.random(len(author)) < 0.9, at_home, rng.integers(600, size=len(author)))
    reads = pd.DataFrame({"author": author, "paper": paper}).drop_duplicates().sample(frac=1, random_state=0)
    drawn = pd.DataFrame({"author": rng.integers(300, size=900), "paper": rng.integers(600, size=900)})
    negatives = drawn.merge(reads.assign(label=1), how="left").query("label != 1")[:700]
    return reads[700:], pd.concat([reads[:700].assign(label=1), negatives.assign(label=0)])


@pytest.mark.parametrize("crowd", CROWDS)
def test_the_default_cut_is_near_the_best(communities, crowd, tmp_path):
    reads, test = communities
    reads = pd.concat([reads, pd.DataFrame(CROWDS[crowd], dtype=np.int64)])
    found = jobs.run(reads=reads, test=test, store=tmp_path / "store", **QUICK).summary["score"]
    assert found["f1"] > found["best_f1"] - 0.02 > 0.75
    if crowd != "one who reads all":  # beside that one's papers, the test's are picked for their popularity
        assert not found["drift"]


def test_the_share_is_found_where_popularity_is_all_that_tells(tmp_path):
    rng, appeal = np.random.default_rng(0), np.arange(1, 2001) ** -0.8
    papers = rng.choice(2000, 20_000, p=appeal / appeal.sum())
    reads = pd.DataFrame({"author": rng.integers(800, size=20_000), "paper": papers}).drop_duplicates()
    drawn = pd.DataFrame({"author": rng.integers(800, size=4000), "paper": rng.integers(2000, size=4000)})
    test = pd.concat([reads[:1000].assign(label=1), drawn.merge(reads.assign(label=1), how="left").fillna(0)])
    found = jobs.run(reads=reads[1000:], test=test, store=tmp_path / "store", **QUICK).summary["score"]
    assert found["f1"] > found["best_f1"] - 0.02


def test_a_nearly_full_catalogue_gets_a_model(tmp_path):
    author, paper = np.nonzero(np.random.default_rng(0).random((300, 50)) < 0.92)
    found = jobs.run(reads=pd.DataFrame({"author": author, "paper": paper}), store=tmp_path / "store", **QUICK)
    assert len(found.summary["train"]["pairs"]) == 3
    assert found.summary["train"]["auc"] == pytest.approx(0.5, abs=0.06)
