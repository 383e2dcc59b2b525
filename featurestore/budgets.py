"""Memory and disk: what a job may use, and refusal before it would run out."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from pathlib import Path

import psutil
from pydantic import ByteSize, TypeAdapter, ValidationError

from citehop.schemas.errors import ConfigError, LimitError

_LEAST_BUDGET = 1 << 29
_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
# By the controller that a line of /proc/self/cgroup names: none in version 2 of cgroups, `memory` in version 1.
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}

_budget: ContextVar[int | None] = ContextVar("memory", default=None)


@contextmanager
def memory_budget(size: str | int) -> Iterator[None]:
    """Keep the jobs inside to `size`, such as "6GiB": sorts spill to disk sooner, and fewer blocks run at once.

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


@cache
def _machine_bytes() -> int:
    """The machine's memory or, if less, what a container or a batch scheduler allows. psutil knows only the first."""
    return min([int(psutil.virtual_memory().total), *_group_limits()])


def _group_limits() -> Iterator[int]:
    """The limits of this process's control group and of the groups above it, each of which binds."""
    for line in _text_of(_OWN_GROUPS).splitlines():
        _, controller, name = line.split(":", 2)
        if controller in _LIMIT_FILES:
            group = Path(name.lstrip("/"))
            # In a container, the top folder is often the group itself, whatever its name on the host.
            for folder in (group, *group.parents):
                limit = _text_of(_GROUPS / controller / folder / _LIMIT_FILES[controller]).strip()
                if limit.isdigit():
                    yield int(limit)


def _text_of(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""


def spare_bytes() -> int:
    """What is left of the budget."""
    return budget_bytes() - int(psutil.Process().memory_info().rss)


def require_memory(needed: int, purpose: str) -> None:
    if needed > budget_bytes():
        raise LimitError(
            f"{purpose} needs about {needed / 2**30:,.1f} GiB, and the budget is {budget_bytes() / 2**30:,.1f} GiB. "
            "Raise --memory, or use a larger machine."
        )


def require_disk(folder: Path, needed: int) -> None:
    free = shutil.disk_usage(folder).free
    if needed > free:
        raise LimitError(
            f"{folder} has {free / 1e6:,.0f} MB free, and about {needed / 1e6:,.0f} MB are still to be written. "
            "Free some space (`citehop gc` may help) and run the same command again."
        )
