"""The base of the verbs' results: a dict that also has attributes, and reads well at a prompt or in a notebook."""

import html
from collections.abc import Iterable, Iterator, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any, get_args, get_origin, get_type_hints

from tabulate import tabulate

from citehop.schemas.terminal import printable

_SHOWN_ROWS = 10


class Figures(dict[str, Any]):
    """Named figures. A subclass declares its keys' types, and those of nested figures.

    >>> figures = Figures({"f1": 0.96234567, "reads": {"rows": 12000}})
    >>> figures.reads.rows == figures["reads"]["rows"] == 12000
    True
    >>> figures
    Figures
      f1          0.962346
      reads.rows  12,000
    """

    def __init__(self, figures: Mapping[str, Any] | Iterable[tuple[str, Any]] = (), /) -> None:
        super().__init__(figures)
        declared = _declared_types(type(self))
        for name, value in self.items():
            self[name] = _as_declared(value, declared.get(name))

    if not TYPE_CHECKING:  # so that a type checker knows only the declared names

        def __getattr__(self, name: str) -> Any:
            if name not in self:
                raise AttributeError(f"This {type(self).__name__} has no {name!r}. It has {', '.join(map(str, self))}.")
            return self[name]

    def __dir__(self) -> list[str]:
        return [*super().__dir__(), *(name for name in self if str(name).isidentifier())]

    def __repr__(self) -> str:
        body = figure_lines(self)
        for name, rows in _tables(self):
            body += [f"{name}:", *(f"  {line}" for line in _tabulated(rows, "simple").splitlines())]
        return "\n  ".join([type(self).__name__, *body])

    def _repr_html_(self) -> str:
        figures = tabulate(list(_single_figures(self)), tablefmt="html", disable_numparse=True)
        tables = (f"<p>{html.escape(name)}</p>{_tabulated(rows, 'html')}" for name, rows in _tables(self))
        return f"<p><strong>{type(self).__name__}</strong></p>{figures}{''.join(tables)}"


@cache
def _declared_types(kind: type) -> dict[str, Any]:
    return get_type_hints(kind)


def _as_declared(value: Any, kind: Any) -> Any:
    """Each dict within the value as figures too: of the declared class, if there is one."""
    if isinstance(value, list):
        item_kind = get_args(kind)[0] if get_origin(kind) is list else None
        return [_as_declared(item, item_kind) for item in value]
    if isinstance(value, Mapping):
        is_declared = isinstance(kind, type) and issubclass(kind, Figures)
        return kind(value) if is_declared else Figures(value)
    return value


def figure_lines(figures: Mapping[str, Any]) -> list[str]:
    """A line per figure, with nested names joined by dots."""
    texts = dict(_single_figures(figures))
    width = max(map(len, texts), default=0)
    return [f"{name:<{width}}  {text}" for name, text in texts.items()]


def _leaves(figures: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    for key, value in figures.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, f"{prefix}{printable(key)}.")
        else:
            yield prefix + printable(key), value


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], Mapping)


def _single_figures(figures: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    for name, value in _leaves(figures):
        is_empty = isinstance(value, list | tuple) and not value
        if not is_empty and not _is_table(value):
            yield name, _shown(value)


def _tables(figures: Mapping[str, Any]) -> Iterator[tuple[str, list[Mapping[str, Any]]]]:
    for name, rows in _leaves(figures):
        if _is_table(rows):
            yield name if len(rows) <= _SHOWN_ROWS else f"{name}, the first {_SHOWN_ROWS} of {len(rows):,}", rows


def _tabulated(rows: list[Mapping[str, Any]], form: str) -> str:
    cells = [{name: _shown(value) for name, value in _leaves(row)} for row in rows[:_SHOWN_ROWS]]
    return tabulate(cells, "keys", form, disable_numparse=True)


def _shown(value: Any) -> str:
    if isinstance(value, list | tuple):
        return ", ".join(map(_shown, value))
    if value is None:
        return ""
    if isinstance(value, float):
        return float_text(value)
    return f"{value:,}" if type(value) is int else printable(value)


def float_text(value: float) -> str:
    """Six digits, but all of a large number's, since six would blur a Unix time by hours."""
    return f"{value:.15g}" if abs(value) >= 1e6 else f"{value:.6g}"
