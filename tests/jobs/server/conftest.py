import http.client
import json
import os
import queue
import re
import shutil
import subprocess
import sys
import threading
from contextlib import closing, contextmanager
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import pytest

import citehop
from citehop.data.scholarly import generate

MARKUP = '<img src=x onerror="document.title=1"> & "Quotes"'


class Server:
    """A `citehop serve` of the test's own, on a free port of loopback."""

    def __init__(self, process):
        self.process, self.log, lines = process, [], queue.Queue()

        def read():
            for line in process.stderr:
                self.log.append(line)
                lines.put(line)
            lines.put(None)

        threading.Thread(target=read, daemon=True).start()
        for line in iter(lambda: lines.get(timeout=300), None):
            if found := re.search(r"at (http://127.0.0.1:(\d+))", line):
                self.url, self.port = found[1], int(found[2])
                return
        pytest.fail("".join(self.log))

    def connect(self):
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)

    def ask(self, path, body=None, headers=None, over=None, **query):
        """The status and the answer, which is parsed if it is JSON."""
        target = f"{path}?{urlencode(query, doseq=True)}"
        sent = json.dumps(body) if isinstance(body, dict) else body
        with closing(self.connect()) as fresh:
            connection, headers = over or fresh, {"Content-Type": "application/json", **(headers or {})}
            connection.request("GET" if body is None else "POST", target, sent, headers)
            response = connection.getresponse()
            text = response.read().decode()
        return response.status, json.loads(text) if "json" in response.getheader("Content-Type") else text

    def get(self, *arguments, **keywords):
        status, answer = self.ask(*arguments, **keywords)
        assert status == 200, (answer, self.log)
        return answer


@pytest.fixture(scope="session")
def serving():
    @contextmanager
    def start(store, *words, before="", **variables):
        program = f"{before}\nfrom citehop.jobs.cli import launch; launch()"
        command = [sys.executable, "-c", program, "serve", "--port", "0", "--store", store, *words]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=os.environ | variables) as process:
            try:
                yield Server(process)
            finally:
                process.terminate()
                process.wait(60)

    return start


@pytest.fixture(scope="session")
def library(tmp_path_factory):
    """A bibliography with a recommender, a stacker and the pair set `test`. One title and one name hold markup."""
    graph, path = generate(150, 1200, seed=3), tmp_path_factory.mktemp("library") / "store"
    names = np.array(["Heer, J.", "<b>Bold, B.", *(f"Author {number}" for number in range(148))])
    dois = np.array([f"10.1000/{number}" for number in range(1200)])
    wrote = pd.Series(names[graph.wrote[:, 0]]).groupby(graph.wrote[:, 1]).agg(";".join)
    cites = pd.Series(dois[graph.cites[:, 1]]).groupby(graph.cites[:, 0]).agg(";".join)
    papers = pd.DataFrame({"doi": dois, "title": [MARKUP, *graph.titles()[1:]], "year": graph.year})
    citehop.ingest(papers.assign(authors=wrote, references=cites), store=path)
    rng = np.random.default_rng(0)
    pairs = pd.DataFrame({"author": rng.choice(names[:20], 200), "paper": rng.choice(dois, 200)})
    citehop.add_pairs("test", pairs, store=path)
    citehop.train(name="default", features="counts", trees=10, store=path)
    assert citehop.recommender(trees=10, lists=150, store=path).model.boosters
    return path


@pytest.fixture
def own_library(library, tmp_path):
    return shutil.copytree(library, tmp_path / "store")


@pytest.fixture(scope="session")
def server(serving, library):
    """A server of the library. Do not write to it."""
    with serving(library, "--workers", "1") as started:
        yield started
