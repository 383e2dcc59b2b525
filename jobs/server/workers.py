"""The processes that answer requests.

The first process loads a version and forks workers, which share its memory for as long as nobody writes to it.
For a new version it forks new workers on the same socket, and the old ones finish their requests and end.

## New versions and stopping

On Linux the workers share the memory of the graph and the models. Elsewhere one process answers. The server reads the
manifest four times a second, and no job that writes waits for it.

| event | what happens |
|---|---|
| the data, a model or a view changes | The new version is loaded beside the old, so memory doubles for a moment |
| `gc` removes the served files | Nothing, since they are in memory |
| the new version is damaged | The old one stays. The log, `/health` and the gauge `citehop_stale` say so |
| a worker is killed | Its connections break, and another starts in its place |
| SIGTERM or Ctrl-C | New connections are refused, and running requests get {_FINISH_SECONDS} seconds to finish |

At a swap, new workers take over, and the old ones give each open connection one last answer. A version that could not
be loaded is tried again every 5 seconds.

A connection that has been idle for {_IDLE_SECONDS} seconds is closed. If requests wait for one worker while another is
idle, an answer says `Connection: close`, so that the client connects again.
"""

import asyncio
import ctypes
import gc
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from importlib import import_module
from types import FrameType

import pyarrow as pa
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from citehop.jobs.server.service import Service
from citehop.schemas.progress import log
from citehop.schemas.wording import on_command_line

CAN_FORK = sys.platform == "linux"  # macOS's system libraries do not survive it
ROWS_PER_WORKER = 4  # of the board: a worker's own, and those of the workers before it that are still finishing

_POLL_SECONDS = 0.25
_IDLE_SECONDS = 5  # that a connection is kept open for its next request
_FINISH_SECONDS = 30  # that running requests get at the end
_ARRIVAL_SECONDS = 0.2  # for a request that is on its way when the server is told to stop
_MAX_HEAD_BYTES = 1 << 16
_STOPS = (signal.SIGINT, signal.SIGTERM)


class _Protocol(HttpToolsProtocol):
    """uvicorn's fast parser would hold headers of any length, before the gate has seen a token."""

    _head_bytes: int | None = None  # so far, while a request's headers are arriving

    def on_message_begin(self) -> None:
        self._head_bytes = 0
        super().on_message_begin()

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        super().on_headers_complete()

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self._head_bytes is not None and not self.transport.is_closing():
            self._head_bytes += len(data)
            if self._head_bytes > _MAX_HEAD_BYTES:
                self.send_400_response(f"A request's line and headers hold {_MAX_HEAD_BYTES:,} bytes at most.")


class _Server(uvicorn.Server):
    """uvicorn, but at the end it closes no connection on which a client may be sending a request."""

    def __init__(self, app: ASGIApp, service: Service, parent: int | None = None) -> None:
        config = uvicorn.Config(
            app,
            http=_Protocol,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_IDLE_SECONDS,
            timeout_graceful_shutdown=_FINISH_SECONDS,
        )
        super().__init__(config)
        self._service, self._parent, self._patience = service, parent, _ARRIVAL_SECONDS

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        with on_command_line(None):  # messages then name a request's parameters, and not flags
            super().run(sockets)

    def retire(self, *_: object) -> None:
        """Make way for a successor. Each connection ends after its next answer, or when it has been idle as usual."""
        self._patience, self.should_exit, self._service.is_retiring = _IDLE_SECONDS + 1, True, True

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._patience, self.should_exit, self._service.is_retiring = _ARRIVAL_SECONDS, True, True

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """The callers set the handlers."""
        yield

    async def on_tick(self, counter: int) -> bool:
        is_orphan = self._parent is not None and os.getppid() != self._parent
        return await super().on_tick(counter) or is_orphan

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in self.servers:
            listener.close()
        started = time.monotonic()
        await asyncio.sleep(0.05)  # a connection that was just accepted is not listed yet
        while self.server_state.connections and time.monotonic() < started + self._patience:
            await asyncio.sleep(0.05)
        await super().shutdown(sockets)


@contextmanager
def _on_stop(handler: Callable[[int, FrameType | None], None]) -> Iterator[None]:
    """Ctrl-C and SIGTERM call the handler, and no longer end the process at once."""
    if threading.current_thread() is not threading.main_thread():  # which alone gets signals
        yield
        return
    wakeup = signal.set_wakeup_fd(-1)
    before = {stop: signal.signal(stop, handler) for stop in _STOPS}
    try:
        yield
    finally:
        for stop, earlier in before.items():
            signal.signal(stop, earlier)
        signal.set_wakeup_fd(wakeup)


def serve_alone(app: ASGIApp, service: Service, listener: socket.socket, on_ready: Callable[[], None]) -> None:
    """Without forking: this process answers, and a thread of it loads new versions."""
    server, has_ended = _Server(app, service), threading.Event()

    def watch() -> None:
        while not has_ended.wait(_POLL_SECONDS):
            service.refresh()

    threading.Thread(target=watch, daemon=True).start()
    try:
        with _on_stop(server.handle_exit):
            on_ready()
            server.run([listener])
    finally:
        has_ended.set()


class Supervisor:
    """Keeps `count` workers on the newest version."""

    def __init__(self, app: ASGIApp, service: Service, listener: socket.socket, count: int) -> None:
        self._app, self._service, self._listener, self._count = app, service, listener, count
        self._active: dict[int, int] = {}  # process id → its row of the board
        self._retiring: dict[int, int] = {}
        self._is_stopping = False

    def run(self, on_ready: Callable[[], None]) -> None:
        for library in ("duckdb", "pandas"):  # for filters
            import_module(library)  # or else each new worker would keep a request waiting for them
        with _on_stop(self._stop):
            try:
                self._fill()
                on_ready()
                while not self._is_stopping:
                    time.sleep(_POLL_SECONDS)
                    self._step()
            finally:
                self._stop()
                self._listener.close()
                for worker in (*self._active, *self._retiring):
                    os.waitpid(worker, 0)

    def _stop(self, *_: object) -> None:
        self._is_stopping = True
        for worker in (*self._active, *self._retiring):
            _signal(worker, signal.SIGTERM)

    def _step(self) -> None:
        self._reap()
        self._fill()
        has_rows = len(self._retiring) + 2 * self._count <= self._service.board.rows
        if has_rows and not self._is_stopping and self._service.refresh():
            outdated, self._active = self._active, {}
            self._retiring |= outdated
            self._fill()
            for worker in outdated:
                _signal(worker, signal.SIGHUP)

    def _reap(self) -> None:
        for worker in (*self._active, *self._retiring):
            has_ended, status = os.waitpid(worker, os.WNOHANG)
            if not has_ended:
                continue
            self._retiring.pop(worker, None)
            if self._active.pop(worker, None) is not None and not self._is_stopping:
                log.warning("A worker ended with status %s, so another starts.", os.waitstatus_to_exitcode(status))
                self._service.board.count_event("worker_restarts")

    def _fill(self) -> None:
        if not self._active:  # beside a running worker, a collection would copy the pages that are shared with it
            _release_memory()
        while len(self._active) < self._count and not self._is_stopping:
            taken = {*self._active.values(), *self._retiring.values()}
            row = min(set(range(self._service.board.rows)) - taken)
            # A signal waits until the worker has its own handlers, and this process knows of the worker.
            mask = signal.pthread_sigmask(signal.SIG_BLOCK, (*_STOPS, signal.SIGHUP))
            parent, worker = os.getpid(), os.fork()
            if not worker:
                self._work(row, parent, mask)
            self._active[worker] = row
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        self._service.board.is_active[:] = [row in self._active.values() for row in range(self._service.board.rows)]

    def _work(self, row: int, parent: int, mask: set[int | signal.Signals]) -> None:
        """The whole life of a forked worker."""
        try:
            gc.freeze()  # a collection would write to every shared object, and so copy its page
            self._service.board.row, self._service.board.waiting[row] = row, 0
            server = _Server(self._app, self._service, parent)
            signal.signal(signal.SIGHUP, server.retire)
            for stop in _STOPS:
                signal.signal(stop, server.handle_exit)
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
            server.run([self._listener])
        except BaseException:
            traceback.print_exc()
            os._exit(1)
        os._exit(0)


def _release_memory() -> None:
    """Give back what the last version and the loading took. The allocators would keep it, and workers inherit it."""
    gc.collect()
    pa.default_memory_pool().release_unused()
    with suppress(AttributeError):  # only glibc has it
        ctypes.CDLL(None).malloc_trim(0)


def _signal(worker: int, number: int) -> None:
    try:
        os.kill(worker, number)
    except ProcessLookupError:  # it was reaped a moment ago
        log.debug("Worker %s had ended already.", worker)
