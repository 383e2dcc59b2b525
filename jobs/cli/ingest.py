from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures

_EDGE_ROLES = ("author", "paper", "citing", "cited", "coauthor", "time", "label")
_BIBLIOGRAPHY_ROLES = ("doi", "title", "year", "abstract", "authors", "names", "references")

inputs = options.together(
    click.option("--reads", metavar="FILE", help="An edge list of (author, paper)."),
    click.option("--cites", metavar="FILE", help="An edge list of (citing, cited)."),
    click.option("--coauthors", metavar="FILE", help="An edge list of (author, coauthor)."),
    click.option("--wrote", metavar="FILE", help="An edge list of who wrote what: (author, paper)."),
    click.option("--papers", metavar="FILE", help="A table of papers' attributes: their ids, and any columns."),
    click.option("--authors", metavar="FILE", help="A table of authors' attributes."),
    click.option("--content", metavar="FILE", help="Papers' content vectors: .npy, Parquet or feature.pkl."),
    click.option("--test", metavar="FILE", help="Pairs to score; they become the pair set `test`."),
    options.period,
    click.option(
        "--text-model",
        metavar="NAME",
        help="What turns text into vectors: tfidf, none, or a sentence-transformers model.  [default: tfidf]",
    ),
    click.option("--replace", is_flag=True, help="Drop the data ingested before, instead of adding to it."),
    options.layout,
    click.option("--list-separator", help="What separates the authors or references within a cell."),
    options.column_options(*_EDGE_ROLES, *_BIBLIOGRAPHY_ROLES),
)


@click.command("ingest")
@click.argument("paths", nargs=-1)
@inputs
@options.together(options.store, options.threads, options.as_json)
def command(paths: tuple[str, ...], as_json: bool, **given: Any) -> None:
    """Read data into a store.

    PATHS are bibliography tables, OpenAlex, Web of Science or AMiner exports, folders of them,
    or a folder in the course's or CiteULike's layout.
    """
    sizes = jobs.ingest(*paths, **given)
    if not as_json:
        del sizes["stale"]  # a note has named them
    print_figures(sizes, as_json)
