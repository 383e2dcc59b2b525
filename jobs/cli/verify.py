import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("verify")
@click.argument("answers", nargs=-1)
@options.together(options.store, options.as_json)
def command(answers: tuple[str, ...], store: str, as_json: bool) -> None:
    """Check a store's files, or answers of `rank`. Exits 1 on a problem."""
    problems = jobs.verify(*answers, store=store)
    if as_json or len(problems):
        print_table(problems, "json" if as_json else "table")
    else:
        click.echo("No problems.")
    if len(problems):
        click.echo("Run the job that made them again: it rebuilds what is damaged, and nothing else.", err=True)
        raise SystemExit(1)
