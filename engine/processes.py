"""Parallelism for work in plain Python, which threads cannot share."""

import multiprocessing
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import BrokenExecutor, Executor
from functools import cache

from citehop.engine.threads import Item, Result, map_in_threads, thread_count

_MOST_WORKERS = 8  # one process feeds them all
_IDLE_SECONDS = 3


def map_in_processes(function: Callable[[Item], Result], items: Iterable[Item]) -> Iterator[Result]:
    """As `map_in_threads`, for a function, items and results that can be pickled."""
    if thread_count() == 1 or multiprocessing.current_process().daemon:  # a daemon may start no processes
        yield from map(function, items)
        return
    pool = _pool(min(thread_count(), _MOST_WORKERS))
    try:
        yield from map_in_threads(lambda item: pool.submit(function, item).result(), items)
    except BrokenExecutor:
        _pool.cache_clear()
        raise


@cache
def _pool(workers: int) -> Executor:
    """Workers stay a moment for the next call. Unlike multiprocessing, loky does not run the user's script again."""
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(workers, timeout=_IDLE_SECONDS)
