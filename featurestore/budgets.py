"""Memory and disk: what a job may use, and refusal before it would run out.

## Memory and disk

Memory follows the graph and the size of a block of pairs, not the number of pairs. Deciding takes 10 bytes for each
scored row. A job holds one view at a time, but a recommender holds all of its views, and more where the graph has hubs.

Each thread has one block, of up to about 65,536 pairs or 512 authors. An author with many reads counts as several, and
blocks are handed out as threads come free, so a slow one holds no other up.

An ingest stores the graph as matrices of about 18 bytes an edge. Jobs map them from disk, so views and processes share
one copy. Do not overwrite a store's files in place while a job runs. A snapshot holds in memory the relations that it
changes.

The budget of `--memory` is by default the machine's memory, or its container's limit. It never changes a result.

- Sorts get a quarter of it, up to 2 GiB, and spill to the store's folder beyond that. Fewer blocks run at once when
  what is left is short.
- `ingest` streams edges, and holds the ids and any content vectors. To derive reads it holds `wrote` and `cites`. Where
  the matrices do not fit, it says so and leaves them out, and jobs load the tables.
- `export --out` and `evaluate` stream their rows through the folder for temporary files. `evaluate` holds 8 bytes a
  score, and `export --training` about 160 a row.
- What these must hold is refused if it would not fit. So is a graph, at 40 bytes an edge, before it is loaded.

It is no hard cap. Training holds its table, views hold what they prepare, and an ingest holds the texts to which it
fits a text model.

After its first few parts, a job forecasts what it will write, and stops if the disk is too small.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

from pydantic import ByteSize, TypeAdapter, ValidationError

from citehop.engine.machine import usable_bytes
from citehop.schemas.deferred import psutil
from citehop.schemas.errors import ConfigError, LimitError

_LEAST_BUDGET = 1 << 29
_LARGEST_WINDOW = 1 << 28
_BASE_BYTES = 3 << 27

_budget: ContextVar[int | None] = ContextVar("memory", default=None)
_machine_bytes = cache(usable_bytes)


@contextmanager
def memory_budget(size: str | int) -> Iterator[None]:
    """Keep the jobs inside to `size`, such as "6GiB": sorts spill to disk sooner, and fewer blocks run at once.

    Args:
        size: A number of bytes, or text such as `"6GiB"`. At least 512 MiB.

    >>> with citehop.memory_budget("2GiB"):
    ...     citehop.materialize("counts").pairs
    'test'
    """
    try:
        budget = int(TypeAdapter(ByteSize).validate_python(size))
    except ValidationError:
        budget = 0
    if budget < _LEAST_BUDGET:
        raise ConfigError(f"--memory takes a size of 512MiB or more, such as 6GiB, not {size!r}.")
    token = _budget.set(budget)
    try:
        yield
    finally:
        _budget.reset(token)


def budget_bytes() -> int:
    return _budget.get() or _machine_bytes()


def spare_bytes() -> int:
    """What is left of the budget."""
    return budget_bytes() - int(psutil.Process().memory_info().rss)


def window_bytes() -> int:
    """How much of a stream to hold at once. A job may need several such windows."""
    return min(budget_bytes() // 16, _LARGEST_WINDOW)


def require_memory(needed: int, purpose: str) -> None:
    if needed > budget_bytes():
        raise LimitError(
            f"{purpose} needs about {needed / 2**30:,.1f} GiB, and the budget is {budget_bytes() / 2**30:,.1f} GiB. "
            "Raise --memory, or use a larger machine."
        )


def require_room(needed: int, purpose: str) -> None:
    """As `require_memory`, for what a job is about to hold beside its libraries and the pieces that it streams."""
    require_memory(_BASE_BYTES + needed, purpose)


def require_disk(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise LimitError(
            f"{folder} has {free / 1e6:,.0f} MB free, and about {needed / 1e6:,.0f} MB are still to be written. "
            "Free some space (`citehop gc` may help) and run the same command again."
        )
