from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures, print_table

_COLUMNS_SHOWN = 8


@click.command("explain")
@click.argument("author")
@click.argument("paper")
@click.option("--model", metavar="NAME", help="A model of any kind. By default `default`, or else the newest.")
@click.option("--time", help="For a model of timed events: a number, year or date. By default, after the last event.")
@click.option("--paths", type=int, default=5, show_default=True, help="How many paths to show.")
@options.together(options.device, options.store, options.threads, options.as_json)
def command(author: str, paper: str, as_json: bool, **given: Any) -> None:
    """Show why a pair gets its score: by view, and by path.

    AUTHOR and PAPER are given by id, name, DOI or title.
    """
    import pyarrow as pa

    found = jobs.explain(author, paper, **given)
    if as_json:
        print_figures(found, as_json)
        return
    tables = found.pop("views"), found.pop("columns")[:_COLUMNS_SHOWN], found.pop("paths")
    print_figures(found, as_json)
    for rows in filter(None, tables):
        click.echo()
        print_table(pa.Table.from_pylist(rows))
    if given["paths"] and not tables[-1]:
        click.echo("\nNo path of two or three links joins them.")
