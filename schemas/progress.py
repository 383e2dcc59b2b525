"""Progress and notes go through the logger `citehop`, so the library is silent until asked.

A job is a few stages, such as computing features and training. The console shows one bar for the stage that is
running, and keeps one line for each that has ended:

    @stage("Features")  # or `with stage("Features"):`
    def compute(views):
        for view in progress(views, "compute", unit="views"):
            ...
        conclude(f"{len(views)} views")  # the stage's line will be "Features: 23 views (4.2 s)"

A loop says nothing but how far it is. What users should always read is logged as a warning or as info, and the
details as debug, which `--verbose` shows. The line of a stage within another stage is such a detail.
"""

import logging
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TypeVar

from citehop.schemas.deferred import tqdm
from citehop.schemas.terminal import printable
from citehop.schemas.wording import in_callers_terms

Item = TypeVar("Item")

_QUIET_SECONDS = 0.7  # work that ends sooner gets no bar
_TERMINAL_PACE, _FILE_PACE = 0.2, 30  # seconds between drawings: a log file gets a line now and then, not a film

log = logging.getLogger("citehop")
log.addHandler(logging.NullHandler())


def _make_printable(record: logging.LogRecord) -> bool:
    """Notes quote users' text and name flags. A filter of the logger serves the user's own handlers too."""
    record.msg, record.args = printable(in_callers_terms(record.getMessage())), ()
    return True


def _demote_details(record: logging.LogRecord) -> bool:
    if record.levelno == logging.INFO and _are_notes_details.get():
        record.levelno, record.levelname = logging.DEBUG, "DEBUG"
    return log.isEnabledFor(record.levelno)


_are_notes_details = ContextVar("are_notes_details", default=False)
log.addFilter(_demote_details)
log.addFilter(_make_printable)


@dataclass(eq=False)
class Activity:
    """A stage or a loop that is under way. Only a loop has a unit."""

    label: str
    total: int | None = None
    unit: str = ""
    done: int = 0
    outcome: str = "done"
    started: float = field(default_factory=time.perf_counter)

    @property
    def seconds(self) -> float:
        return time.perf_counter() - self.started

    @property
    def count(self) -> str:
        """Such as "holdout: 3/23 views"."""
        so_far = f"{self.done:,}" if self.total is None else f"{self.done:,}/{self.total:,}"
        return f"{self.label}: {so_far} {self.unit}"

    def advance(self, count: int = 1) -> None:
        self.done += count


_under_way: list[Activity] = []  # outermost first
_stage: ContextVar[Activity | None] = ContextVar("stage", default=None)  # the innermost


@contextmanager
def stage(name: str) -> Iterator[None]:
    """One stage of a job. Unless it fails, it ends with a line of its name, what it concluded and its time."""
    level = logging.INFO if _stage.get() is None else logging.DEBUG
    with _tracked(Activity(name)) as activity:
        token = _stage.set(activity)
        try:
            yield
        finally:
            _stage.reset(token)
    log.log(level, "%s: %s (%.1f s)", name, activity.outcome, activity.seconds)


@contextmanager
def as_details() -> Iterator[None]:
    """Within this, notes and the lines of stages are details. Warnings stay warnings."""
    token = _are_notes_details.set(True)
    try:
        yield
    finally:
        _are_notes_details.reset(token)


def conclude(outcome: str) -> None:
    """Say in a few words what the running stage came to."""
    if activity := _stage.get():
        activity.outcome = outcome


def counted(count: int, noun: str) -> str:
    """Such as "1 view" or "1,200 rows"."""
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def first_few(names: Sequence[str], most: int) -> str:
    """For a message, such as "a, b and 3 more"."""
    shown, others = ", ".join(names[:most]), len(names) - most
    return f"{shown} and {others:,} more" if others > 0 else shown


def progress(items: Iterable[Item], label: str, total: int | None = None, unit: str = "steps") -> Iterator[Item]:
    """`items`, counted on the bar as they are used."""
    if total is None and isinstance(items, Sized):
        total = len(items)
    with progress_counter(label, total, unit) as advance:
        for item in items:
            yield item
            advance()


@contextmanager
def progress_counter(label: str, total: int | None, unit: str = "steps") -> Iterator[Callable[..., None]]:
    """A function that advances the bar, by 1 or by its argument."""
    with _tracked(Activity(label, total, unit)) as activity:
        yield activity.advance


@contextmanager
def _tracked(activity: Activity) -> Iterator[Activity]:
    _under_way.append(activity)
    try:
        yield activity
    finally:
        console = _console()
        # The result or an error comes next, and must not land on the bar's line.
        with console.without_bar() if console and _under_way == [activity] else nullcontext():
            _under_way.remove(activity)


def show_progress(shown: bool = True, *, verbose: bool = False) -> None:
    """Print notes and progress to stderr, as the command line does: a bar, and a line for each stage of a job.

    Args:
        shown: False makes the library silent again, as it is at first.
        verbose: Also show the details, such as the time of each view.

    >>> citehop.show_progress()
    >>> citehop.show_progress(False)  # silent again
    """
    if console := _console():
        log.removeHandler(console)
        console.close()
    log.setLevel(logging.NOTSET if not shown else logging.DEBUG if verbose else logging.INFO)
    if shown:
        log.addHandler(_Console())


def progress_settings() -> dict[str, bool]:
    """The arguments with which `show_progress` does in another process what it does here."""
    return {"shown": _console() is not None, "verbose": log.level == logging.DEBUG}


def describe(under_way: list[Activity]) -> tuple[str, float, str]:
    """What the bar shows: a heading, the share that is done, and the counts of the loops."""
    outermost = under_way[0]
    name = "Working" if outermost.unit else outermost.label
    loops = [activity for activity in under_way if activity.unit and activity.total != 1]
    share = 0.0
    for loop in reversed(loops):  # an inner loop is a part of one step of the loop around it
        share = min((loop.done + share) / loop.total, 1) if loop.total else 0
    counts = "; ".join(loop.count for loop in loops)
    return f"{name} {tqdm.tqdm.format_interval(outermost.seconds)}", share, printable(counts)


class _Console(logging.Handler):
    """Writes notes to stderr, above the bar. A thread draws the bar, so its clock runs while a kernel does."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: tqdm.tqdm | None = None
        self._writing, self._stopped = threading.RLock(), threading.Event()
        # A notebook is no terminal, but it too lets a line be written over.
        self._can_redraw = sys.stderr.isatty() or "ipykernel" in sys.modules
        threading.Thread(target=self._keep_drawing, daemon=True).start()

    def emit(self, record: logging.LogRecord) -> None:
        with self.without_bar():
            print(self.format(record), file=sys.stderr, flush=True)

    def close(self) -> None:
        with self.without_bar():
            self._stopped.set()
        super().close()

    @contextmanager
    def without_bar(self) -> Iterator[None]:
        with self._writing:
            if self._bar is not None:
                self._bar.close()
                self._bar = None
            yield

    def _keep_drawing(self) -> None:
        pace = _TERMINAL_PACE if self._can_redraw else _FILE_PACE
        while not self._stopped.wait(pace):
            with self._writing:
                under_way = list(_under_way)
                if under_way and under_way[0].seconds >= _QUIET_SECONDS and not self._stopped.is_set():
                    self._draw(*describe(under_way))

    def _draw(self, heading: str, share: float, counts: str) -> None:
        if not self._can_redraw:
            print(f"{heading} ... {counts}".rstrip(), file=sys.stderr, flush=True)
            return
        if self._bar is None:
            self._bar = tqdm.tqdm(desc=heading, total=1, bar_format="{desc}", leave=False, dynamic_ncols=True)
        self._bar.bar_format = "{desc} |{bar:20}| {unit}" if counts else "{desc}"
        self._bar.desc, self._bar.n, self._bar.unit = heading, share, counts
        self._bar.refresh()


def _console() -> _Console | None:
    return next((handler for handler in log.handlers if isinstance(handler, _Console)), None)
