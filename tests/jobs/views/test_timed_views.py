"""The point-in-time views, against definitions that filter the event list anew for every key."""

from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import csr_array
from scipy.stats import rankdata

from citehop.engine.dense.list_scores import percentiles, z_scores
from citehop.engine.temporal.nearby import shortlists
from citehop.jobs.views import factors, history, offers, social
from citehop.jobs.views._timed import history_of
from citehop.schemas.graph import Block, Events, Graph

NODES = 7
node = st.integers(1, NODES - 1)
event_lists = st.lists(st.tuples(node, node, st.integers(0, 24).map(lambda tick: tick / 2)), max_size=60)


def graph_of(rows):
    table = pd.DataFrame(rows, columns=["author", "paper", "time"]).astype({"author": int, "paper": int, "time": float})
    table = table.groupby(["time", "author", "paper"]).size().reset_index()
    events = Events(*(table[column].to_numpy() for column in ("author", "paper", "time", 0)))
    empty = csr_array((NODES, NODES), dtype=np.float32)
    return Graph(empty, empty, empty, empty, events=events, shared_ids=True)


def columns_at(rows, time, horizon=None):
    """Both views, for every source and destination, the unknown one too."""
    context, (author, paper) = SimpleNamespace(graph=graph_of(rows)), np.divmod(np.arange(NODES**2), NODES)
    keys = {"time": np.full(NODES**2, float(time)), "horizon": None if horizon is None else np.full(NODES**2, horizon)}
    own = history.declare("history", history.Params()).prepare(context)(Block(author, paper, **keys))
    others = social.declare("social", social.Params()).prepare(context)(Block(author, paper, features=own, **keys))
    return {name: values.reshape(NODES, NODES) for name, values in {**own, **others}.items()}


@given(event_lists, event_lists, st.integers(0, 12))
def test_events_at_or_after_the_query_change_nothing(rows, others, time):
    past = [row for row in rows if row[2] < time]
    changed = past + [(source, target, time + later // 4) for source, target, later in others]
    whole = columns_at(rows, time)
    for variant in (past, changed):
        for name, values in columns_at(variant, time).items():
            assert_array_equal(values, whole[name], name)

    def retrieved(some):
        indexed = history_of(graph_of(some))
        known = np.full(NODES, np.searchsorted(indexed.time, time))
        return shortlists(indexed, np.arange(NODES), known, 4, friends=False)

    assert_array_equal(retrieved(changed), retrieved(past))


@given(event_lists)
def test_a_horizon_freezes_history_while_time_goes_on(rows):
    frozen = columns_at(rows, 11, horizon=6.0)
    for name, values in columns_at([row for row in rows if row[2] < 6], 11).items():
        assert_array_equal(values, frozen[name], name)


@given(event_lists, node, node)
def test_columns_match_their_definitions(rows, source, target):
    now, past = 9, sorted((time, u, v) for u, v, time in rows if time < 9)
    distinct = sorted(set(past))

    def times(by=None, at=None):
        return [time for time, u, v in past if by in (None, u) and at in (None, v)]

    def age(some, which=-1):
        return now - some[which] if some else np.nan

    walks = {u: [v for _, by, v in distinct if by == u] for u in range(NODES)}
    latest = list(dict.fromkeys(reversed(walks[source])))
    steps = [step for walk in walks.values() for step in pairwise(walk) if step[0] != step[1]]
    pair, pulls = sorted(set(times(source, target))), [((now - t) ** -0.5, v) for t, u, v in distinct if u == source]
    expected = {
        "pair_count": len(times(source, target)),
        "pair_age": age(pair),
        "pair_first_age": age(pair, 0),
        "pair_gap": pair[-1] - pair[-2] if len(pair) > 1 else np.nan,
        "source_events": len(times(source)),
        "source_partners": len(latest),
        "source_age": age(times(source)),
        "destination_events": len(times(at=target)),
        "destination_partners": sum(target in walk for walk in walks.values()),
        "destination_age": age(times(at=target)),
        "destination_first_age": age(times(at=target), 0),
        "visit_order": latest.index(target) + 1 if target in latest else np.nan,
        "visit_activation": sum(pull for pull, v in pulls if v == target) / (sum(pull for pull, _ in pulls) or 1),
        "transitions": steps.count((latest[0], target)) if latest else 0,
        "reverse_count": len(times(target, source)),
        "reverse_age": age(times(target, source)),
        "destination_sent": len(times(target)),
        **{
            f"popularity_{life}": sum(0.5 ** (sum(t > time for t, *_ in distinct) / life) for time in times(at=target))
            for life in (32, 256, 131_072)
        },
    }
    columns = columns_at(rows, now)
    for name, value in expected.items():
        assert_allclose(columns[name][source, target], value, rtol=1e-4, err_msg=name)


def test_sessions_cooccurrence_and_friends_on_paper():
    rows = [(1, 2, 0), (1, 2, 1), (1, 3, 2), (1, 3, 100), (1, 2, 101), (4, 2, 102), (4, 5, 103), (3, 6, 104)]
    columns = columns_at(rows, 105)
    assert columns["session_events"][1, 2] == 2
    assert columns["session_count"][1].tolist() == [0, 0, 1, 1, 0, 0, 0]
    assert np.flatnonzero(columns["cooccurrence"][1]).tolist() == [5]
    assert np.flatnonzero(columns["friend_support"][1]).tolist() == [1, 4, 6]
    assert columns["destination_events_since"][1, 2] == columns["pair_returns"][1, 2] == 1
    assert columns["last_visitor_events"][6, 3] == 4


@pytest.mark.parametrize("length", [1, 7, 100, 1500])
def test_z_scores_and_percentiles_match_scipy(length):
    values = np.random.default_rng(length).integers(-9, 9, (3, length)).astype(np.float32)
    values[1, 1::3], values[2] = np.nan, 0.1
    starts = np.arange(4) * length
    ranks = (rankdata(values, axis=1, nan_policy="omit") - 0.5) / np.isfinite(values).sum(1, keepdims=True)
    assert_allclose(percentiles(values.ravel(), starts), ranks.ravel(), rtol=1e-6)
    exact = values.astype(np.float64)
    z = (exact - np.nanmean(exact, 1, keepdims=True)) / np.maximum(np.nanstd(exact, 1, keepdims=True), 1e-6)
    assert_allclose(z_scores(values.ravel(), starts), z.ravel(), atol=1e-5)


def test_offers_count_every_list():
    block = Block(np.array([1, 1, 2, 2, 3, 3]), np.array([1, 2, 1, 3, 1, 3]), np.array([0.0, 0, 5, 5, 10, 10]))
    context = SimpleNamespace(graph=graph_of([]), keys=lambda: [block])
    columns = offers.declare("offers", offers.Params()).prepare(context)(block)
    assert_allclose(columns["offer_rate"], [1.5, 0.5, 1.5, 1, 1.5, 1])
    assert_allclose(columns["offer_rate_now"], 1.5)
    assert_allclose(columns["offer_earlier_share"], [0, 0, 0, -1 / 3, 0, -1 / 6], atol=1e-6)


def test_factors_of_full_rank_give_the_normalised_reads_back():
    reads = np.random.default_rng(0).random((9, 12)) < 0.3
    graph = Graph(csr_array(reads * 2.0), csr_array((12, 12)), csr_array((9, 9)), csr_array((9, 12)))
    context = SimpleNamespace(graph=graph, fitted=lambda _, __, fit: fit())
    scores = factors.declare("factors", factors.Params()).prepare(context)(Block(*np.divmod(np.arange(108), 12)))
    expected = reads / np.sqrt(np.outer(reads.sum(1) + 5, reads.sum(0) + 5))
    assert_allclose(scores["factor_score"], expected.ravel(), atol=1e-5)
