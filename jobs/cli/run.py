from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures
from citehop.jobs.cli.ingest import inputs


@click.command("run")
@click.argument("data", nargs=-1)
@click.option("--features", default="default", show_default=True, metavar="SET", help="The feature set.")
@options.together(options.decision, options.config, options.training, inputs, options.executor, options.device)
@options.together(options.store, options.threads, options.as_json)
def command(data: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Do the whole job: ingest, materialize, train and score.

    DATA is what `ingest` takes, and replaces the store's graph. Without it, the stored graph is used.
    """
    summary = jobs.run(*data, return_rows=False, **given).summary
    print_figures(summary if as_json else {step: summary[step] for step in summary if step != "ingest"}, as_json)
