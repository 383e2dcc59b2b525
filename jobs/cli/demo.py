import shlex
from pathlib import Path
from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures, print_line

_QUERY = (
    "SELECT title, year, score, rc1_und FROM test.scores JOIN papers USING (paper) "
    "JOIN test.highorder USING (author, paper) WHERE author = 17 AND NOT known ORDER BY score DESC LIMIT 5"
)


@click.command("demo")
@click.option("--authors", type=int, default=1000, show_default=True, help="Authors in the generated graph.")
@click.option("--papers", type=int, help="Papers in the generated graph.  [default: 12 to an author]")
@click.option("--pairs", type=int, help="Pairs to score.  [default: 100 to an author]")
@click.option("--store", default="citehop-demo", show_default=True, metavar="DIR", help="The store's folder.")
@options.together(options.quiet, options.threads, options.seed, options.as_json)
def command(as_json: bool, **given: Any) -> None:
    """Run the whole job on a generated graph, and write the files for the tutorial."""
    summary = jobs.demo(**given)
    print_figures({step: summary[step] for step in ("train", "score", "truth")}, as_json)
    if not as_json:
        click.echo("\nTry next:")
        print_line(f'  citehop sql --store {shlex.quote(given["store"])} "{_QUERY}"')
        print_line(f"The files for the tutorial are in {Path(given['store'], 'examples')}.")
