"""Progress and notes go through the logger `citehop`, so the library is silent until asked."""

import logging
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

from tqdm import tqdm

from citehop.schemas.terminal import printable

Item = TypeVar("Item")

log = logging.getLogger("citehop")
log.addHandler(logging.NullHandler())


def _make_printable(record: logging.LogRecord) -> bool:
    """Notes quote users' text. A filter of the logger serves the user's own handlers too."""
    record.msg, record.args = printable(record.getMessage()), ()
    return True


log.addFilter(_make_printable)


def progress(items: Iterable[Item], label: str, total: int | None = None, unit: str = "it") -> Iterable[Item]:
    """`items`, with a bar on stderr if the work lasts and progress is shown."""
    return _bar(items, label, total, unit)


@contextmanager
def progress_counter(label: str, total: int, unit: str = "it") -> Iterator[Callable[..., object]]:
    """A function that advances such a bar, by 1 or by its argument."""
    with _bar(None, label, total, unit) as bar:
        yield bar.update


def _bar(items: Iterable[Item] | None, label: str, total: int | None, unit: str) -> tqdm:
    label, hidden = printable(label), not is_progress_shown()
    # A log file gets a line now and then, not a film.
    pace = 0.2 if sys.stderr.isatty() else 15
    return tqdm(items, label, total, leave=False, unit=unit, disable=hidden, delay=max(pace, 1), mininterval=pace)


def is_progress_shown() -> bool:
    return any(isinstance(handler, _BarSafeHandler) for handler in log.handlers)


def show_progress(shown: bool = True) -> None:
    """Print notes and progress bars to stderr, as the command line does."""
    log.handlers = [handler for handler in log.handlers if not isinstance(handler, _BarSafeHandler)]
    log.setLevel(logging.INFO if shown else logging.NOTSET)
    if shown:
        log.addHandler(_BarSafeHandler())


class _BarSafeHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        if sys.stderr.isatty():
            tqdm.write(self.format(record), sys.stderr)
        else:
            print(self.format(record), file=sys.stderr, flush=True)
