from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_line


@click.command("define")
@click.argument("file", required=False)
@options.together(options.overrides, options.store)
def command(file: str | None, **given: Any) -> None:
    """Declare your own relations, views and feature sets, from a TOML file."""
    if file is None and not given["overrides"]:
        raise click.UsageError("Name a TOML file, or give --set.")
    for name in jobs.define(file, **given):
        print_line(name)
