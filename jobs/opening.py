"""How a job takes hold of its store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from threadpoolctl import threadpool_limits

from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.schemas.errors import ConfigError

StoreLike = Store | str | os.PathLike[str]

MAX_THREADS = 1024


def open_store(store: StoreLike) -> Store:
    return store if isinstance(store, Store) else Store(store)


@contextmanager
def writing_job(store: StoreLike, threads: int | None = None, *, create: bool = False) -> Iterator[Store]:
    """The store, with this job as its only writer and `threads` threads at most. Jobs may nest."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise ConfigError(f"threads must be from 1 to {MAX_THREADS}, not {threads}.")
    opened = open_store(store)
    with opened.writing(create=create), use_threads(threads), threadpool_limits(threads) if threads else nullcontext():
        yield opened
