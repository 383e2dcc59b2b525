"""Imports are most of the time of a short command, so each loads only the libraries that it uses."""

import shutil
import subprocess
import sys

import pandas as pd
import pytest

from citehop import jobs
from citehop.jobs.features import stamps
from citehop.jobs.views import counts

SLOW = {"duckdb", "joblib", "lightgbm", "matplotlib", "numba", "pandas", "scipy.sparse", "scipy.stats", "sklearn"}
SLOW |= {"torch", "numba.cpython.heapq"}  # the last is a part of numba's compiler
NANOSECONDS = "SELECT TIMESTAMP_NS '2020-01-01 00:00:00.123456789'"
PROGRAM = """
import sys
from citehop.jobs.cli import launch
try:
    launch()
finally:
    print(*sys.modules)
"""


def slow_imports(*words):
    done = subprocess.run([sys.executable, "-c", PROGRAM, *map(str, words)], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return SLOW.intersection(done.stdout.splitlines()[-1].split())


def state_of_counts(path):
    return jobs.status(store=path, to="pandas").set_index(["kind", "name"]).state["view", "test.counts"]


@pytest.fixture(scope="module")
def trained(ingested, tmp_path_factory):
    """With every kernel of the commands below compiled."""
    path = shutil.copytree(ingested, tmp_path_factory.mktemp("trained") / "store")
    jobs.run(features="counts", trees=3, folds=2, store=path)
    jobs.recommend(17, features="counts", trees=3, lists=50, store=path)
    jobs.explain(17, 42, model="counts", store=path)
    return path


@pytest.mark.parametrize(
    ("words", "allowed"),
    [
        (["status"], set()),
        (["sql", "SELECT count(*) FROM test.counts"], {"duckdb"}),
        (["sql", NANOSECONDS], {"duckdb", "pandas"}),
        (["sql", NANOSECONDS, "--json"], {"duckdb", "pandas"}),
        (["recommend", 17], {"numba", "scipy.sparse"}),
        (["explain", 17, 42, "--model", "counts"], {"numba", "scipy.sparse"}),
    ],
)
def test_a_short_command_imports_only_what_it_uses(trained, words, allowed):
    assert slow_imports(*words, "--store", trained) == allowed


def test_an_ingest_leaves_status_as_light_as_it_was(trained, tmp_path):
    path = shutil.copytree(trained, tmp_path / "store")
    jobs.ingest(reads=pd.DataFrame({"author": [10**6], "paper": [1]}), store=path)
    assert slow_imports("status", "--store", path) == set()
    assert state_of_counts(path) == "stale"


def test_periods_in_parquet_are_dates_to_a_process_that_has_not_used_pandas(tmp_path):
    weeks = pd.period_range("2024-01-01", periods=2, freq="W")
    pd.DataFrame({"author": 1, "paper": [1, 2], "time": weeks}).to_parquet(tmp_path / "reads.parquet")
    pd.DataFrame({"paper": [1, 2], "added": weeks}).to_parquet(tmp_path / "papers.parquet")
    files = "--reads", tmp_path / "reads.parquet", "--papers", tmp_path / "papers.parquet"
    slow_imports("ingest", *files, "--store", tmp_path / "store")
    query = "SELECT time, epoch(added) AS added FROM reads JOIN papers USING (paper) ORDER BY paper"
    starts = [week.start_time.timestamp() for week in weeks]
    assert jobs.sql(query, store=tmp_path / "store").to_pydict() == {"time": starts, "added": starts}


def test_a_remembered_declaration_ends_with_an_upgrade(trained, monkeypatch):
    monkeypatch.setattr(stamps, "_SOURCE", "other code, with the same view")
    assert state_of_counts(trained) == "fresh"
    monkeypatch.setattr(counts, "_COLUMNS", {**counts._COLUMNS, "new": "A further column"})
    assert state_of_counts(trained) == "stale"


@pytest.mark.parametrize("first", ["import pyarrow; pyarrow.array([1]); assert 'pandas' not in sys.modules", "pass"])
def test_arrow_knows_pandas_once_that_is_imported(first):
    program = f"""
import sys
from citehop.jobs.cli._pandas import import_pandas_only_for_use
import_pandas_only_for_use()
{first}
import pandas, pyarrow
assert pyarrow.array(pandas.Series([1.0, None])).null_count == 1  # a NaN is missing only if it comes from pandas
assert pyarrow.table(pandas.DataFrame({{"a": [1]}})).num_rows == 1
"""
    subprocess.run([sys.executable, "-c", program], check=True)
