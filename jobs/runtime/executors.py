"""Where the tasks of a job run. A task is one block of authors, and writes its own part."""

from collections.abc import Callable, Generator
from contextlib import closing
from functools import partial

import pyarrow as pa

from citehop.engine.threads import map_in_threads, thread_count, use_threads
from citehop.featurestore.budgets import require_disk, spare_bytes
from citehop.featurestore.files import Files
from citehop.schemas.errors import NotFoundError, require_extra
from citehop.schemas.progress import progress
from citehop.schemas.wording import worded

Task = Callable[[int], pa.Table]
"""Makes the part of that number."""

_BYTES_PER_TASK = 1 << 28
_PARTS_BEFORE_FORECAST = 4


def write_parts(
    files: Files, folder: str, count: int, make_task: Callable[[], Task], label: str, executor: str = "local"
) -> list[str]:
    """The `count` parts under `folder`. Only missing ones are made, and `make_task` runs only if there are any."""
    if executor not in ("local", "ray"):
        raise NotFoundError("executor", executor, ["local", "ray"])
    parts = _intact_parts(files, folder)
    missing = [number for number in range(count) if number not in parts]
    if missing:
        run = _in_threads
        if executor == "ray":
            require_extra("ray", worded("--executor ray"))
            from citehop.jobs.runtime.ray_executor import run_on_ray as run
        with closing(run(partial(_write_part, files, folder, make_task()), missing)) as finished:
            for done, (number, part) in enumerate(progress(finished, label, len(missing), "parts"), 1):
                parts[number] = part
                if done == _PARTS_BEFORE_FORECAST:
                    require_disk(files.root, files.size(list(parts.values())) * (count - len(parts)) // len(parts))
    return [parts[number] for number in range(count)]


def _intact_parts(files: Files, folder: str) -> dict[int, str]:
    names = sorted(f"{folder}/{path.name}" for path in (files.root / folder).glob("part-[0-9]*-*.parquet"))
    checked = zip(names, map_in_threads(files.is_intact, names), strict=True)
    return {int(name.split("-")[-2]): name for name, intact in checked if intact}


def _write_part(files: Files, folder: str, task: Task, number: int) -> tuple[int, str]:
    return number, files.write_table(f"{folder}/part-{number:05}", task(number), durable=False)


def _in_threads(work: Callable[[int], tuple[int, str]], numbers: list[int]) -> Generator[tuple[int, str]]:
    with use_threads(max(min(thread_count(), spare_bytes() // _BYTES_PER_TASK), 1)):
        yield from map_in_threads(work, numbers, bounded=False)
