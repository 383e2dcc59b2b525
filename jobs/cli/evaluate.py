from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("evaluate")
@click.argument("predictions")
@click.argument("labels")
@options.together(options.layout, options.column_options("author", "paper", "label"))
@options.together(options.pairs, options.store, options.memory, options.as_json)
def command(predictions: str, labels: str, as_json: bool, **given: Any) -> None:
    """Judge a file of predictions by a file of labels."""
    print_figures(jobs.evaluate(predictions, labels, **given), as_json)
