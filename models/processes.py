"""Keeping torch and LightGBM in separate processes on macOS.

There each brings its own copy of OpenMP, and two copies in one process crash it (pytorch#191933, LightGBM#6595).
Elsewhere both run in the caller's process.

## On macOS

LightGBM needs `brew install libomp`, and a job that trains says so before it starts. torch and LightGBM crash in one
process, so torch runs in a helper process. If your own program has imported torch, LightGBM gets one too.
"""

import sys
from collections.abc import Callable
from functools import cache, wraps
from typing import Any, Literal, ParamSpec, TypeVar

from citehop.engine.threads import thread_count, use_threads
from citehop.schemas.progress import progress_settings, show_progress

Library = Literal["torch", "lightgbm"]
Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

IS_MACOS = sys.platform == "darwin"
_IDLE_SECONDS = 30  # then a helper ends and frees its memory; the next call starts another

_is_helper = False


def runs_apart(library: Library) -> bool:
    """Whether this process must stay clear of that library."""
    return IS_MACOS and not _is_helper and (library == "torch" or "torch" in sys.modules)


def uses_library(library: Library) -> Callable[[Callable[Arguments, Result]], Callable[Arguments, Result]]:
    """Marks each function that imports the library. Its arguments and its result must be picklable."""

    def mark(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
        @wraps(function)
        def placed(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
            if not runs_apart(library):
                return function(*args, **kwargs)
            call = _helper(library).submit(_in_helper, placed, args, kwargs, thread_count(), progress_settings())
            result: Result = call.result()
            return result

        return placed

    return mark


@cache
def _helper(library: Library) -> Any:
    # Unlike multiprocessing, loky does not run the user's script again in the new process.
    from joblib.externals.loky import ProcessPoolExecutor

    return ProcessPoolExecutor(1, timeout=_IDLE_SECONDS)


def _in_helper(function: Callable[..., Result], args: Any, kwargs: Any, threads: int, progress: Any) -> Result:
    global _is_helper
    _is_helper = True
    show_progress(**progress)
    with use_threads(threads):
        return function(*args, **kwargs)
