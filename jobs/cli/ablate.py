from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli.compare import print_metrics


@click.command("ablate")
@click.argument("features", default="default", metavar="[MODEL_OR_SET]")
@click.option(
    "--drop",
    multiple=True,
    metavar="VIEW[,VIEW]",
    help="Try a variant without these. By default, without each view in turn.",
)
@click.option("--add", multiple=True, metavar="VIEW[,VIEW]", help="Try a variant with these too.")
@click.option("--pairs", multiple=True, metavar="NAME", help="A labelled pair set to train on.")
@click.option("--repeats", type=int, default=1, help="Average over this many seeds.")
@click.option("--full", is_flag=True, help="Use the model's own schedule, not a short one of 200 trees.")
@options.together(options.training, options.declarations, options.executor, options.device)
@options.together(options.store, options.threads, options.as_json)
def command(features: str, as_json: bool, **given: Any) -> None:
    """Measure what each view adds, from stored features."""
    print_metrics(jobs.ablate(features, **given), as_json)
