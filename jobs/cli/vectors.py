from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options


@click.command("vectors")
@click.argument("view")
@click.option("--out", required=True, metavar="FILE", help="The file to write: .parquet, or .bin or .txt for gensim.")
@click.option(
    "--side", type=click.Choice(["paper", "author"]), default="paper", show_default=True, help="Whose vectors to write."
)
@click.option("--outputs", is_flag=True, help="Skip-gram's output vectors instead of its input vectors.")
@options.together(options.declarations, options.device, options.store, options.threads)
def command(view: str, **given: Any) -> None:
    """Write the vectors of an embedding view."""
    jobs.vectors(view, **given)
