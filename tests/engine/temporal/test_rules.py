import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from citehop.engine.dense.list_scores import probability_text, true_ranks
from citehop.engine.temporal.rules import Replay
from citehop.models.folds import evaluation_folds

event = st.tuples(st.integers(0, 9), st.integers(1, 4), st.integers(1, 8))


@given(st.lists(event, min_size=1, max_size=50), st.integers(0, 3))
def test_ranks_match_scoring_every_target(rows, delay):
    distinct, repeats = np.unique(rows, axis=0, return_counts=True)
    time, source, target = distinct.T
    shortlist = np.tile(np.int32([2, 5, 0]), (len(time), 1))
    replay = Replay(source, target, time, repeats)
    ranks, rivals = replay.ranks(np.arange(len(time)), np.searchsorted(time, time - delay), shortlist)
    for number, (now, asker, true) in enumerate(distinct):
        past = [row for row in rows if row[0] < now - delay]
        others = set(target) - {v for t, u, v in rows if (t, u) == (now, asker)}

        def keys(at, asker=asker, true=true, past=past):
            own, anyone = [t for t, u, v in past if (u, v) == (asker, at)], [t for t, _, v in past if v == at]
            recency = (bool(own), max(own or anyone or [-1]))
            return recency, len(anyone), bool(own), (at in (2, 5) and at != true, recency)

        for rule, found in enumerate(ranks):
            truth, rest = keys(true)[rule], [keys(at)[rule] for at in others]
            assert found[number] == 1 + sum(key > truth for key in rest) + sum(key == truth for key in rest) / 2
        assert set(shortlist[number, rivals[number]]) == others & {2, 5}


def test_the_recency_rule_scores_its_known_figure_on_wikipedia(public_data):
    table = pd.read_csv(public_data / "temporal" / "wikipedia.txt", sep=" ", header=None)
    distinct, repeats = np.unique(table[[2, 0, 1]].to_numpy(), axis=0, return_counts=True)
    time, source, target = distinct.T
    test = evaluation_folds(time, repeats, 1)[-1]
    events = np.arange(test.first, test.stop)
    known, nothing = np.searchsorted(time, time[events]), np.zeros((len(events), 1), np.int32)
    ranks, _ = Replay(source, target, time, repeats).ranks(events, known, nothing)
    assert repeats[events].sum() == 23_621
    assert np.mean(1 / ranks.recency) == pytest.approx(0.821, abs=5e-4)


def test_a_tie_counts_half():
    scores, is_true = np.array([3.0, 2, 2, 1, 5, 4]), np.array([0, 1, 0, 0, 0, 0], bool)
    assert_allclose(true_ranks(scores, np.array([0, 4, 6]), is_true), [2.5, np.nan])


def test_probabilities_have_eight_decimals_and_sum_to_one():
    text = probability_text(np.array([[0, 0, 0], [0, 50, 0], np.log([1, 3, 4.0001])])).tobytes().decode()
    assert text.splitlines() == [
        "0.33333334,0.33333333,0.33333333",
        "0.00000000,1.00000000,0.00000000",
        "0.12499843,0.37499531,0.50000626",
    ]
