from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_line


@click.command("drop")
@click.argument("kind", type=click.Choice(["source", "relation", "pairs", "view", "model", "config", "stale"]))
@click.argument("name", required=False)
@options.store
def command(kind: Any, name: str | None, store: str) -> None:
    """Forget a source, relation, pair set, view, model or config file, or all that is stale.

    Every kind but `stale` needs a NAME. `gc` then frees the space.
    """
    for dropped in jobs.drop(kind, name, store=store):
        print_line(dropped)
