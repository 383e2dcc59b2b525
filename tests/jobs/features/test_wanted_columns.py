"""A view computes and stores the columns that are wanted, and adds others later."""

import shutil

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

from citehop import jobs
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.schemas.errors import QueryError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Snapshot
from citehop.schemas.view import selective_view


@pytest.fixture
def asked(store):
    """Defines the view `three`, and lists the columns that it is asked for."""
    calls = []

    def prepare(context, wanted):
        calls.append(list(wanted))
        return lambda block: {column: block.paper * ord(column) for column in wanted}

    jobs.define(selective_view("three", dict.fromkeys("abc", "A multiple"), prepare, {}), store=store)
    return calls


def test_columns_are_added_without_computing_the_others_again(store, asked):
    for features in ("three.c", "three.a", "three.c", "three"):
        jobs.materialize(features, store=store)
    assert asked == [["c"], ["a"], ["b"]]
    table = store.sql("FROM test.three", to="pandas")
    assert list(table.columns) == ["author", "paper", "a", "b", "c"]
    assert np.array_equal(table.a * ord("c"), table.c * ord("a"))


@pytest.mark.parametrize(
    "read",
    [
        lambda store: store.sql("SELECT rc3_und FROM test.highorder"),
        lambda store: jobs.sql("SELECT h.RC3_UND AS rc3_und FROM test.highorder h", store=store.path, to="pandas"),
        lambda store: store.features("highorder", "test"),
        lambda store: jobs.export("highorder", store=store, to="pandas"),
    ],
)
def test_a_reader_gets_the_columns_that_no_job_has_wanted_yet(store, read):
    jobs.materialize("highorder.rc2_fwd", store=store)
    assert store.sql("FROM test.highorder", to="arrow").column_names == ["author", "paper", "rc2_fwd"]
    assert read(store).rc3_und.any()
    assert store.sql("FROM test.highorder", to="arrow").num_columns == 2 + 69


def test_a_mistyped_column_computes_nothing(store):
    jobs.materialize("highorder.rc2_fwd", store=store)
    with pytest.raises(QueryError, match="rc9_und"):
        store.sql("SELECT rc9_und FROM test.highorder")
    assert store.manifest.stored_columns("test", "highorder") == ["rc2_fwd"]


def test_a_damaged_part_is_not_carried_over(store, asked):
    jobs.materialize("three.a", store=store)
    (store.path / store.manifest.features["test"]["three"].parts[0]).write_bytes(b"torn")
    jobs.materialize("three.b", store=store)
    assert asked == [["a"], ["a", "b"]]


def test_stale_columns_are_not_carried_over(store, asked, tmp_path):
    jobs.materialize("three.a", store=store)
    jobs.add_pairs("test", pd.DataFrame({"author": [1, 2], "paper": [3, 4]}), store=store)
    jobs.materialize("three.b", store=store)
    assert store.sql("FROM test.three", to="arrow").column_names == ["author", "paper", "b"]


def test_a_cross_fitted_set_gains_columns_too(store, tmp_path):
    reads = store.sql("SELECT author, paper, (paper % 2)::INT AS label FROM reads", to="pandas")
    jobs.add_pairs("own", reads, store=store)
    assert len(store.pinned().groups("own").snapshots) > 1
    at_once = Store(shutil.copytree(store.path, tmp_path / "at_once"))
    jobs.materialize("counts.app_ratio", pairs="own", store=store)
    in_two_steps = jobs.export("counts", pairs="own", store=store, to="pandas")
    assert_frame_equal(in_two_steps, jobs.export("counts", pairs="own", store=at_once, to="pandas"))


@pytest.mark.parametrize("view", ["counts", "highorder"])
def test_each_column_alone_equals_the_whole_view(ingested, view):
    store = Store(ingested)
    runner, catalog = ViewRunner(store, Snapshot()), Catalog(store)
    block = Block(*np.divmod(np.arange(1000, 3000, dtype=np.int32), 200))
    columns = catalog.select(view)[view]
    whole = OnDemand(runner, catalog, {view: columns})(block)
    for column, values in zip(columns, whole, strict=True):
        assert np.array_equal(OnDemand(runner, catalog, {view: [column]})(block)[0], values), column


def test_a_query_gets_a_set_whose_views_are_stored_in_part(store, tmp_path):
    (tmp_path / "sets.toml").write_text('[sets]\nfew = ["counts.aap"]\nother = ["counts.apap"]\n')
    jobs.define(tmp_path / "sets.toml", store=store)
    jobs.materialize("few", store=store)
    assert store.sql("FROM test.other").apap.any()
