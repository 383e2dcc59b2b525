"""Whether an argument is of the kind that its annotation asks for. Its range is for the function to check."""

import math
import os
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from inspect import Parameter
from numbers import Real
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

import numpy as np

from citehop.schemas.errors import KeywordError

_WORDS = {
    str: "text",
    int: "a whole number",
    float: "a number",
    bool: "True or False",
    os.PathLike: "a path",
    Sequence: "a list",
    Iterable: "a list",
    Mapping: "a dict",
}


def checked_argument(parameter: Parameter, value: Any) -> Any:
    """The value, with numpy's numbers as Python's. Where a function takes `*names`, one list of them will do."""
    if parameter.kind != parameter.VAR_POSITIONAL:
        return _checked(parameter.name, parameter.annotation, value)
    values = value[0] if len(value) == 1 and isinstance(value[0], list | tuple) else value
    return tuple(_checked(parameter.name, parameter.annotation, one) for one in values)


def _checked(name: str, hint: Any, value: Any) -> Any:
    options = get_args(hint) if get_origin(hint) in (Union, UnionType) else (hint,)
    hint_of = {_kind(option): option for option in options if option is not NoneType}
    # Tables, stores and the like have checks of their own.
    if value is None or not hint_of.keys() <= _WORDS.keys():
        return value
    if isinstance(value, np.number | np.bool_):
        value = value.item()
    if isinstance(value, Real):
        if float in hint_of or (bool in hint_of and value in (0, 1)):
            return value
        if int in hint_of and value % 1 == 0:
            return math.floor(value)
    elif isinstance(value, str):
        if str in hint_of:
            return value
    elif isinstance(value, os.PathLike):
        if hint_of.keys() & {os.PathLike, str}:
            return value
    elif isinstance(value, Mapping):
        if hint_of.keys() & {Mapping, Iterable}:
            return value
    elif isinstance(value, Iterable) and not _is_table(value):
        if Iterable in hint_of:
            return value
        if Sequence in hint_of:
            return [_checked(name, get_args(hint_of[Sequence])[0], item) for item in value]
    raise _wrong_kind(name, [_WORDS[kind] for kind in hint_of], value)


def _kind(hint: Any) -> Any:
    origin = get_origin(hint)
    return type(get_args(hint)[0]) if origin is Literal else origin or hint


def _is_table(value: Any) -> bool:
    return len(getattr(value, "shape", ())) > 1


def _wrong_kind(name: str, wanted: list[str], value: Any) -> KeywordError:
    if _is_table(value) and name in ("pairs", "hide"):
        return KeywordError(f"`{name}` takes a pair set's name. Store the table with `citehop.add_pairs(NAME, table)`.")
    is_plain = type(value) in (str, int, float, bool, list, tuple)
    given = reprlib.repr(value) if is_plain else f"this {type(value).__name__}"
    return KeywordError(f"`{name}` must be {' or '.join(wanted)}, not {given}.")
