"""No slip loses what a user gave: restoring, refused commands, and copied projects."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

from citehop import jobs
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError, DamagedFileError, InputError, QueryError, StaleError, StoreError

VIEW = '[views.mine]\nkind = "python"\nfile = "mine.py"\nfunction = "f"\ncolumns = { v = "v" }\n'
CODE = 'import numpy as np\ndef f(graph, block):\n    return {"v": np.full(len(block.author), %d.0)}\n'


@pytest.fixture(autouse=True)
def _in_a_project(tmp_path, monkeypatch):
    (tmp_path / "project").mkdir()
    monkeypatch.chdir(tmp_path / "project")


def edges(path, papers):
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    Path(path).write_text("author,paper\n" + "".join(f"{paper % 3},{paper}\n" for paper in papers))
    return path


def column(query, store="citehop-store"):
    return jobs.sql(query, store=store).column(0).to_pylist()


def papers(store="citehop-store", table="reads"):
    return column(f"SELECT paper FROM {table} ORDER BY 1", store)


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file() and path.suffix != ".lock"}


def test_a_replaced_dataset_outlives_its_file_and_gc_and_restoring_can_be_undone(cli):
    jobs.ingest(edges("a.csv", [1, 2]))
    Path("a.csv").unlink()
    jobs.ingest(edges("b.csv", [3]), replace=True)
    jobs.gc()
    listed = json.loads(cli("restore", "--list", "--json").stdout)
    assert [(row["version"], row["state"], row["sources"], row["reads"]) for row in listed] == [
        (1, "restorable", "a.csv", 2),
        (2, "current", "b.csv", 1),
    ]
    cli("restore")
    assert papers() == [1, 2]
    cli("restore")
    assert papers() == [3]
    cli("restore", 1)
    jobs.ingest(edges("c.csv", [4]))
    assert papers() == [1, 2, 4]
    assert "There are: 1, 2, 3, 4, 5." in cli("restore", 9, status=2).stderr


def test_gc_keeps_the_last_datasets_however_often_pair_sets_change():
    for paper in range(4):
        jobs.ingest(edges(f"{paper}.csv", [paper]), replace=True)
    for paper in range(4):
        jobs.add_pairs("mine", edges("pairs.csv", [paper]))
    forecast = jobs.gc(keep=2, dry_run=True)
    assert len(column("FROM versions")) == 7
    assert jobs.gc(keep=2) == forecast
    assert column("SELECT sources FROM versions") == ["1.csv", "2.csv", "3.csv", "3.csv", "3.csv"]
    assert not len(jobs.verify())
    jobs.gc(keep=0)
    assert len(list(Path("citehop-store/sources").iterdir())) == 1
    with pytest.raises(StoreError, match="no earlier version"):
        jobs.restore()


def test_a_damaged_version_is_reported_and_not_restored():
    jobs.ingest(edges("a.csv", [1]))
    file = Store("citehop-store").manifest.dataset.tables["reads"]
    jobs.ingest(edges("b.csv", [2]), replace=True)
    Path("citehop-store", file).unlink()
    assert jobs.verify()["of"].to_pylist() == ["table reads of version 1"]
    with pytest.raises(DamagedFileError, match="Version 1 cannot be restored"):
        jobs.restore()
    assert papers() == [2]


def test_pair_sets_come_back_and_later_ones_stay_unless_they_came_with_another_graph():
    jobs.ingest(edges("a.csv", [1, 2]))
    jobs.add_pairs("mine", edges("pairs.csv", [1]))
    jobs.drop("pairs", "mine")
    jobs.add_pairs("later", edges("pairs.csv", [2]))
    jobs.restore()
    assert (papers(table="mine.pairs"), papers(table="later.pairs")) == ([1], [2])
    jobs.restore()
    assert Store("citehop-store").manifest.pairs.keys() == {"later"}
    jobs.restore()
    jobs.ingest(edges("b.csv", [3]), test=edges("test.csv", [4]), replace=True)
    jobs.restore()
    assert Store("citehop-store").manifest.pairs.keys() == {"mine", "later"}
    jobs.restore()
    assert papers(table="test.pairs") == [4]


def test_a_source_is_dropped_by_name_path_or_folder(cli):
    jobs.ingest(edges("a.csv", [1]), edges("one/day.csv", [2]), edges("two/day.csv", [3, 4]), edges("two/e.csv", [5]))
    assert column("SELECT rows FROM sources") == [1, 1, 2, 1]
    with pytest.raises(ConfigError, match="stands for 2 sources"):
        jobs.drop("source", "day.csv")
    for name, left in [
        ("a.csv", [2, 3, 4, 5]),
        ("one/day.csv", [1, 3, 4, 5]),
        ("two", [1, 2]),
        (column("SELECT name FROM sources")[2], [1, 2, 5]),
    ]:
        cli("drop", "source", name)
        assert papers() == left
        jobs.restore()
    jobs.ingest(cites=pd.DataFrame({"citing": [1], "cited": [2]}))
    with pytest.raises(InputError, match="the other sources make no dataset"):
        jobs.drop("source", ".")


@pytest.mark.parametrize(
    "arguments",
    [
        "run other.csv --test other.csv --features defualt",
        "run other.csv --test other.csv --config absent.toml",
        "run other.csv --test other.csv --config broken.toml",
        "run other.csv --test other.csv --set highorder.topk=5",
        "run other.csv --test other.csv --set highorder.top_k=5 --folds 1",
        "run other.csv --test other.csv --features counts --trees 0",
        "run other.csv --test other.csv --features content",
        "run other.csv --test other.csv --features counts --holdout-share 0.0001",
        "run other.csv --test other.csv --features counts --lightgbm no_such_option=1",
        "rank --set highorder.top_k=5",
        "train defualt --set highorder.top_k=5",
        "train counts --config mine.toml --pairs absent",
        "materialize deepwalk --seed 5 --pairs absent",
        "export counts --set highorder.top_k=5 --out counts.xyz",
        "recommend nobody --set highorder.top_k=5",
        "define mine.toml --set nothing.x=1",
    ],
)
def test_a_refused_command_changes_nothing(store, cli, arguments):
    edges("other.csv", range(30))
    Path("mine.toml").write_text('[sets]\nmine = ["counts"]\n')
    Path("broken.toml").write_text('[sets]\nmine = ["cuonts"]\n')
    before = contents(store.path)
    cli(*arguments.split(), "--store", store.path, status=2)
    assert contents(store.path) == before


@pytest.mark.parametrize(
    "arguments",
    ["run new.csv --scores scores.csv", "rank new.csv --features tempral", "rank new.csv --queries no.csv --out a.csv"],
)
def test_a_refused_command_keeps_the_earlier_events_and_makes_no_store(cli, arguments):
    Path("new.csv").write_text("src,dst,time\n1,2,3\n1,3,4\n")
    cli(*arguments.split(), status=2)
    assert not Path("citehop-store").exists()
    jobs.ingest("new.csv")
    Path("new.csv").write_text("src,dst,time\n5,6,7\n5,8,9\n")
    before = contents("citehop-store")
    cli(*arguments.split(), status=2)
    assert contents("citehop-store") == before


def as_format_1(store):
    """Leave only what the first format recorded."""
    path = Path(store, "manifest.json")
    fields = json.loads(path.read_text()) | {"format": 1}
    del fields["location"], fields["version"], fields["earlier"], fields["dataset"]["build_version"]
    for source in fields["dataset"]["sources"]:
        del source["file_hash"], source["rows"], source["reader_version"]
    path.write_text(json.dumps(fields, ensure_ascii=False))


@pytest.mark.parametrize("first_format", [False, True])
@pytest.mark.parametrize("how", [shutil.copytree, shutil.move])
@pytest.mark.parametrize("whole", [True, False], ids=["project", "store"])
def test_a_store_follows_the_files_that_came_along_and_no_others(tmp_path, monkeypatch, first_format, how, whole):
    Path("mine.toml").write_text(VIEW)
    Path("mine.py").write_text(CODE % 1)
    shared = edges(tmp_path / "shared" / "reads.csv", [20, 21])
    jobs.ingest(edges("data/reads.csv", range(6)), shared, test=edges("test.csv", [1]))
    jobs.define("mine.toml")
    if first_format:
        as_format_1("citehop-store")
    monkeypatch.chdir(tmp_path)
    store = tmp_path / "elsewhere" / "citehop-store"
    how(*(("project", store.parent) if whole else ("project/citehop-store", store)))
    project = store.parent if whole else tmp_path / "project"

    (project / "mine.py").write_text(CODE % 2)
    assert jobs.export("mine", store=store)["v"].to_pylist() == [2]
    jobs.ingest(edges(project / "data/reads.csv", range(2)), edges(shared, [20]), store=store)
    assert papers(store) == [0, 1, 20]
    jobs.restore(store=store)
    assert column("SELECT path FROM sources", store) == [str(project / "data/reads.csv"), str(shared)]


def test_a_copy_that_has_been_worked_in_never_goes_back_to_the_original(monkeypatch):
    jobs.ingest(edges("a.csv", [1]))
    monkeypatch.chdir(shutil.copytree(".", "../copy"))
    jobs.ingest("a.csv")
    Path("a.csv").unlink()
    assert column("SELECT path FROM sources") == [str(Path("a.csv").resolve())]


def test_what_an_earlier_citehop_read_and_built_is_done_again_but_not_twice(monkeypatch):
    jobs.ingest(edges("a.csv", [1, 2]))
    jobs.ingest(edges("b.csv", [1, 2, 3]), store="misread")
    # As if the earlier reader had taken one row too many from a.csv.
    with Store("misread").editing() as draft:
        right = Store("citehop-store").manifest.dataset.sources[0]
        draft.dataset.sources[0] = right.model_copy(update={"tables": draft.dataset.sources[0].tables})
    as_format_1("misread")
    before = contents("misread")
    assert papers("misread") == [1, 2, 3]
    jobs.status(store="misread"), jobs.verify(store="misread")
    assert contents("misread") == before
    jobs.ingest("a.csv", store="misread")
    assert column("SELECT sum(count) FROM reads", "misread") == [2]
    assert json.loads(Path("misread/manifest.json").read_text())["format"] == 2


def test_run_builds_again_what_an_earlier_citehop_built(store):
    with store.editing() as draft:
        del draft.dataset.tables["cites"]
    as_format_1(store.path)
    jobs.run(features="counts", trees=2, store=store)
    assert "cites" in store.manifest.dataset.tables


def test_stale_features_are_read_only_on_request(store, cli):
    made = jobs.export("counts", store=store)
    jobs.ingest(edges("more.csv", range(40)), store=store)
    with pytest.raises(StaleError, match="stale=True"):
        store.features("counts", "test")
    with pytest.raises(QueryError, match="stale=True"):
        store.sql("FROM test.counts")
    assert store.features("counts", "test", stale=True, to="arrow").equals(made)
    counted = cli("sql", "SELECT count(*) FROM test.counts", "--stale", "--format", "csv", "--store", store.path)
    assert int(counted.stdout.split()[1]) == store.manifest.pairs["test"].distinct

    # Other rows of the same number must not be given these values.
    jobs.add_pairs("test", made.select(["paper", "author"]).rename_columns(["author", "paper"]), store=store)
    with pytest.raises(StaleError, match="other rows"):
        store.features("counts", "test", stale=True)
