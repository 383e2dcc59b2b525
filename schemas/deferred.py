"""Modules that are slow to import, and that a short command often does not reach. Each loads on first use.

Imports are most of the time of `citehop sql` or `citehop status`. So a few libraries come only from here, which ruff
checks, and a module that every command needs defers its heavy parts with `modules`.
`tests/jobs/cli/test_imports.py` holds what each of the short commands may load.
"""

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any


class _Module:
    """Stands for a module, and imports it when one of its names is first asked for."""

    def __init__(self, name: str) -> None:
        self._name = name

    def __getattr__(self, attribute: str) -> Any:
        if attribute.startswith("_"):  # tools such as doctest ask every object for these
            raise AttributeError(attribute)
        return getattr(import_module(self._name), attribute)


def modules(package: str, *names: str) -> list[Any]:
    """Like `from package import names`. Write that under `if TYPE_CHECKING`, for mypy and import-linter."""
    return [_Module(f"{package}.{name}") for name in names]


def allow_nanoseconds(schema: Any) -> None:
    """Arrow can hand Python such times only as pandas' own, and the command line hides pandas until it is imported."""
    if any("[ns" in str(kind) for kind in schema.types):
        import_module("pandas")


class _OfPandas(type):
    """Nothing can be of one of pandas' classes until somebody has imported it."""

    def __instancecheck__(cls, value: object) -> bool:
        return isinstance(value, getattr(sys.modules.get("pandas"), cls.__name__, ()))


if TYPE_CHECKING:
    import duckdb as duckdb
    import filelock as filelock
    import pandas as pd
    import psutil as psutil
    import tqdm as tqdm
    from pandas import DataFrame as DataFrame
    from pandas import Series as Series
else:
    duckdb, filelock, pd, psutil, tqdm = map(_Module, ["duckdb", "filelock", "pandas", "psutil", "tqdm"])

    class DataFrame(metaclass=_OfPandas):
        """pandas' class, for annotations and `isinstance`."""

    class Series(metaclass=_OfPandas):
        """Likewise."""


__all__ = ["DataFrame", "Series", "allow_nanoseconds", "duckdb", "filelock", "modules", "pd", "psutil", "tqdm"]
