from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options


@click.command("export")
@click.argument("features", default="default")
@click.option("--out", required=True, metavar="FILE", help="A .parquet, .csv, .tsv, .json or .jsonl file.")
@options.together(options.pairs, options.declarations, options.store, options.threads)
def command(features: str, **given: Any) -> None:
    """Write a feature set with its labels, in the input's row order."""
    jobs.export(features, **given)
