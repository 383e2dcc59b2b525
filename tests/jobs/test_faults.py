import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import pyarrow as pa
import pytest
from soak import STEPS, Soak

from citehop import jobs
from citehop.featurestore import Store, features, pairsets
from citehop.featurestore.outputs import write_output
from citehop.schemas.errors import DamagedFileError, LimitError

CITEHOP = Path(sys.executable).with_name("citehop")


@pytest.fixture(scope="module")
def soak(tmp_path_factory):
    return Soak(tmp_path_factory.mktemp("soak"))


@pytest.mark.parametrize("step", STEPS)
def test_a_rerun_after_sigkill_equals_an_undisturbed_run(soak, step):
    assert any([soak.kill_and_rerun(step, seed) for seed in range(2)])  # noqa: C419 (both must run)


def test_ctrl_c_ends_a_busy_job_without_a_traceback(store):
    command = [CITEHOP, "train", "counts", "--trees", "100000", "-v", "--store", store.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as job:
        assert any(line.startswith("Training") for line in job.stderr)
        job.send_signal(signal.SIGINT)
        assert job.wait(20) == 130
        assert job.stderr.read().endswith("Interrupted. Run the same command again to go on from here.\n")
    assert "counts" not in store.manifest.models
    assert jobs.materialize("counts", pairs="holdout", store=store)["computed"] == {}


def test_ctrl_c_leaves_no_copy_of_the_store_in_the_temporary_folder(store, tmp_path):
    (temporary := tmp_path / "temporary").mkdir()
    (pairs := tmp_path / "pairs.csv").write_text("author,paper\n1,2\n")
    command = [CITEHOP, "export", "default", "--pairs", pairs, "--out", tmp_path / "out.csv", "--store", store.path]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | {"TMPDIR": temporary}) as job:
        assert any(line.startswith("Pair set") for line in job.stderr)
        job.send_signal(signal.SIGINT)
        assert job.wait(20) == 130
    assert not list(temporary.glob("citehop-*"))


def test_a_write_that_the_disk_refuses_loses_nothing(store, ingested, tmp_path):
    jobs.materialize("counts", store=store)
    before = store.manifest

    def small_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (20_000, 20_000))

    for job in (["materialize", "highorder"], ["export", "counts", "--out", tmp_path / "out.csv"]):
        done = subprocess.run(
            [CITEHOP, *job, "--store", store.path], preexec_fn=small_files, capture_output=True, text=True
        )
        assert (done.returncode, "Traceback" in done.stderr, "too large" in done.stderr) == (2, False, True), (
            done.stderr
        )
    assert store.manifest.features == before.features
    assert not [*tmp_path.rglob("*.citehop-tmp"), *tmp_path.glob("out.csv")]
    undisturbed = shutil.copytree(ingested, tmp_path / "undisturbed")
    assert jobs.export("highorder", store=store).equals(jobs.export("highorder", store=undisturbed))


def test_a_long_write_stops_early_if_it_will_not_fit(store, monkeypatch):
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 2)
    jobs.add_pairs("many", store.sql("SELECT author, paper FROM test.pairs"), store=store)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(free=50_000))
    with pytest.raises(LimitError, match="MB free"):
        jobs.materialize("counts", pairs="many", store=store, threads=1)
    assert len(list(store.path.glob("features/*/*"))) == 4


def test_a_read_only_store_serves_readers_and_refuses_writers(store):
    jobs.materialize("counts", store=store)
    # Root writes anywhere unless it gives that right up.
    modest = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    subprocess.run(["chmod", "-R", "a-w", store.path], check=True)
    try:
        query, write = (
            subprocess.run([*modest, CITEHOP, *job, "--store", store.path], capture_output=True, text=True)
            for job in (["sql", "SELECT count(*) FROM test.counts"], ["materialize", "highorder"])
        )
    finally:
        subprocess.run(["chmod", "-R", "u+w", store.path], check=True)
    assert str(store.manifest.pairs["test"].distinct) in query.stdout
    assert (write.returncode, "cannot be written" in write.stderr) == (2, True), write.stderr


def test_kernels_run_where_no_cache_folder_is_writable(monkeypatch):
    from numba.core import caching

    from citehop.engine.compiling import kernel

    def refuse(_):
        raise PermissionError

    monkeypatch.setattr(caching._CacheLocator, "ensure_cache_path", refuse)
    assert kernel(lambda value: value + 1)(1) == 2


def test_two_writers_take_turns(store):
    writers = [
        subprocess.Popen([CITEHOP, "materialize", view, "-q", "--store", store.path])
        for view in ("counts", "highorder")
    ]
    assert [writer.wait() for writer in writers] == [0, 0]
    assert all(store.manifest.is_fresh("test", view) for view in ("counts", "highorder"))


def constant_view(store, value):
    jobs.define(lambda graph, block: {"c": block.paper * 0 + value}, name="c", columns={"c": "c"}, store=store)
    jobs.materialize("c", store=store)


def test_a_reader_whose_version_is_collected_reads_the_next_one_whole(store, monkeypatch):
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 20)
    jobs.add_pairs("test", store.sql("SELECT author, paper FROM test.pairs"), store=store)
    constant_view(store, 1)
    read_part, rewritten = features.read_part, threading.Event()

    def rewrite_in_mid_read(files, pair_set, number):
        if number == 3 and not rewritten.is_set():
            rewritten.set()
            constant_view(Store(store.path), 2)
            assert jobs.gc(store=store.path)["files"] > 5
        return read_part(files, pair_set, number)

    monkeypatch.setattr(features, "read_part", rewrite_in_mid_read)
    assert store.features("c", "test")["c"].value_counts().to_dict() == {2: 3000}


def test_sql_sees_one_version_whole_during_rewrites_and_gc(store, monkeypatch):
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 20)
    pairs = store.sql("SELECT author, paper FROM test.pairs")
    jobs.add_pairs("test", pairs, store=store)

    def rewrite():
        for rows in [2000, 3000] * 4:
            jobs.add_pairs("test", pairs[:rows], store=store.path)
            jobs.gc(store=store.path)

    writer, seen = threading.Thread(target=rewrite), set()
    writer.start()
    while writer.is_alive():
        seen.add(len(store.sql("FROM test.pairs")))
    assert seen == {2000, 3000}


@pytest.mark.parametrize("damage", ["truncated", "altered", "missing"])
def test_verify_names_damaged_files_and_the_next_run_rebuilds_them(course_folder, tmp_path, cli, damage):
    run = (
        "run",
        course_folder,
        "--features",
        "counts",
        "--trees",
        5,
        "--scores",
        tmp_path / "out.csv",
        "--store",
        tmp_path / "s",
    )
    cli(*run)
    store, expected = Store(tmp_path / "s"), (tmp_path / "out.csv").read_bytes()
    cli("verify", "--store", store.path)
    one_each = {owner: file for file, owner in store.manifest.files().items() if owner != "table runs"}
    for file in one_each.values():
        data = (store.path / file).read_bytes()
        (store.path / file).unlink()
        if damage != "missing":
            (store.path / file).write_bytes(
                data[:-9] if damage == "truncated" else data[:40] + bytes([data[40] ^ 1]) + data[41:]
            )
    printed = cli("verify", "--store", store.path, status=1).stdout
    assert all(file in printed for file in one_each.values())
    with pytest.raises(DamagedFileError):
        store.features("counts", "test")
    cli(*run)
    cli("verify", "--store", store.path)
    assert (tmp_path / "out.csv").read_bytes() == expected


def test_gc_removes_only_what_citehop_wrote_and_nothing_refers_to(store, cli):
    for value in (1, 2):
        constant_view(store, value)
    mine = [store.path / "notes.txt", store.path / "features" / "mine.parquet"]
    for path in [*mine, store.path / ".left.citehop-tmp"]:
        path.write_text("x")
    assert jobs.gc(store=store, dry_run=True) == jobs.gc(store=store) != jobs.gc(store=store)
    left = {
        path for path in store.path.rglob("*") if path.is_file() and path.name not in ("manifest.json", "write.lock")
    }
    assert left == {*mine, *(store.path / file for file in store.manifest.files())}
    assert cli("drop", "pairs", "test", "--store", store.path).stdout.splitlines() == ["pair set test", "view test.c"]
    assert jobs.gc(store=store)["files"] == 1  # the pair set itself stays restorable
    assert jobs.gc(store=store, keep=0)["files"] == 2


def test_an_output_appears_whole_or_not_at_all(tmp_path):
    (tmp_path / "out.csv").write_text("old")

    def pieces():
        yield pa.table({"a": [1]})
        raise RuntimeError

    with pytest.raises(RuntimeError):
        write_output(tmp_path / "out.csv", pieces())
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out.csv": "old"}


def test_a_graph_past_the_memory_budget_is_refused_before_it_is_loaded(store, cli):
    with store.editing() as draft:
        draft.dataset.rows["reads"] = 10**8
    assert (
        "budget is 1.0 GiB" in cli("materialize", "counts", "--memory", "1GiB", "--store", store.path, status=2).stderr
    )
    assert "--memory" in cli("materialize", "counts", "--memory", "lots", "--store", store.path, status=2).stderr
