"""A class per mistake that a user can make. Every message says where, what, and what to do next.

Write a message for the command line. `wording` puts its flags and commands into Python's terms.
"""

import difflib
import importlib.util
from collections.abc import Iterable
from typing import Any

from citehop.schemas.terminal import printable
from citehop.schemas.wording import in_callers_terms


class CitehopError(Exception):
    """The base of every error that citehop raises on purpose."""

    def __str__(self) -> str:
        return printable(in_callers_terms(super().__str__()), keep="\n")  # messages quote users' text

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle would call `__init__` with the finished message, which not every subclass takes."""
        return _unpickled, (type(self), *self.args), vars(self)


def _unpickled(kind: type[CitehopError], *arguments: object) -> CitehopError:
    return kind.__new__(kind, *arguments)


class InputError(CitehopError):
    """A file or table cannot be read as what it was given for."""


class UnknownNodeError(InputError):
    """No author or paper is called so."""


class ConfigError(CitehopError):
    """A setting or declaration is invalid."""


class KeywordError(ConfigError, TypeError):
    """A function has no keyword of that name."""


class OperandError(CitehopError, ValueError):
    """A matrix or another argument of the engine's products is invalid."""


class LimitError(CitehopError):
    """The input is past a stated limit."""


class NotFoundError(CitehopError):
    """A name refers to nothing."""

    def __init__(self, noun: str, name: str, known: Iterable[str], remedy: str = "") -> None:
        names = sorted(known)
        if len(names) > 12:
            close = difflib.get_close_matches(name, names, 5)
            hint = f"Did you mean {', '.join(close)}?" if close else f"There are {len(names):,}."
        else:
            hint = f"There are: {', '.join(names)}." if names else "There are none yet."
        super().__init__(f"No {noun} is named {name!r}. {hint} {remedy}".strip())


class StoreError(CitehopError):
    """A folder is not a store that this version can use."""


class DamagedFileError(StoreError):
    """A file of the store is missing, or is not what was written."""


class StaleError(CitehopError):
    """Features were asked for that are missing or out of date."""


class PartlyStoredError(StaleError):
    """Columns are missing only because no job has wanted them yet. `Store` then adds them, and reads again."""

    def __init__(self, pairs: str, view: str) -> None:
        super().__init__(f"{pairs}.{view} lacks some columns. Run `citehop materialize {view} --pairs {pairs}`.")
        self.pairs, self.view = pairs, view


class ViewError(CitehopError):
    """A view's producer did not give what the view declares."""


class FeatureMismatchError(CitehopError):
    """A model was given other features than those it was trained on."""


class QueryError(CitehopError):
    """DuckDB refused a query."""


class MissingExtraError(CitehopError):
    """An optional part is not installed."""


EXTRA_MODULES = {
    "gnn": "torch",
    "mf": "implicit",
    "gensim": "gensim",
    "text": "sentence_transformers",
    "ray": "ray",
    "polars": "polars",
}


def has_extra(extra: str) -> bool:
    return importlib.util.find_spec(EXTRA_MODULES[extra]) is not None


def require_extra(extra: str, purpose: str) -> None:
    if not has_extra(extra):
        raise MissingExtraError(
            f'{purpose} needs {EXTRA_MODULES[extra]}. In citehop\'s checkout, run: pip install ".[{extra}]"'
        )
