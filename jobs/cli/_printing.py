"""Results on stdout."""

import re
import sys
from collections.abc import Mapping
from typing import Any

import click

_SHOWN_ROWS = 1000


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    """A line per figure, with nested names joined by dots."""
    from citehop.featurestore.outputs import to_json

    if as_json:
        click.echo(to_json(dict(figures), indent=2))
        return
    lines = _flatten(figures, "")
    width = max(map(len, lines), default=0)
    for name, value in lines.items():
        click.echo(f"{name:<{width}}  {value}")


def print_table(table: Any, form: str = "table") -> None:
    """An Arrow table as `table`, `csv` or `json`."""
    from tabulate import tabulate

    from citehop.featurestore.outputs import write_tables

    if form != "table":
        write_tables(sys.stdout.buffer, form, [table])
        return
    columns = [[_cell(value) for value in column.to_pylist()] for column in table[:_SHOWN_ROWS].columns]
    alignment = ["left" if "string" in str(kind) else "right" for kind in table.schema.types] if len(table) else None
    click.echo(tabulate(zip(*columns, strict=True), table.column_names, disable_numparse=True, colalign=alignment))
    if len(table) > _SHOWN_ROWS:
        click.echo(f"… {len(table):,} rows in all. For every row, use --format csv or --out FILE.", err=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.6g}"
    # A control character in users' text could drive the terminal.
    return "" if value is None else re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", str(value))


def _flatten(figures: Mapping[str, Any], prefix: str) -> dict[str, str]:
    lines: dict[str, str] = {}
    for name, value in figures.items():
        if isinstance(value, Mapping):
            lines |= _flatten(value, f"{prefix}{name}.")
        elif isinstance(value, list | tuple):
            if value:
                lines[prefix + name] = ", ".join(map(_cell, value))
        else:
            lines[prefix + name] = f"{value:,}" if type(value) is int else _cell(value)
    return lines
