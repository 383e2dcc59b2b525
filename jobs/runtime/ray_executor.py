"""Tasks on Ray, which schedules them and repeats those of a lost node. Every node must see the store's path.

## Ray

`--executor ray` computes the blocks of a job as Ray tasks, and needs the extra `ray`. The results are byte for byte
those of a local run. On one machine, the default executor is faster.

It serves `materialize`, `score`, `recommend` and `rank`, and the features of `train` and `run`. The driver fits the
trees, and `--like` and `--drafts` run only locally.

A task that stores values writes its own part, so every node needs citehop, and the store at the same path. Ray spreads
the CPU time but not the graph: the driver prepares each view, and each node holds it whole. Ray repeats the tasks of a
lost node.

Without `--address`, citehop starts a Ray that listens on loopback only, with usage statistics off. Ray would still ask
cloud metadata services where it runs, so its processes get an `http_proxy` that leads nowhere. A view of your own that
fetches over plain HTTP must bypass that.
"""

import logging
import os
import socket
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from functools import cache
from typing import Any, TypeVar

from citehop.engine.threads import thread_count, use_threads
from citehop.schemas.errors import ConfigError, require_extra
from citehop.schemas.progress import log
from citehop.schemas.wording import worded

Item = TypeVar("Item")
Result = TypeVar("Result")

# In a worker: the work that it unpacked last, since the next task is nearly always more of the same.
_unpacked: dict[str, Callable[[Any], Any]] = {}


def connect_to_ray(address: str | None = None) -> Any:
    """Join the cluster at `address`, or start a Ray on loopback. A process that has joined one stays with it."""
    require_extra("ray", worded("--executor ray"))
    with loopback_only() if address is None or address.startswith(("127.", "localhost")) else nullcontext():
        import ray

        if not ray.is_initialized():
            log.info("Starting a local Ray." if address is None else f"Joining the Ray cluster at {address}.")
            local = {} if address else {"num_cpus": thread_count(), "include_dashboard": False}
            try:
                ray.init(address or "local", logging_level=logging.ERROR, log_to_driver=False, **local)
            except (ConnectionError, ValueError) as error:
                raise ConfigError(f"Ray cannot be reached at {address}: {error}") from None
    return ray


@contextmanager
def loopback_only() -> Iterator[None]:
    """Import and start Ray in here, and it listens and talks on loopback alone."""
    os.environ.update(RAY_USAGE_STATS_ENABLED="0", RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0")
    # Even with usage statistics off, Ray asks the clouds' metadata services over HTTP where it runs.
    # Its processes get a proxy on which nothing listens.
    proxy = {"http_proxy": f"http://127.0.0.1:{_dead_end().getsockname()[1]}", "no_proxy": "127.0.0.1,localhost"}
    earlier = {name: os.environ[name] for name in proxy if name in os.environ}
    os.environ.update(proxy)
    try:
        yield
    finally:
        for name in proxy:
            del os.environ[name]
        os.environ.update(earlier)


@cache
def _dead_end() -> socket.socket:
    """A port that refuses connections, and that no other program can take while this one lives."""
    held = socket.socket()
    held.bind(("127.0.0.1", 0))
    return held


def run_on_ray(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    """`map`, in order. `work`, with the graph that it holds, goes into the object store once."""
    ray = connect_to_ray()
    shared, task = ray.put(work), ray.remote(_run)
    pending = deque(task.remote([shared], item) for item in items)
    try:
        while pending:
            yield ray.get(pending[0])
            pending.popleft()
    except ray.exceptions.RayTaskError as error:
        raise error.cause from None
    finally:
        for reference in pending:
            ray.cancel(reference)


def _run(wrapped: list[Any], item: Any) -> Any:
    import ray

    [shared] = wrapped  # in a list, so that Ray does not unpack it for every task
    if shared.hex() not in _unpacked:
        _unpacked.clear()
        _unpacked[shared.hex()] = ray.get(shared)
    with use_threads(1):
        return _unpacked[shared.hex()](item)
