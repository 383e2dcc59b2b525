from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._pairs import any_pairs


@click.command("export")
@click.argument("features", default="default")
@click.option("--out", required=True, metavar="FILE", help="The file to write: .parquet, .csv, .tsv, .json or .jsonl.")
@click.option("--training", is_flag=True, help="Only the labelled rows that `train` learns from, with its weights.")
@options.together(any_pairs, options.declarations, options.store, options.threads)
def command(features: str, **given: Any) -> None:
    """Write a feature set with its labels, in the input's row order.

    FEATURES is a feature set, a view or VIEW.COLUMN. Without it, the set `default`.
    """
    jobs.export(features, **given)
