"""The options that the commands for lists share."""

import click

from citehop.jobs.cli import _options as options

filters = options.together(
    click.option("--where", metavar="SQL", help="Only papers of which this is true, as in \"venue = 'EMNLP'\"."),
    click.option("--exclude", metavar="FILE", help="Leave out these papers, or these pairs of author and paper."),
)

training = options.together(
    click.option(
        "--features",
        metavar="SET",
        help="What the ranker sees; recommend_best is slower and better.  [default: recommend]",
    ),
    click.option("--candidates", type=int, help="Papers retrieved for each author.  [default: 250]"),
    click.option("--lists", type=int, help="Retrieved lists to train on, at most.  [default: 20000]"),
    click.option("--trees", type=int, help="Of the ranker, at most.  [default: 350]"),
    options.seed,
    options.declarations,
)
