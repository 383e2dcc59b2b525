import os
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError

RECIPE = '[views.extra]\nkind = "parquet"\nfile = "extra.parquet"\n'


@pytest.fixture
def project(tmp_path, monkeypatch):
    """A folder, made the current one, with a store and the files that it came from."""
    monkeypatch.chdir(tmp_path)
    Path("data").mkdir()
    Path("data/reads.csv").write_text("author,paper\n1,1\n1,2\n2,2\n2,3\n")
    Path("list.csv").write_text("author,paper\n1,3\n")
    Path("mine.toml").write_text(RECIPE)
    pd.DataFrame({"paper": [1], "price": [2.0]}).to_parquet("extra.parquet")
    jobs.ingest(reads="data/reads.csv")
    jobs.define("mine.toml")
    Path("soft.csv").symlink_to("data/reads.csv")
    Path("hard.csv").hardlink_to("data/reads.csv")
    Path("hard.parquet").hardlink_to(Path("citehop-store", a_stored_file()))
    Path("linked").symlink_to("citehop-store")
    return tmp_path


def a_stored_file():
    return Store("citehop-store").manifest.dataset.tables["reads"]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_no_spelling_of_a_source_or_of_the_stores_files_is_written(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project))
    shutil.copytree("citehop-store", "other")
    before = contents(project)
    sources = ["data/reads.csv", "data/../data/reads.csv", "~/data/reads.csv", "soft.csv", "hard.csv", "extra.parquet"]
    stored = ["linked/manifest.json", "other/manifest.json", f"citehop-store/{a_stored_file()}", "hard.parquet"]
    for path in (*sources, *stored):
        with pytest.raises(ConfigError, match="would overwrite"):
            jobs.sql("SELECT 1", out=path)
        with pytest.raises(ConfigError, match="would overwrite"):
            Store("citehop-store").sql(f"COPY (SELECT 1) TO '{path}'")
    assert contents(project) == before


@pytest.mark.parametrize(
    "command",
    [
        "run list.csv --out list.csv --store new",
        "run data/reads.csv --test list.csv --scores list.csv",
        "run data/reads.csv --config mine.toml --out extra.parquet --store new",
        "run data/reads.csv --out new/manifest.json --store new",
        "run papers --out papers/batch.csv --store new",
        "score --out data/reads.csv",
        "score --scores extra.parquet",
        "export counts --out data/reads.csv",
        "recommend --all --out data/reads.csv",
        "vectors bpr --out extra.parquet",
        "report --out soft.html",
        "rank --queries list.csv --out list.csv",
        "rank --queries list.csv --out new.csv --zip soft.zip",
        "rank list.csv --queries data/reads.csv --out ./list.csv --store new",
    ],
)
def test_every_verb_refuses_before_it_writes(project, cli, command):
    Path("papers").mkdir()
    Path("new").mkdir()
    Path("papers/batch.csv").write_text("id,title,authors,references\na,First,Ann,\nb,Second,Bo,a\n")
    Path("soft.html").symlink_to("mine.toml")
    shutil.make_archive("soft", "zip", "data")
    Path("soft.zip.manifest.json").symlink_to("data/reads.csv")
    before = contents(project)
    assert "would overwrite" in cli(*command.split(), status=2).stderr
    assert contents(project) == before


def test_a_pair_sets_file_is_kept_also_in_a_copy_of_the_project(project, tmp_path_factory):
    jobs.add_pairs("mine", "list.csv")
    copy = shutil.copytree(project, tmp_path_factory.mktemp("copies") / "copy", symlinks=True)
    for folder in (project, copy):
        with pytest.raises(ConfigError, match="pair set 'mine' came from"):
            jobs.export("counts", pairs="mine", out=folder / "list.csv", store=folder / "citehop-store")


def test_a_file_that_an_edit_to_the_toml_names_is_kept(project):
    shutil.copy("extra.parquet", "newer.parquet")
    Path("mine.toml").write_text(RECIPE.replace("extra.parquet", "newer.parquet"))
    with pytest.raises(ConfigError, match="would overwrite"):
        jobs.export("counts", out="newer.parquet")


def test_the_edge_list_of_a_relation_that_is_about_to_be_defined_is_kept(project):
    Path("tags.csv").write_text("paper,tag\n1,graphs\n")
    Path("tags.toml").write_text('[relations.T]\nfrom = "paper"\nto = "tag"\nfile = "tags.csv"\n')
    with pytest.raises(ConfigError, match="would overwrite"):
        jobs.rank(queries="list.csv", config="tags.toml", out="tags.csv")
    shutil.copy("tags.toml", "mine.toml")
    with pytest.raises(ConfigError, match="would overwrite"):
        jobs.sql("SELECT 1", out="tags.csv")


@pytest.mark.parametrize(
    ("query", "parameters"),
    [
        ("FROM 'list.csv'", None),
        ("FROM list.csv", None),
        ("FROM '**/list.csv'", None),
        ("FROM read_csv(['l*.csv'])", None),
        ("FROM read_csv(?)", ["list.csv"]),
    ],
)
def test_a_query_does_not_overwrite_the_file_that_it_reads(project, query, parameters):
    with pytest.raises(ConfigError, match="which this command reads"):
        jobs.sql(query, parameters, out="list.csv")
    with pytest.raises(ConfigError, match="which this command reads"):
        jobs.sql(f"COPY ({query}) TO 'list.csv'", parameters)
    assert jobs.sql(query, parameters, out="result.csv").to_pylist() == [{"author": 1, "paper": 3}]


def test_no_statement_damages_the_store(project):
    before, manifest = contents(project), "citehop-store/manifest.json"
    for query in (
        f"SELECT 'é'; /* TO 'a.csv' */ copy reads\nto -- here\n'{manifest}' (FORMAT csv)",
        f"EXPLAIN ANALYZE COPY reads TO '{manifest}'",
        f"PREPARE later AS COPY reads TO '{manifest}'; EXECUTE later",
        "COPY reads TO ('citehop-store/' || 'manifest.json')",
        f"COPY reads TO 'file://{project}/{manifest}'",
        f'COPY reads TO "{manifest}"',
        "COPY reads TO 'citehop-store/models'",
        *(
            f"COPY reads TO '{folder}' (PARTITION_BY author, OVERWRITE)"
            for folder in (".", "data", "linked", "linked/dataset")
        ),
        "EXPORT DATABASE 'data'",
        "EXPORT DATABASE memory TO 'citehop-store'",
        "ATTACH IF NOT EXISTS 'citehop-store/write.lock' AS own",
        f"PRAGMA enable_profiling = 'json'; SET profiling_output = '{manifest}'; SELECT 1",
    ):
        with pytest.raises(ConfigError, match=r"would overwrite|single quotes"):
            jobs.sql(query)
    assert contents(project) == before


def test_ordinary_files_are_read_and_written_again_and_again(project):
    for _ in range(2):
        jobs.sql("COPY (FROM reads JOIN 'list.csv' USING (author)) TO 'it''s.csv'; FROM 'it''s.csv'")
        jobs.sql("COPY reads TO 'parts' (PARTITION_BY author, OVERWRITE); EXPORT DATABASE 'exported'")
        jobs.sql("ATTACH 'own.db'; CREATE OR REPLACE TABLE own.kept AS FROM reads; DETACH own; ATTACH '' AS memory2")
        jobs.sql("CREATE TABLE t (a INT, b INT); COPY t FROM 'data/reads.csv'; SELECT a AS copy, b AS attach FROM t")
        jobs.sql("SELECT 'note.csv' AS name, 'copy x to y' AS text", out="note.csv")
        jobs.sql("FROM reads", out="citehop-store/mine.csv")
    assert len(pd.read_csv("it's.csv")) == 2
    assert len(pd.read_csv("citehop-store/mine.csv")) == 4


def test_sql_runs_in_utc_wherever_the_machine_is(project):
    query = "SELECT epoch('2020-01-01'::TIMESTAMPTZ)::BIGINT AS at, year(to_timestamp(1577836800)) AS year"
    command = [Path(sys.executable).with_name("citehop"), "sql", query, "--format", "csv"]
    elsewhere = {**os.environ, "TZ": "America/Los_Angeles", "LC_ALL": "th_TH.UTF-8"}
    assert subprocess.check_output(command, env=elsewhere, text=True).split() == ["at,year", "1577836800,2020"]
