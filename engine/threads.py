"""Parallelism: kernels release the GIL and run on plain threads, one piece of work each."""

import hashlib
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

from citehop.engine.machine import usable_cores

Item = TypeVar("Item")
Result = TypeVar("Result")

_CORES = usable_cores()
_PROBE_SECONDS = 0.03
_NEARLY_A_CORE = 0.75
_threads: ContextVar[int] = ContextVar("threads", default=_CORES)


def thread_count() -> int:
    """The threads that the caller may use: 1 inside a worker, so that parallel work never nests."""
    return _threads.get()


def free_threads() -> int:
    """How many of those would get a whole core just now, found by keeping them all busy for a moment.

    Give OpenMP no more. Its threads wait for each other by spinning, so one that shares its core stalls them all.
    """
    threads = thread_count()
    if threads == 1:
        return 1
    data = bytes(1 << 18)

    def keep_busy(until: float) -> float:
        before = time.thread_time()
        while time.perf_counter() < until:
            hashlib.sha512(data)  # which releases the GIL
        return time.thread_time() - before

    def cores_got(seconds: float) -> int:
        cores = sum(map_in_threads(keep_busy, [time.perf_counter() + seconds] * threads)) / seconds
        return min(max(int(cores + 1 - _NEARLY_A_CORE), 1), threads)

    # A short look is enough if all is free. If not, a longer one makes sure that it was no passing thing.
    return threads if cores_got(_PROBE_SECONDS) == threads else cores_got(3 * _PROBE_SECONDS)


@contextmanager
def use_threads(count: int | None) -> Iterator[None]:
    """Set `thread_count` for a stretch of work. None keeps it."""
    token = _threads.set(count or thread_count())
    try:
        yield
    finally:
        _threads.reset(token)


def map_in_threads(
    function: Callable[[Item], Result],
    items: Iterable[Item],
    *,
    bounded: bool = True,
    on_exit: Callable[[], None] = lambda: None,
) -> Iterator[Result]:
    """`map`, in order, running only a few items ahead of the consumer so that memory stays bounded.

    Where results are small, `bounded=False` lets the other threads go on past a slow item.
    `on_exit` is called before waiting for the running items, so that long ones can be told to stop.
    """
    workers = thread_count()
    if workers == 1:
        yield from map(function, items)
        return
    pool = ThreadPoolExecutor(workers, initializer=_threads.set, initargs=(1,))
    running: deque[Future[Result]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if bounded and len(running) > 2 * workers:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        on_exit()
        pool.shutdown(cancel_futures=True)


def for_ranges(function: Callable[[int, int], object], total: int, size: int) -> None:
    """Call `function(start, stop)` on consecutive ranges of `size` that cover 0..total."""
    if total <= size:
        function(0, total)
        return
    for _ in map_in_threads(lambda start: function(start, min(start + size, total)), range(0, total, size)):
        pass
