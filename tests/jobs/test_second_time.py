"""What was dear to work out is kept: the same question gets the same answer without it, and other data does not."""

import pandas as pd
import pytest

from citehop import jobs
from citehop.jobs.events.evaluating import Evaluation
from citehop.jobs.pairs.calibrating import Calibrator
from citehop.jobs.views import spectral


def refuse(*_, **__):
    raise RuntimeError("worked out again")


def test_the_default_decision_is_kept_until_the_pairs_change(store, monkeypatch):
    jobs.train("counts", trees=5, folds=2, store=store)
    first = jobs.score("counts", store=store)
    monkeypatch.setattr(Calibrator, "cut", refuse)
    again = jobs.score("counts", store=store)
    assert (again.summary, again.table) == (first.summary, first.table)

    jobs.add_pairs("test", first.table.select(["author", "paper"])[:500], store=store)
    with pytest.raises(RuntimeError, match="again"):
        jobs.score("counts", store=store)


def test_an_evaluation_is_kept_until_a_setting_changes(tmp_path, monkeypatch):
    times = pd.Series(range(600))
    events = pd.DataFrame({"src": times % 20, "dst": 50 + times % 40, "time": times})
    first = jobs.rank(events, trees=5, store=tmp_path).summary
    monkeypatch.setattr(Evaluation, "judge", refuse)
    again = jobs.rank(events, trees=5, store=tmp_path).summary
    assert (again.validation, again.test) == (first.validation, first.test)
    with pytest.raises(RuntimeError, match="again"):
        jobs.rank(events, trees=5, update_every=7, store=tmp_path)


def test_any_pair_finds_the_smooth_directions_in_the_store(store, monkeypatch):
    stored = jobs.export("spectral", store=store).slice(7, 1).to_pylist()[0]
    monkeypatch.setattr(spectral, "smooth_directions", refuse)
    query = "SELECT features('spectral', ?, ?, true)['spectral_context']"
    assert jobs.sql(query, [stored["author"], stored["paper"]], store=store)[0][0].as_py() == stored["spectral_context"]

    jobs.ingest(reads=pd.DataFrame({"author": [10**6], "paper": [1]}), store=store)
    monkeypatch.undo()
    jobs.materialize("spectral", store=store)
    assert [fitted.name for fitted in store.manifest.fitted.values()].count("spectral") == 1
