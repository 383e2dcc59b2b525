import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("use")
@click.argument("model", metavar="NAME@N")
@options.together(options.store, options.as_json)
def command(model: str, store: str, as_json: bool) -> None:
    """Make that version of a model the one in use."""
    print_figures(jobs.use(model, store=store), as_json)
