from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _lists
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("topn")
@click.argument("data", nargs=-1)
@click.option("--test", metavar="FILE", help="The reads to find, instead of some that are drawn.")
@click.option(
    "--protocol",
    type=click.Choice(["random", "year", "bfmr", "bfmr_loose"]),
    help="Which reads to hide.  [default: year where reads are dated, else random]",
)
@click.option(
    "--top", type=int, multiple=True, default=(10, 20, 30), show_default=True, help="A length of list to judge at."
)
@click.option("--share", type=float, default=0.1, show_default=True, help="The share of the data to test on.")
@click.option("--year", type=float, help="Test on all from this year on, instead.")
@click.option("--validation", is_flag=True, help="Judge on a split of what the test leaves. Use this for tuning.")
@click.option("--authors", type=int, help="Judge a sample of this many authors.")
@options.together(options.layout, options.column_options("author", "paper"))
@options.together(_lists.training, options.store, options.threads, options.as_json)
def command(data: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Evaluate reading lists: precision, recall, F1 and NDCG at N over the whole catalogue.

    DATA is ingested first, as by `run`.
    """
    print_figures(jobs.topn(*data, **given), as_json)
