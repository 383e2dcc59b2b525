from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("materialize")
@click.argument("features", default="default")
@options.together(options.pairs, options.declarations, options.executor, options.device)
@options.together(options.store, options.threads, options.seed, options.as_json)
def command(features: str, as_json: bool, **given: Any) -> None:
    """Compute and store a view or feature set for a pair set.

    FEATURES is a feature set, a view or VIEW.COLUMN. Without it, the set `default`.
    """
    print_figures(jobs.materialize(features, **given), as_json)
