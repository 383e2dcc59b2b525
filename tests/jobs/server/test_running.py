"""A server lives through writers, damage, overload and signals."""

import json
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pandas as pd
import psutil
import pytest

import citehop

WITHOUT_FORK = "import citehop.jobs.server.workers as workers; workers.CAN_FORK = False"
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")


def until(condition):
    deadline = time.monotonic() + 120
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return found


def add_paper(store, doi, reference):
    record = {"doi": [doi], "title": ["New"], "year": [2030], "authors": ["Heer, J."], "references": [reference]}
    citehop.ingest(pd.DataFrame(record), store=store)


@contextmanager
def traffic(server):
    """Two clients that keep their connections and never try again. Yields each version's distinct lists."""
    seen, is_over = {}, threading.Event()

    def client():
        with closing(server.connect()) as connection:
            while not is_over.wait(0.02):
                answer = server.get("/recommend", author="Heer, J.", over=connection)
                seen.setdefault(answer["version"], set()).add(json.dumps(answer["rows"]))

    with ThreadPoolExecutor(2) as pool:
        clients = [pool.submit(client) for _ in range(2)]
        try:
            yield seen
        finally:
            is_over.set()
        for own in clients:
            own.result()


def contents(store):
    return {path: path.stat().st_mtime_ns for path in store.rglob("*")}


@pytest.mark.parametrize("before", ["", WITHOUT_FORK], ids=["workers", "alone"])
def test_versions_are_swapped_whole_and_a_damaged_one_is_left_out(serving, own_library, tmp_path, before):
    store = citehop.Store(own_library)
    with serving(own_library, before=before) as server, traffic(server) as seen:
        with store.writing():  # a writer at work delays nobody
            first = server.get("/recommend", author="Heer, J.")
        best = first["rows"][0]["paper"]
        add_paper(own_library, "10.1000/new", best)
        citehop.gc(store=own_library)
        written = contents(own_library)
        until(lambda: len(seen) == 2)
        second = until(
            lambda: (own := server.get("/recommend", author="Heer, J."))["version"] != first["version"] and own
        )
        assert best not in [row["paper"] for row in second["rows"]]
        assert contents(own_library) == written, "the server wrote to the store"

        with store.editing() as draft:
            model = draft.models["recommender"]
            trees = store.files.read_bytes(model.boosters[0])
            model.boosters, model.version = [model.boosters[0].replace("trees0", "lost")], 2
        health = until(lambda: (own := server.get("/health"))["status"] == "stale" and own)
        assert "is missing" in health["problem"]
        assert server.get("/recommend", author="Heer, J.") == second
        assert "cannot be loaded" in server.get("/")
        assert "cannot be loaded" in "".join(server.log)

        with store.editing() as draft:
            draft.models["recommender"].boosters = [store.files.write_bytes("models/found/trees0", ".txt", trees)]
        until(lambda: server.get("/recommend", author="Heer, J.")["model"] == "recommender@2")
        assert server.get("/health")["status"] == "ok"
    assert [len(lists) for lists in seen.values()] == [1] * len(seen)


SLOW_SCORES = """
import time
from pathlib import Path
from citehop.jobs.server.answers import Answers
score = Answers.score
def held_back(*arguments):
    while not Path({gate!r}).exists():
        time.sleep(0.01)
    return score(*arguments)
Answers.score = held_back
"""


@on_linux
def test_a_client_is_sent_away_from_a_busy_worker(serving, library, tmp_path):
    gate = tmp_path / "gate"
    with serving(library, "--workers", "2", before=SLOW_SCORES.format(gate=str(gate))) as server:
        _, second = psutil.Process(server.process.pid).children()
        second.suspend()  # so that both connections go to the first
        with closing(server.connect()) as kept, ThreadPoolExecutor(1) as pool:
            try:
                server.get("/health", over=kept)
                assert kept.sock is not None
                pool.submit(server.get, "/score", author="Heer, J.", paper="10.1000/7")
                until(lambda: server.get("/health", over=kept) and kept.sock is None)
            finally:
                gate.touch()
                second.resume()


@on_linux
def test_a_killed_worker_overload_and_sigterm(serving, library, tmp_path):
    gate = tmp_path / "gate"
    with serving(library, "--workers", "1", before=SLOW_SCORES.format(gate=str(gate))) as server:
        [worker] = psutil.Process(server.process.pid).children()
        worker.kill()
        assert server.get("/recommend", author="Heer, J.")["rows"]
        assert "citehop_worker_restarts_total 1.0" in server.get("/metrics")

        with ThreadPoolExecutor(40) as pool:
            try:
                asked = [pool.submit(server.ask, "/score", author="Heer, J.", paper="10.1000/7") for _ in range(40)]
                until(lambda: sum(own.done() for own in asked) == 8)
                assert server.get("/recommend", author="Heer, J.")["rows"], "lists wait for no score"
                server.process.terminate()
                time.sleep(0.7)
                assert server.process.poll() is None
            finally:
                gate.touch()
        assert sorted(own.result()[0] for own in asked) == [200] * 32 + [503] * 8
        assert server.process.wait(30) == 0
