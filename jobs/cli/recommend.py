from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _lists
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_data, print_table


class _Command(click.Command):
    """`--like` takes every bare word that follows it, which click's options cannot. Those before it are authors."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        first = next((place for place, word in enumerate(args) if word.partition("=")[0] == "--like"), len(args))
        before, _, _ = self.make_parser(ctx).parse_args(args[:first])
        ctx.meta["authors"] = len(before["names"]) if isinstance(before.get("names"), tuple) else 0
        return super().parse_args(ctx, args)


@click.command("recommend", cls=_Command)
@click.argument("names", nargs=-1, metavar="[AUTHOR]...")
@click.option("--all", is_flag=True, help="Make a list for every author.")
@click.option(
    "--like",
    multiple=True,
    metavar="PAPER...",
    help="For someone who likes these papers: ids, DOIs, titles, or a library's file (BibTeX, RIS, CSV, a list). "
    "After AUTHOR, what they have just read.",
)
@click.option("--drafts", metavar="FILE", help="References for the unpublished papers in this table.")
@click.option("--model", default="recommender", show_default=True, metavar="NAME[@N]", help="The recommender to use.")
@click.option("--retrain", is_flag=True, help="Train on the data as it is now, however little has changed.")
@click.option("--top", type=int, default=10, show_default=True, help="Papers in each list, up to 10,000.")
@click.option("--since", type=int, metavar="YEAR", help="Only papers of this year or later.")
@click.option("--until", type=int, metavar="YEAR", help="Only papers of this year or earlier.")
@_lists.filters
@click.option("--allow-unknown", is_flag=True, help="Give an author who is not in the data the most-read papers.")
@click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json", "bibtex"]),
    help="How to print the result.  [default: table]",
)
@click.option("--out", metavar="FILE", help="Write the result to a file: .csv, .tsv, .parquet, .json, .jsonl or .bib.")
@options.together(_lists.training, options.executor, options.store, options.threads)
def command(names: tuple[str, ...], like: tuple[str, ...], form: str | None, **given: Any) -> None:
    """Recommend papers to read, with reasons. Authors are given by id or name."""
    from citehop.featurestore import Store
    from citehop.jobs.verbs.recommend import as_bibtex
    from citehop.schemas.progress import log

    authors = click.get_current_context().meta["authors"]
    names, like = names[:authors], (*like, *names[authors:])
    lists = jobs.recommend(names, like=like, **given)
    if given["out"] and not form:
        log.info("Wrote %s rows to %s.", f"{len(lists):,}", given["out"])
    elif form == "bibtex":
        print_data(as_bibtex(Store(given["store"]), lists).encode())
    elif form in ("csv", "json"):
        print_table(lists, form)
    elif len(lists):
        is_echo = len(names) == 1 and str(lists["author"][0]) == names[0]
        hidden = {"doi", "author"} if is_echo else {"doi"}
        shown = [name for name in lists.column_names if name not in hidden and lists[name].null_count < len(lists)]
        print_table(lists.select(shown))
