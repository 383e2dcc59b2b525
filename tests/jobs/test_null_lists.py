"""Where there is nothing to learn, lists and rankings must be as good as chance and no better."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.lists.judging import judging_split

LISTS = {"trees": 20, "learning_rate": 0.2, "min_leaf_rows": 20, "lists": 300, "candidates": 2000}
RANKER = {"trees": 20, "learning_rate": 0.2, "training_lists": 1000, "keep": 0}
TOP = 100


def random_reads(rng, authors=300, papers=1200, count=3000):
    """So sparse that many papers have one reader, and would have none once that read is hidden."""
    ends = {"author": rng.integers(authors, size=count), "paper": rng.integers(papers, size=count) + authors}
    return pd.DataFrame(ends).drop_duplicates()


def random_bibliography(rng, count=600):
    """References to works outside it, so that no paper is the likelier for its age."""
    return pd.DataFrame(
        {
            "id": [f"p{number}" for number in range(count)],
            "title": "A title",
            "year": 2000 + np.arange(count) * 10 // count,
            "authors": [f"a{number}" for number in rng.integers(80, size=count)],
            "references": [";".join(f"w{work}" for work in rng.choice(1200, 5)) for _ in range(count)],
        }
    )


def assert_chance(hits, expected):
    assert expected > 15
    assert abs(hits - expected) < 3.5 * expected**0.5


@pytest.mark.parametrize(
    ("data", "protocol"),
    [
        ("reads", "random"),
        ("reads", "year"),
        *(("bibliography", protocol) for protocol in ("random", "year", "bfmr", "bfmr_loose")),
    ],
)
def test_topn_finds_random_reads_by_chance(tmp_path, data, protocol):
    rng, store = np.random.default_rng(1), Store(tmp_path / "store")
    if data == "reads":
        reads = random_reads(rng)
        jobs.ingest(reads=reads.assign(time=rng.integers(5000, size=len(reads))), store=store)
    else:
        jobs.ingest(random_bibliography(rng), text_model="none", store=store)
    figures = jobs.topn(protocol=protocol, top=TOP, share=0.2, store=store, **LISTS)
    split = judging_split(store, protocol, share=0.2)
    # Any paper that has been read is as likely as another to be read again.
    read = split.graph.reads.sum(axis=0) > 0
    assert not split.truth[:, ~read].nnz
    assert_chance(figures[f"precision@{TOP}"] * TOP * figures["authors"], figures["true_pairs"] * TOP / read.sum())


def test_recommend_finds_withheld_random_reads_by_chance(tmp_path):
    reads = random_reads(np.random.default_rng(2))
    given, withheld = reads[:2400], reads[2400:]
    jobs.ingest(reads=given, store=tmp_path)
    recommender = jobs.recommender(store=tmp_path, **LISTS)
    assert recommender.model.boosters
    lists = recommender.recommend_all(TOP)
    findable = withheld.author.isin(given.author) & withheld.paper.isin(given.paper)
    assert_chance(len(lists.merge(withheld, on=["author", "paper"])), findable.sum() * TOP / given.paper.nunique())


def test_topn_finds_a_scrambled_future_by_chance(tmp_path):
    rng = np.random.default_rng(3)
    author, year = rng.integers(200, size=4000), rng.integers(2010, 2016, size=4000)
    paper = rng.integers(80, size=4000) * 10 + author % 10 + 1000
    figures = {}
    for name, papers in {"real": paper, "scrambled": np.where(year == 2015, rng.permutation(paper), paper)}.items():
        reads = pd.DataFrame({"author": author, "paper": papers, "date": [f"{at}-06-01" for at in year]})
        jobs.ingest(reads=reads, store=tmp_path / name)
        figures[name] = jobs.topn(year=2015, top=40, store=tmp_path / name, **{**LISTS, "candidates": 100})
    assert figures["real"]["recall@40"] > 0.4
    scrambled = figures["scrambled"]
    assert_chance(scrambled["precision@40"] * 40 * scrambled["authors"], scrambled["true_pairs"] * 40 / 775)


@pytest.mark.parametrize("past", ["random", "habitual"])
def test_rank_orders_a_random_future_by_chance(tmp_path, past):
    rng, count, targets = np.random.default_rng(4), 4000, 50
    source, target = rng.integers(100, size=count), rng.integers(targets, size=count)
    if past == "habitual":
        target[:3400] = (source[:3400] + target[:3400] % 3) % targets
    events = pd.DataFrame({"src": source, "dst": target + 1000, "time": np.arange(count)})

    def chance(width):
        return np.mean(1 / np.arange(1, width + 1))

    assert jobs.rank(events, store=tmp_path, **RANKER).summary["test"]["mrr"] == pytest.approx(chance(50), abs=0.025)
    # The queries are events that the store holds, and each list starts with the true destination.
    lists = (target[3400:, None] + 5 * np.arange(10)) % targets + 1000
    queries = events[3400:][["src", "time"]].assign(**{f"c{at + 1}": lists[:, at] for at in range(10)})
    scores = jobs.rank(queries=queries, store=tmp_path, lists="random", **RANKER).table.to_pandas()
    scores += 1e-9 * rng.random(scores.shape)  # ties fall at random
    assert np.mean(1 / scores.rank(axis=1, ascending=False).c1) == pytest.approx(chance(10), abs=0.04)


def test_nobody_is_listed_to_themselves(tmp_path):
    rng = np.random.default_rng(5)
    follower = rng.integers(100, size=1500)
    follows = pd.DataFrame({"src": follower, "dst": (follower + rng.choice([-3, -2, -1, 1, 2, 3], 1500)) % 100})
    jobs.ingest(reads=follows, store=tmp_path / "people")
    lists = jobs.recommender(store=tmp_path / "people", trees=5, lists=50).recommend_all(100)
    assert not (lists.author == lists.paper).any()
    # User 7 may well want item 7.
    jobs.ingest(reads=pd.DataFrame(rng.integers(100, size=(1500, 2))), store=tmp_path / "items")
    lists = jobs.recommender(store=tmp_path / "items", trees=5, lists=50).recommend_all(100)
    assert (lists.author == lists.paper).sum() > 50
