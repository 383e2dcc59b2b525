"""The cores and the memory that this process may use: the machine's or, if less, a container's or a scheduler's."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from citehop.schemas.deferred import psutil

_OWN_GROUPS, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


def usable_cores() -> int:
    """As joblib counts them, whose import would be a tenth of a short command."""
    cores = [len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1]
    for folder in _control_groups("cpu"):
        # Microseconds of CPU time in each period, as versions 2 and 1 of cgroups write them.
        limit = _words(folder / "cpu.max") or _words(folder / "cpu.cfs_quota_us") + _words(folder / "cpu.cfs_period_us")
        if len(limit) == 2 and limit[0].isdigit():
            cores.append(math.ceil(int(limit[0]) / int(limit[1])))
    return min(cores)


def usable_bytes() -> int:
    """psutil knows only the machine's."""
    sizes = [int(psutil.virtual_memory().total)]
    for folder in _control_groups("memory"):
        limit = _words(folder / "memory.max") or _words(folder / "memory.limit_in_bytes")
        sizes += [int(word) for word in limit if word.isdigit()]
    return min(sizes)


def _control_groups(controller: str) -> Iterator[Path]:
    """The folders of this process's control group and of the groups above it, each of whose limits binds."""
    for line in _text(_OWN_GROUPS).splitlines():
        _, controllers, name = line.split(":", 2)
        if not controllers or controller in controllers.split(","):  # version 2 of cgroups names none
            group = Path(name.lstrip("/"))
            # In a container, the top folder is often the group itself, whatever its name on the host.
            for folder in (group, *group.parents):
                yield _GROUPS / (controller if controllers else "") / folder


def _words(path: Path) -> list[str]:
    return _text(path).split()


def _text(path: Path) -> str:
    try:
        return path.read_text("utf-8")
    except OSError:
        return ""
