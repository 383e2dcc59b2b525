from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._pairs import reading
from citehop.jobs.cli._printing import print_figures


@click.group("pairs")
def command() -> None:
    """Keep your own sets of pairs, labelled or not."""


@command.command()
@click.argument("name")
@click.argument("file")
@reading
@options.together(options.store, options.threads, options.as_json)
def add(name: str, file: str, as_json: bool, **given: Any) -> None:
    """Store FILE as the pair set NAME. A labelled set sees the graph without its pairs."""
    print_figures(jobs.add_pairs(name, file, **given), as_json)
