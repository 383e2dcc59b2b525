"""Where the tasks of a job run. A task is one block of authors, and writes its own part."""

from collections.abc import Callable

import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore.files import Files
from citehop.schemas.errors import NotFoundError
from citehop.schemas.progress import progress

Task = Callable[[int], pa.Table]
"""Makes the part of that number."""


def write_parts(
    files: Files, folder: str, count: int, make_task: Callable[[], Task], label: str, executor: str = "local"
) -> list[str]:
    """The `count` parts under `folder`. Only missing ones are made, and `make_task` runs only if there are any."""
    if executor != "local":
        raise NotFoundError("executor", executor, ["local"])
    stems = [f"{folder}/part-{number:05}" for number in range(count)]
    parts = dict(enumerate(map_in_threads(files.find, stems)))
    missing = [number for number, part in parts.items() if part is None]
    if missing:
        task = make_task()
        written = map_in_threads(lambda number: files.write_table(stems[number], task(number), durable=False), missing)
        parts.update(zip(missing, progress(written, label, len(missing), "part"), strict=True))
    return [part for part in parts.values() if part is not None]
