"""Where the tasks of a job run. A task is one block of authors or of queries. It must not capture the store."""

from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager
from contextvars import ContextVar
from functools import partial
from typing import TypeVar

import pyarrow as pa

from citehop.engine.threads import map_in_threads, thread_count, use_threads
from citehop.featurestore.budgets import require_disk, spare_bytes
from citehop.featurestore.files import Files
from citehop.schemas.errors import NotFoundError, require_extra
from citehop.schemas.progress import progress
from citehop.schemas.wording import worded

Item = TypeVar("Item")
Result = TypeVar("Result")

Task = Callable[[int], pa.Table]
"""Makes the part of that number."""

_BYTES_PER_TASK = 1 << 28
_PARTS_BEFORE_FORECAST = 4


_executor: ContextVar[str] = ContextVar("executor", default="local")


@contextmanager
def use_executor(executor: str) -> Iterator[None]:
    """Where `map_blocks` runs for a stretch of work, and `write_parts` unless it is told."""
    _check(executor)
    token = _executor.set(executor)
    try:
        yield
    finally:
        _executor.reset(token)


def map_blocks(work: Callable[[Item], Result], items: Sequence[Item], *, bounded: bool = True) -> Iterator[Result]:
    """`map_in_threads`, or the same as Ray tasks."""
    return _on_ray(work, items) if _executor.get() == "ray" else map_in_threads(work, items, bounded=bounded)


def write_parts(
    files: Files, folder: str, count: int, make_task: Callable[[], Task], label: str, executor: str | None = None
) -> list[str]:
    """The `count` parts under `folder`. Only missing ones are made, and `make_task` runs only if there are any."""
    executor = _executor.get() if executor is None else executor
    _check(executor)
    parts = _intact_parts(files, folder)
    missing = [number for number in range(count) if number not in parts]
    if missing:
        run = _on_ray if executor == "ray" else _in_threads
        with closing(run(partial(_write_part, files, folder, make_task()), missing)) as finished:
            for done, (number, part) in enumerate(progress(finished, label, len(missing), "parts"), 1):
                parts[number] = part
                if done == _PARTS_BEFORE_FORECAST:
                    require_disk(files.root, files.size(list(parts.values())) * (count - len(parts)) // len(parts))
    return [parts[number] for number in range(count)]


def _check(executor: str) -> None:
    if executor not in ("local", "ray"):
        raise NotFoundError("executor", executor, ["local", "ray"])
    if executor == "ray":
        require_extra("ray", worded("--executor ray"))


def _intact_parts(files: Files, folder: str) -> dict[int, str]:
    names = sorted(f"{folder}/{path.name}" for path in (files.root / folder).glob("part-[0-9]*-*.parquet"))
    checked = zip(names, map_in_threads(files.is_intact, names), strict=True)
    return {int(name.split("-")[-2]): name for name, intact in checked if intact}


def _write_part(files: Files, folder: str, task: Task, number: int) -> tuple[int, str]:
    return number, files.write_table(f"{folder}/part-{number:05}", task(number), durable=False)


def _on_ray(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    from citehop.jobs.runtime.ray_executor import run_on_ray

    return run_on_ray(work, items)


def _in_threads(work: Callable[[Item], Result], items: Sequence[Item]) -> Generator[Result]:
    with use_threads(max(min(thread_count(), spare_bytes() // _BYTES_PER_TASK), 1)):
        yield from map_in_threads(work, items, bounded=False)
