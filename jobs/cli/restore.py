import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures, print_table


@click.command("restore")
@click.argument("version", type=int, required=False)
@click.option("--list", "only_list", is_flag=True, help="List the versions, and change nothing.")
@options.together(options.store, options.as_json)
def command(version: int | None, only_list: bool, store: str, as_json: bool) -> None:
    """Bring back an earlier dataset and its pair sets. Without VERSION, undo the last change."""
    if not only_list:
        print_figures(jobs.restore(version, store=store), as_json)
    elif version is None:
        print_table(jobs.sql("FROM versions", store=store), "json" if as_json else "table")
    else:
        raise click.UsageError("--list takes no VERSION.")
