"""Containers, Windows and macOS, simulated."""

import builtins
import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from citehop import jobs
from citehop.engine import machine
from citehop.featurestore import files
from citehop.models import processes
from citehop.schemas.errors import InputError, MissingExtraError

GIB = 1 << 30


@pytest.fixture
def container(tmp_path, monkeypatch):
    def enter(own, limits):
        for name, text in {"own": own, **limits}.items():
            if text is not None:
                (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
                (tmp_path / name).write_text(f"{text}\n")

    monkeypatch.setattr(machine, "_OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(machine, "_GROUPS", tmp_path)
    return enter


@pytest.mark.parametrize(
    ("own", "limits", "expected"),
    [
        ("0::/", {"memory.max": GIB}, GIB),
        ("0::/job/step", {"job/memory.max": GIB, "job/step/memory.max": "max"}, GIB),
        ("5:cpu:/\n4:memory:/docker/name-on-host", {"memory/memory.limit_in_bytes": GIB}, GIB),
        ("4:memory:/", {"memory/memory.limit_in_bytes": 2**63 - 4096}, None),
        (None, {}, None),
    ],
)
def test_the_budget_follows_a_containers_limit(container, own, limits, expected):
    container(own, limits)
    assert machine.usable_bytes() == (expected or psutil.virtual_memory().total)


@pytest.mark.parametrize(
    ("own", "limits", "expected"),
    [
        ("0::/", {"cpu.max": "250000 100000"}, 3),
        ("0::/job/step", {"job/cpu.max": "50000 100000", "job/step/cpu.max": "max 100000"}, 1),
        ("3:cpu,cpuacct:/docker/name-on-host", {"cpu/cpu.cfs_quota_us": 400_000, "cpu/cpu.cfs_period_us": 100_000}, 4),
        ("3:cpu,cpuacct:/", {"cpu/cpu.cfs_quota_us": -1, "cpu/cpu.cfs_period_us": 100_000}, 64),
        (None, {}, 64),
    ],
)
def test_threads_follow_a_containers_quota(container, monkeypatch, own, limits, expected):
    container(own, limits)
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(64), raising=False)
    assert machine.usable_cores() == expected


def test_threads_follow_a_containers_cores():
    script = "import os; os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])\n"
    script += "from citehop.engine.threads import thread_count; print(thread_count())"
    assert subprocess.check_output([sys.executable, "-c", script]) == b"1\n"


@pytest.fixture
def windows(monkeypatch):
    """A file that this process has open cannot be deleted or replaced."""
    monkeypatch.setattr(files, "_IS_WINDOWS", True)
    unlink, replace = Path.unlink, Path.replace

    def refuse_if_open(path):
        if path in {descriptor.resolve() for descriptor in Path("/proc/self/fd").iterdir() if descriptor.exists()}:
            raise PermissionError(13, "The file is being used by another process", str(path))

    monkeypatch.setattr(Path, "unlink", lambda path, **how: refuse_if_open(path) or unlink(path, **how))
    monkeypatch.setattr(Path, "replace", lambda path, target: refuse_if_open(target) or replace(path, target))


def test_on_windows_a_writer_waits_for_a_reader_of_the_manifest(store, windows, monkeypatch):
    with (store.path / "manifest.json").open() as reader:
        monkeypatch.setattr(files.time, "sleep", lambda _: reader.close())
        jobs.drop("pairs", "test", store=store)
        assert reader.closed
    assert store.manifest.pairs == {}


def test_on_windows_an_output_that_stays_open_is_named_and_kept(store, windows, monkeypatch, tmp_path, cli):
    monkeypatch.setattr(files.time, "sleep", lambda _: None)
    (tmp_path / "open.csv").write_text("old")
    with (tmp_path / "open.csv").open():
        error = cli("sql", "SELECT 1", "--out", tmp_path / "open.csv", "--store", store.path, status=2).stderr
    assert "open.csv: The file is being used" in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir() if path.is_file()} == {"open.csv": "old"}


def test_on_windows_gc_leaves_an_open_file_for_next_time(store, windows):
    jobs.materialize("counts", store=store)
    [part] = store.manifest.features["test"]["counts"].parts
    jobs.drop("view", "counts", store=store)
    with (store.path / part).open():
        assert jobs.gc(store=store)["files"] == 0
    assert jobs.gc(store=store)["files"] == 1


def test_on_windows_a_failed_first_ingest_reports_its_own_error(windows, tmp_path):
    with pytest.raises(InputError, match="no such file"):
        jobs.ingest(tmp_path / "absent.csv", store=tmp_path / "store")
    assert not (tmp_path / "store" / "manifest.json").exists()


def test_on_macos_a_missing_libomp_is_named_before_any_work(course_folder, tmp_path, monkeypatch):
    real_import = builtins.__import__

    def without_libomp(name, *args, **kwargs):
        if name == "lightgbm":
            raise OSError("dlopen(lib_lightgbm.dylib, 0x0006): Library not loaded: @rpath/libomp.dylib")
        return real_import(name, *args, **kwargs)

    monkeypatch.setattr(processes, "IS_MACOS", True)
    monkeypatch.setattr(processes, "runs_apart", lambda _: False)
    monkeypatch.setattr(builtins, "__import__", without_libomp)
    with pytest.raises(MissingExtraError, match="brew install libomp"):
        jobs.run(course_folder, store=tmp_path / "store")
    assert not any(tmp_path.iterdir())


AS_ON_MACOS = """
import sys
import numpy as np
from citehop.featurestore import Store
from citehop.models import processes
from citehop.models.boosters import Boosters
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.fusion import Fusion
from citehop.models.ranker import CandidateLists, RankerConfig, train_ranker
from citehop.models.setnet import NetworkConfig, train_networks

processes.IS_MACOS = True
if sys.argv[2] == "torch":
    sys.modules["torch"] = None  # as if the user's program had loaded it; to import it here now fails
features = np.random.default_rng(0).random((400, 4, 2), np.float32)
labels = (features[..., 0] == features[..., 0].max(1, keepdims=True)).ravel()
lists = CandidateLists(features.reshape(-1, 2), labels, np.full(400, 4))
trees = Boosters([train_ranker(lists, ["a", "b"], RankerConfig(trees=3)).booster])
assert trees.gains().argmax() == 0
if sys.argv[2] == "lightgbm":
    model = Fusion(trees, train_networks(lists, NetworkConfig(seeds=1, epochs=10)), 0.5)
    with model.scoring():
        scores = model.scores(lists.features.T, np.arange(0, 1601, 4))["network"]
    assert scores[labels].mean() > 0.5
    assert LightGcn(epochs=1, dimensions=4).fit(Store(sys.argv[1]).graph()).papers.any()
print(*{"torch", "lightgbm"} & sys.modules.keys())
"""


@pytest.mark.parametrize("library", ["lightgbm", "torch"])
def test_on_macos_no_process_holds_both_torch_and_lightgbm(ingested, library):
    assert subprocess.check_output([sys.executable, "-c", AS_ON_MACOS, ingested, library], text=True).strip() == library
