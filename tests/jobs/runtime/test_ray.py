"""Ray runs in a process of its own, since it must be configured before it is imported."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

from citehop import jobs
from citehop.data.events import generate_events
from citehop.featurestore import Store, pairsets
from citehop.schemas.errors import has_extra

pytestmark = pytest.mark.skipif(not has_extra("ray"), reason="needs the extra `ray`")


def lists_and_answers(store, folder):
    """The commands that write everyone's reading list, and an answer to timed queries, into a new folder."""
    folder.mkdir()
    events = pd.DataFrame(dict(zip(("src", "dst", "time"), generate_events(1500, 100, 200), strict=True)))
    queries = events[1400:].assign(c1=events.dst[1400:], c2=events.dst[:100].to_numpy()).drop(columns="dst")
    events[:1400].to_csv(folder / "events.csv", index=False)
    queries.to_csv(folder / "queries.csv", index=False)
    recommend = ["recommend", "--all", "--lists", 100, "--features", "counts", "--store", store.path]
    rank = ["rank", folder / "events.csv", "--queries", folder / "queries.csv", "--trees", 5, "--store", folder / "s"]
    commands = [*recommend, "--out", folder / "lists.csv"], [*rank, "--out", folder / "answer.csv"]
    return [list(map(str, command)) for command in commands]


def test_a_cluster_that_loses_a_node_gives_the_local_values(store, tmp_path, monkeypatch, loopback_only, cli):
    if loopback_only is None:
        pytest.skip("Ray starts only in a network namespace, which needs `unshare` and `ip`")
    monkeypatch.setattr(pairsets, "BLOCK_AUTHORS", 8)
    jobs.add_pairs("test", store.sql("SELECT author, paper FROM test.pairs"), store=store)
    jobs.train("counts", trees=10, store=store)
    local = Store(shutil.copytree(store.path, tmp_path / "local"))
    script = Path(__file__).with_name("ray_cluster.py")
    arguments = store.path, tmp_path, json.dumps(lists_and_answers(store, tmp_path / "on-ray"))
    done = subprocess.run(
        [*loopback_only, sys.executable, script, *arguments], capture_output=True, text=True, timeout=600
    )
    assert done.returncode == 0, done.stderr
    jobs.materialize("highorder", store=local)
    jobs.score("counts", store=local)
    # Parts are named after their bytes.
    for view in ("counts", "highorder"):
        assert store.manifest.features["test"][view] == local.manifest.features["test"][view]
    assert store.manifest.scores["test"] == local.manifest.scores["test"]
    assert store.features("slow", "test")["slow"].equals(local.features("counts", "test")["paper_readers"])
    for command in lists_and_answers(local, tmp_path / "here"):
        cli(*command)
    for name in ("lists.csv", "answer.csv"):
        assert (tmp_path / "on-ray" / name).read_bytes() == (tmp_path / "here" / name).read_bytes()
