from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures

inputs = options.together(
    click.option("--reads", metavar="FILE", help="An edge list of (author, paper)."),
    click.option("--cites", metavar="FILE", help="An edge list of (citing, cited)."),
    click.option("--coauthors", metavar="FILE", help="An edge list of (author, coauthor)."),
    click.option("--wrote", metavar="FILE", help="An edge list of who wrote what: (author, paper)."),
    click.option("--test", metavar="FILE", help="Pairs to score; they become the pair set `test`."),
    click.option("--replace", is_flag=True, help="Drop the data ingested before, instead of adding to it."),
    options.layout,
    options.column_options("author", "paper", "citing", "cited", "coauthor", "time"),
)


@click.command("ingest")
@click.argument("paths", nargs=-1)
@inputs
@options.together(options.store, options.threads, options.as_json)
def command(paths: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Read data into a store."""
    print_figures(jobs.ingest(*paths, **given), as_json)
