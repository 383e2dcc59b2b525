from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("compare")
@click.argument("models", nargs=-1)
@click.option("--pairs", metavar="NAME", help="The pair set to judge on. By default, the first model's held-out rows.")
@options.together(options.device, options.store, options.threads, options.seed, options.as_json)
def command(models: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Set models and baselines side by side, with intervals.

    MODELS are of one kind, each NAME or NAME@N. By default, every model that `train` made.
    """
    print_metrics(jobs.compare(*models, **given), as_json)


def print_metrics(table: Any, as_json: bool) -> None:
    """Four decimals are all that the intervals leave."""
    import pyarrow as pa
    import pyarrow.compute as pc

    if as_json:
        print_table(table, "json")
    else:
        rounded = [pc.round(column, 4) if pa.types.is_floating(column.type) else column for column in table.columns]
        print_table(pa.table(rounded, table.column_names))
