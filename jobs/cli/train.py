from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("train")
@click.argument("features", default="default")
@click.argument("more_pairs", nargs=-1, metavar="")
@click.option("--pairs", multiple=True, metavar="NAME...", help="Labelled pair sets to train on, instead of a holdout.")
@click.option("--hide", multiple=True, metavar="NAME", help="A labelled pair set that the holdout must keep clear of.")
@click.option("--name", help="The model's name. By default, the feature set's.")
@click.option(
    "--repeats", type=int, default=1, help="Train this many times, with consecutive seeds, and show the spread."
)
@options.together(options.training, options.declarations, options.executor, options.device)
@options.together(options.store, options.threads, options.as_json)
def command(features: str, pairs: tuple[str, ...], more_pairs: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Train a LightGBM stacker on a feature set, out of fold.

    FEATURES is a feature set, a view or VIEW.COLUMN. Without it, the set `default`.
    """
    if more_pairs and not pairs:
        raise click.UsageError("Name one feature set. Pair sets go after --pairs.")
    print_figures(jobs.train(features, pairs=(*pairs, *more_pairs), **given), as_json)
