"""A task must survive being sent to another process, so it may hold arrays but not the store."""

import pickle
import shutil

import cloudpickle
import pandas as pd
import pytest

from citehop import jobs
from citehop.data.events import generate_events
from citehop.jobs.runtime import executors
from citehop.schemas.errors import ConfigError


@pytest.fixture
def sent(monkeypatch):
    """Every task runs from a pickled copy, as on Ray. The list holds the copies."""
    in_threads, copies = executors._in_threads, []

    def from_a_copy(work, numbers):
        copies.append(pickle.loads(cloudpickle.dumps(work)))
        return in_threads(copies[-1], numbers)

    monkeypatch.setattr(executors, "_in_threads", from_a_copy)
    monkeypatch.setattr(executors, "_on_ray", from_a_copy)
    monkeypatch.setattr(executors, "require_extra", lambda *_: None)
    return copies


@pytest.mark.parametrize("features", ["default", "recommend"])
def test_the_built_in_views_can_be_sent(store, sent, features):
    computed = jobs.materialize(features, store=store)["computed"]
    assert len(sent) == len(computed) > 3


def test_a_cross_fitted_set_can_be_trained_on_and_scored_elsewhere(store, sent):
    rows = store.sql("SELECT author, paper, paper % 2 AS label FROM reads WHERE author % 5 < 2")
    jobs.add_pairs("many", rows, store=store)
    jobs.train("counts", pairs="many", trees=3, store=store)
    assert jobs.score("counts", pairs="many", store=store).summary["trained_on"] == len(rows)
    assert len(sent) > 4


def test_a_recommender_can_be_trained_and_asked_elsewhere(store, sent, tmp_path):
    local = shutil.copytree(store.path, tmp_path / "local")
    settings = {"all": True, "lists": 100, "candidates": 40, "exclude": pd.DataFrame({"author": [3], "paper": [5]})}
    expected = jobs.recommend(store=local, **settings)
    assert not sent
    assert jobs.recommend(store=store, executor="ray", **settings).equals(expected)
    assert len(sent) >= 2  # the training lists, and everyone's
    with pytest.raises(ConfigError, match="on this machine"):
        jobs.recommend(like=[5], store=store, executor="ray")


def test_a_ranker_can_be_trained_and_judged_elsewhere(sent, tmp_path):
    events = pd.DataFrame(dict(zip(("src", "dst", "time"), generate_events(1500, 100, 200), strict=True)))
    settings = {"trees": 5, "shortlist": 16, "keep": 0}
    expected = jobs.rank(events, store=tmp_path / "local", **settings).summary
    assert not sent
    found = jobs.rank(events, store=tmp_path / "elsewhere", executor="ray", **settings).summary
    assert [found[part] for part in ("validation", "test")] == [expected[part] for part in ("validation", "test")]
    assert len(sent) >= 4  # training, stopping, and both judgements
