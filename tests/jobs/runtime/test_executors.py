"""A task must survive being sent to another process, so it may hold arrays but not the store."""

import pickle

import cloudpickle
import pytest

from citehop import jobs
from citehop.jobs.runtime import executors


@pytest.fixture
def sent(monkeypatch):
    """Every task runs from a pickled copy, as on Ray. The list holds the copies."""
    in_threads, copies = executors._in_threads, []

    def from_a_copy(work, numbers):
        copies.append(pickle.loads(cloudpickle.dumps(work)))
        return in_threads(copies[-1], numbers)

    monkeypatch.setattr(executors, "_in_threads", from_a_copy)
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
