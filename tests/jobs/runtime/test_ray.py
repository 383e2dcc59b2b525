"""Ray runs in a process of its own, since it must be configured before it is imported."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from citehop import jobs
from citehop.featurestore import Store, pairsets
from citehop.schemas.errors import has_extra

pytestmark = pytest.mark.skipif(not has_extra("ray"), reason="needs the extra `ray`")


def test_a_cluster_that_loses_a_node_gives_the_local_values(store, tmp_path, monkeypatch, loopback_only):
    if loopback_only is None:
        pytest.skip("Ray starts only in a network namespace, which needs `unshare` and `ip`")
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 8)
    jobs.add_pairs("test", store.sql("SELECT author, paper FROM test.pairs"), store=store)
    jobs.train("counts", trees=10, store=store)
    local = Store(shutil.copytree(store.path, tmp_path / "local"))
    script = Path(__file__).with_name("ray_cluster.py")
    done = subprocess.run(
        [*loopback_only, sys.executable, script, store.path, tmp_path], capture_output=True, text=True, timeout=240
    )
    assert done.returncode == 0, done.stderr
    jobs.materialize("highorder", store=local)
    jobs.score("counts", store=local)
    # Parts are named after their bytes.
    for view in ("counts", "highorder"):
        assert store.manifest.features["test"][view] == local.manifest.features["test"][view]
    assert store.manifest.scores["test"] == local.manifest.scores["test"]
    assert store.features("slow", "test")["slow"].equals(local.features("counts", "test")["paper_readers"])
