from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("audience")
@click.argument("papers", nargs=-1, metavar="[PAPER]...")
@click.option("--drafts", metavar="FILE", help="For these unpublished papers: a table with id and title, or BibTeX.")
@click.option("--top", type=int, default=10, show_default=True, help="How many authors to list for each paper.")
@click.option("--pool", metavar="FILE", help="Rank only these authors: an id or a name to a line, or a table.")
@click.option("--conflicts", is_flag=True, help="Leave out recent co-authors, and people at the same institution.")
@click.option(
    "--conflict-years", type=int, metavar="N", help="Leave out conflicts, with this many years as recent.  [default: 4]"
)
@click.option("--keep-readers", is_flag=True, help="List those who have read or cited the paper already, too.")
@click.option("--where", metavar="SQL", help="Only authors of whom this is true, as in \"country = 'NZ'\".")
@click.option("--exclude", metavar="FILE", help="Leave out these authors, or these pairs of author and paper or draft.")
@click.option("--model", default="audience", show_default=True, metavar="NAME[@N]", help="The audience model to use.")
@click.option("--retrain", is_flag=True, help="Train on the data as it is now, however little has changed.")
@click.option("--lists", type=int, help="The most papers to train on.  [default: 6000]")
@click.option(
    "--format", "form", type=click.Choice(["table", "csv", "json"]), help="How to print the result.  [default: table]"
)
@click.option("--out", metavar="FILE", help="Write the result to a file: .csv, .tsv, .parquet, .json or .jsonl.")
@options.together(options.seed, options.store, options.threads)
def command(papers: tuple[str, ...], form: str | None, **given: Any) -> None:
    """Find readers or reviewers, with reasons. Papers are given by id, DOI or title."""
    from citehop.schemas.progress import log

    table = jobs.audience(papers, **given)
    if given["out"] and not form:
        log.info("Wrote %s rows to %s.", f"{len(table):,}", given["out"])
    elif form in ("csv", "json"):
        print_table(table, form)
    elif len(table):
        says_nothing_new = table["name"].null_count == len(table) or table["name"].equals(table["author"])
        print_table(table.drop_columns("name") if says_nothing_new else table)
