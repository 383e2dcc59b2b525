"""Parallelism: kernels release the GIL and run on plain threads, one piece of work each."""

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
_threads: ContextVar[int] = ContextVar("threads", default=_CORES)


def thread_count() -> int:
    """The threads that the caller may use: 1 inside a worker, so that parallel work never nests."""
    return _threads.get()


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
