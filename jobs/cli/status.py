import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("status")
@options.together(options.store, options.as_json)
def command(store: str, as_json: bool) -> None:
    """Show what the store holds, what is stale, and its size."""
    table = jobs.status(store=store)
    if not as_json:
        sizes = [f"{size / 1e6:,.1f} MB" for size in table["bytes"].to_pylist()]
        table = table.drop_columns("bytes").append_column("size", [sizes]) if sizes else table
    print_table(table, "json" if as_json else "table")
