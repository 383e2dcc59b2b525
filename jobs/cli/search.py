from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_table


@click.command("search")
@click.argument("words", nargs=-1, required=True, metavar="TEXT")
@click.option("--top", type=int, default=10, show_default=True, help="Matches of each kind, up to 1,000.")
@click.option("--kind", type=click.Choice(["author", "paper"]), help="Only authors, or only papers.")
@options.form
@options.together(options.store, options.as_json)
def command(words: tuple[str, ...], form: str, as_json: bool, **given: Any) -> None:
    """Find authors by name, and papers by words, DOI or id."""
    from citehop.schemas.progress import log

    found = jobs.search(" ".join(words), **given)
    if not len(found):
        log.info("Nothing matches. Try a surname, a few words of a title, a DOI or an id.")
    if as_json or form != "table":
        print_table(found, "json" if as_json else form)
    elif len(found):
        shown = [name for name in ("kind", "id", "name", "year", "match") if found[name].null_count < len(found)]
        print_table(found.select(shown))
