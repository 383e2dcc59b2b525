from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("sql")
@click.argument("query")
@options.form
@click.option("--out", metavar="FILE", help="Write the result here instead; the extension chooses the format.")
@click.option("--stale", is_flag=True, help="Also show features and scores that are out of date.")
@options.together(options.store, options.as_json)
def command(query: str, form: str, as_json: bool, **given: Any) -> None:
    """Query the store with DuckDB's SQL."""
    table = jobs.sql(query, **given)
    if given["out"] is None:
        print_table(table, "json" if as_json else form)
