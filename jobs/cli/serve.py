from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options


@click.command("serve")
@click.option(
    "--host", default="127.0.0.1", show_default=True, help="The address to listen on. Any but loopback needs a token."
)
@click.option("--port", type=int, default=8000, show_default=True, help="The port to listen on. 0 takes any free one.")
@click.option(
    "--token", help="The secret that requests must bring. Prefer the variable CITEHOP_TOKEN, which `ps` does not show."
)
@click.option("--workers", type=int, help="Processes that share the graph. By default one per core, up to 8.")
@click.option(
    "--features",
    multiple=True,
    default=("counts", "highorder"),
    show_default=True,
    metavar="SET",
    help="Prepare this set at the start, and not at its first request.",
)
@options.store
def command(**given: Any) -> None:
    """Serve lists, features and scores over HTTP, with a page to browse them."""
    jobs.serve(**given)
