"""What every benchmark shares: its arguments, clocks, and a table of results."""

import argparse
import subprocess
import sys
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from tabulate import tabulate

# A child's peak memory starts from its parent's, so a small process stands between.
_WATCHER = """
import resource, subprocess, sys, time
started = time.perf_counter()
status = subprocess.call(sys.argv[1:])
used = resource.getrusage(resource.RUSAGE_CHILDREN)
print("", time.perf_counter() - started, used.ru_utime + used.ru_stime, used.ru_maxrss, sep="\\0", end="")
sys.exit(status)
"""


def arguments(description: str | None, data: str | None = None) -> argparse.ArgumentParser:
    """A parser with `--threads`, and with the path of a data set if `data` says which."""
    parser = argparse.ArgumentParser(description=description)
    if data:
        parser.add_argument("data", type=Path, help=data)
    parser.add_argument("--threads", type=int, default=2, help="for citehop and its peers alike")
    return parser


def best_of(repeats: int, work: Callable[[], Any]) -> tuple[float, Any]:
    """The shortest time in seconds, and the last result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def milliseconds_of(request: Callable[[Any], Any], inputs: Iterable[Any]) -> list[float]:
    """How long the request takes with each of the inputs."""
    return [1000 * best_of(1, partial(request, given))[0] for given in inputs]


def gigabytes_in(folder: Path) -> float:
    return sum(path.stat().st_size for path in folder.rglob("*") if path.is_file()) / 1e9


@dataclass(frozen=True)
class Process:
    seconds: float
    peak_gib: float
    stdout: str
    cpu_seconds: float


def run_process(*command: object) -> Process:
    """Wall time and peak resident memory of a whole process. Its stderr passes through."""
    done = subprocess.run([sys.executable, "-S", "-c", _WATCHER, *map(str, command)], stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit(f"{command} failed")
    stdout, seconds, cpu_seconds, peak = done.stdout.rsplit("\0", 3)
    peak_bytes = int(peak) * (1 if sys.platform == "darwin" else 1024)  # Linux counts in KiB
    return Process(float(seconds), peak_bytes / 2**30, stdout, float(cpu_seconds))


def citehop(*words: object) -> Process:
    return run_process(Path(sys.executable).with_name("citehop"), *words)


def show(rows: list[dict[str, Any]]) -> None:
    print(tabulate(rows, "keys", "github", floatfmt=".4g"), end="\n\n", flush=True)
