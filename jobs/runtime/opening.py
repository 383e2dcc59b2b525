"""How a job takes hold of its store."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from threadpoolctl import threadpool_limits

from citehop.engine.threads import use_threads
from citehop.featurestore import Store
from citehop.featurestore.store import StoreVersion
from citehop.jobs.runtime.edits import edited_relations
from citehop.schemas.errors import ConfigError

StoreLike = Store | str | os.PathLike[str]

MAX_THREADS = 1024


def open_store(store: StoreLike) -> StoreVersion:
    """The store at one version. A job opens it once, and hands the result to the jobs that it calls."""
    return (store if isinstance(store, Store) else Store(store)).pinned()


@contextmanager
def job_threads(threads: int | None) -> Iterator[None]:
    """Keep a job, and the libraries under it, to that many threads. None keeps the number in force."""
    if threads is not None and not 1 <= threads <= MAX_THREADS:
        raise ConfigError(f"--threads must be from 1 to {MAX_THREADS}, not {threads}.")
    # BLAS rounds differently on more than one, and while this limit holds, our other threads cannot lower it.
    with use_threads(threads), threadpool_limits({"blas": 1, "openmp": threads}) if threads else nullcontext():
        yield


@contextmanager
def writing_job(
    store: StoreLike, threads: int | None = None, *, create: bool = False, as_stored: bool = False
) -> Iterator[StoreVersion]:
    """The store, with this job as its only writer and `threads` threads at most. If it is refused, nothing changes.

    Edited relations are read again first, unless the job brings data or is to find the store `as_stored`.
    """
    opened = open_store(store)
    with job_threads(threads), opened.job(create=create):
        if not (create or as_stored) and opened.manifest.dataset.tables and edited_relations(opened.manifest):
            from citehop.jobs.runtime.relations import follow_edits  # and with it the readers

            with opened.editing() as draft, opened.files.undoing_on_error():
                follow_edits(opened, draft)
        yield opened
