"""What the server prepares only at the first request must not need files that are gone by then."""

import shutil

import pandas as pd
import pytest

import citehop
from citehop.data.scholarly import generate

pytest.importorskip("fastapi")

from citehop.jobs.server.answers import Answers
from citehop.jobs.server.frozen import FrozenStore
from citehop.jobs.server.requests import ListRequest


def test_a_first_list_for_liked_papers_outlasts_the_files(tmp_path):
    graph = generate(60, 400, seed=1)
    reads = pd.DataFrame(graph.reads, columns=["author", "paper"])
    citehop.ingest(reads=reads, cites=pd.DataFrame(graph.cites, columns=["citing", "cited"]), store=tmp_path)
    store, request = citehop.Store(tmp_path), ListRequest(like=[str(reads["paper"][0])])
    early, late = (Answers(FrozenStore(store, store.manifest), "version") for _ in range(2))
    late.warm_up([])
    _, expected = early.recommend(request)

    for folder in ("dataset", "matrices", "sources"):
        shutil.rmtree(tmp_path / folder)
    _, found = late.recommend(request)
    assert len(found) == 10 and found.equals(expected)
