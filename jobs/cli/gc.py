from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("gc")
@click.option("--dry-run", is_flag=True, help="Count the files, and remove none.")
@click.option(
    "--keep", default=5, show_default=True, help="How many earlier datasets, and spare versions of each model, stay."
)
@options.together(options.store, options.as_json)
def command(as_json: bool, **given: Any) -> None:
    """Remove the store's files that nothing refers to, and all but the last few datasets and model versions."""
    print_figures(jobs.gc(**given), as_json)
