"""Results on stdout."""

import io
import sys
from collections.abc import Mapping
from typing import Any

import click

from citehop.schemas.deferred import allow_nanoseconds
from citehop.schemas.figures import figure_lines, float_text
from citehop.schemas.terminal import printable

_SHOWN_ROWS = 1000


def print_line(text: object) -> None:
    """A line that may hold users' text, such as a name or a path."""
    click.echo(printable(text))


def print_data(data: bytes) -> None:
    """UTF-8 for another program, which gets it unchanged. A terminal gets its control characters written out."""
    if sys.stdout.isatty():
        click.echo(printable(data.decode(), keep="\n\t"), nl=False)
    else:
        sys.stdout.buffer.write(data)


def print_figures(figures: Mapping[str, Any], as_json: bool) -> None:
    """A line per figure, with nested names joined by dots."""
    from citehop.featurestore.outputs import to_json

    if as_json:
        click.echo(to_json(dict(figures), indent=2))
        return
    for line in figure_lines(figures):
        click.echo(line)


def print_table(table: Any, form: str = "table") -> None:
    """An Arrow table as `table`, `csv` or `json`."""
    from tabulate import tabulate

    from citehop.featurestore.outputs import write_tables

    if form != "table" and sys.stdout.isatty():
        written = io.BytesIO()
        write_tables(written, form, [table])
        print_data(written.getvalue())
        return
    if form != "table":
        write_tables(sys.stdout.buffer, form, [table])
        return
    allow_nanoseconds(table.schema)
    columns = [[_cell(value) for value in column.to_pylist()] for column in table[:_SHOWN_ROWS].columns]
    alignment = ["left" if "string" in str(kind) else "right" for kind in table.schema.types] if len(table) else None
    names = [printable(name) for name in table.column_names]
    click.echo(tabulate(zip(*columns, strict=True), names, disable_numparse=True, colalign=alignment))
    if len(table) > _SHOWN_ROWS:
        click.echo(f"… {len(table):,} rows in all. For every row, use --format csv or --out FILE.", err=True)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return float_text(value)
    return "" if value is None else printable(value)
