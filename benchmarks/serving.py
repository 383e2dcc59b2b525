"""What the benchmarks of the server share: starting one on loopback, a client, and its processes' memory."""

import http.client
import json
import re
import socket
import subprocess
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import psutil

from citehop import jobs

CITEHOP = Path(sys.executable).with_name("citehop")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        return taken.getsockname()[1]


class Client:
    """One connection that is kept open. No request is ever tried again."""

    def __init__(self, port):
        self._connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def ask(self, path, body=None):
        """The answer's bytes."""
        sent = None if body is None else json.dumps(body).encode()
        try:
            self._connection.request("POST" if sent else "GET", path, sent, {"Content-Type": "application/json"})
            response = self._connection.getresponse()
            answer = response.read()
        except (OSError, http.client.HTTPException) as error:
            self._connection.close()
            raise ConnectionError(repr(error)) from None
        if response.status != 200:
            raise ConnectionError(f"{response.status} {answer[:300]}")
        return answer

    def milliseconds(self, path, body=None):
        started = time.perf_counter()
        self.ask(path, body)
        return 1000 * (time.perf_counter() - started)


@contextmanager
def running(command, port=None, **options):
    """A process for as long as the body lasts. With a `port`, the body starts when /health answers there."""
    with subprocess.Popen(list(map(str, command)), **options) as process:
        try:
            deadline = time.monotonic() + 120
            while port and not _is_up(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise SystemExit(f"{command} did not start")
                time.sleep(0.2)
            yield psutil.Process(process.pid)
        finally:
            process.terminate()


def _is_up(port):
    try:
        Client(port).ask("/health")
    except ConnectionError:
        return False
    return True


def serving(store, port, workers):
    return running([CITEHOP, "serve", "--store", store, "--port", port, "--workers", workers], port)


def trained_store(data, folder):
    """`data` itself if it is a store; otherwise a new store of it. Either way it has a recommender."""
    store = data if (data / "manifest.json").exists() else Path(folder, "store")
    if store != data:
        jobs.ingest(data, store=store)
    jobs.recommender(store=store)
    return store


def memory(server):
    """In MiB: all its processes together, each shared page counted once; and the most that one worker has alone.

    The libraries' code is left out of the sum, since its share depends on which other programs have it loaded.
    """
    workers = [worker for worker in server.children() if worker.status() != psutil.STATUS_ZOMBIE]
    totals = (Path(f"/proc/{process.pid}/smaps_rollup").read_text() for process in (server, *workers))
    together = sum(int(kib) for text in totals for kib in re.findall(r"Pss_Anon: +(\d+)", text))
    own = max(worker.memory_full_info().uss for worker in workers)
    return {"MiB in all": together / 2**10, "MiB of one worker's own": own / 2**20}
