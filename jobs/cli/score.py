from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._pairs import any_pairs
from citehop.jobs.cli._printing import print_figures


@click.command("score")
@click.argument("model", default="default")
@click.option("--features", metavar="SET", help="Refuse to score unless the model was trained on exactly this set.")
@click.option("--keep-features/--no-keep-features", default=True, help="Whether the features are stored on the way.")
@options.together(any_pairs, options.decision, options.executor, options.device)
@options.together(options.store, options.threads, options.as_json)
def command(model: str, as_json: bool, **given: Any) -> None:
    """Score a pair set or a file of pairs with a trained model, and decide each row.

    MODEL is NAME or NAME@N, of any kind. Without it, the model `default`.
    """
    print_figures(jobs.score(model, return_rows=False, **given).summary, as_json)
