"""What a newcomer's ranker learns from must not tell its answers."""

import numpy as np
import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.lists.newcomer_training import NewcomerConfig, draft_rehearsals, gather, reader_rehearsals
from citehop.models.overlay import COLUMNS
from citehop.models.rehearsals import without_papers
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
