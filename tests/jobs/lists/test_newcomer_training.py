"""What a newcomer's ranker learns from must not tell its answers."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.datasets.words import load_word_index
from citehop.jobs.lists.newcomer_training import NewcomerConfig, draft_rehearsals, gather, reader_rehearsals
from citehop.models.overlay import COLUMNS, Overlay
from citehop.models.profiles import Profile
from citehop.models.rehearsals import without_papers
from citehop.models.retrieval import Retriever
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Snapshot


@pytest.fixture(scope="module")
def noise():
    """A bibliography whose later papers cite the first 100 at random, with random authors and words."""
    rng = np.random.default_rng(0)

    def drawn(prefix, among, count, between):
        return [between.join(f"{prefix}{n}" for n in rng.choice(among, count, replace=False)) for _ in range(500)]

    table = pd.DataFrame({"id": [f"P{n}" for n in range(500)], "year": 2000 + np.arange(500) // 50})
    table = table.assign(title=drawn("word", 80, 5, " "), authors=drawn("Writer", 200, 2, "; "))
    return table.assign(references=[""] * 100 + drawn("P", 100, 6, "; ")[100:])


def test_a_graph_without_some_papers_is_that_of_a_bibliography_without_them(noise, tmp_path):
    def edges(store, graph):
        authors, papers = (np.array(store.ids[side].ids.to_pylist()) for side in ("author", "paper"))
        ends = {"reads": (authors, papers), "cites": (papers, papers), "coauthors": (authors, authors)}
        named = {}
        for name in RELATIONS:
            sources, targets = ends.get(name, (authors, papers))
            source, target = getattr(graph, name).tocoo().coords
            named[name] = set(zip(sources[source], targets[target], strict=True))
        return named

    whole, earlier = Store(tmp_path / "whole"), Store(tmp_path / "earlier")
    jobs.ingest(noise, store=whole, text_model="none")
    jobs.ingest(noise[noise.year < 2007], store=earlier, text_model="none")
    graph = whole.graph()
    assert edges(whole, without_papers(graph, graph.years >= 2007)) == edges(earlier, earlier.graph())


def test_what_drafts_learn_from_is_the_same_whatever_is_cited_and_clicked_later(noise, tmp_path):
    def features(name, seed):
        rng, table = np.random.default_rng(seed), noise[:300].copy()
        is_latest = table.year == 2005
        table.loc[is_latest, "references"] = rng.permutation(table.references[is_latest])
        readers = table.authors[:50].str.split("; ").str[0]
        clicks = pd.DataFrame({"author": readers, "paper": rng.choice(table.id[:100], 50), "time": "2005-02-01"})
        jobs.ingest(table, reads=clicks, store=tmp_path / name, text_model="none")
        store = Store(tmp_path / name).pinned()
        past, exists, _ = next(draft_rehearsals(store, Snapshot(), NewcomerConfig(), by_time=True))
        overlay = Overlay(past, load_word_index(store), Retriever(past), exists)
        draft = Profile.drafting(past, table.title[299], authors=np.arange(1, 20), references=[1, 2])
        return overlay.describe(overlay.place(draft, exists), np.flatnonzero(exists).astype(np.int32))

    np.testing.assert_array_equal(features("one", seed=1), features("other", seed=2))


@pytest.fixture(scope="module")
def noisy(noise, tmp_path_factory):
    path = tmp_path_factory.mktemp("noisy") / "store"
    jobs.ingest(noise, store=path, text_model="none")
    return Store(path).pinned()


@pytest.mark.parametrize("by_time", [True, False])
@pytest.mark.parametrize("rehearse", [draft_rehearsals, reader_rehearsals])
def test_no_feature_tells_random_references_from_the_other_citable_papers(noisy, rehearse, by_time):
    config = NewcomerConfig(lists=100, negative_share=1)
    lists = gather(noisy, rehearse(noisy, Snapshot(), config, by_time), config)
    table = pd.DataFrame(lists.features, columns=COLUMNS)
    is_citable = (table.paper_references == 0).to_numpy()
    of_list = np.arange(len(lists.sizes)).repeat(lists.sizes)[is_citable]
    standing = table[is_citable].groupby(of_list).rank(pct=True)
    standing -= standing.groupby(of_list).transform("mean")
    assert lists.labels.sum() > 300
    # A feature that held the answers would put them 0.5 above the mean.
    assert standing[lists.labels[is_citable]].mean().abs().max() < 0.1
