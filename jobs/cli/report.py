from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_line


@click.command("report")
@click.argument("model", required=False)
@click.option("--out", default="report.html", show_default=True, metavar="FILE", help="The page to write.")
@click.option("--pairs", metavar="NAME", help="Pairs to check for drift (`test`), or to judge a ranking on.")
@click.option(
    "--ablation/--no-ablation",
    default=True,
    help="Whether to measure what each view adds, which trains two small models per view.",
)
@options.together(options.device, options.store, options.threads)
def command(model: str | None, **given: Any) -> None:
    """Write one HTML page on the data and a model.

    MODEL is of any kind. Without it, `default`, or else the newest.
    """
    print_line(jobs.report(model, **given))
