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
        help="The feature set that orders the list. recommend_best is slower and better.  [default: recommend]",
    ),
    click.option("--candidates", type=int, help="Papers retrieved for each author.  [default: 250]"),
    click.option("--lists", type=int, help="The most lists to train on.  [default: 20000]"),
    click.option("--trees", type=int, help="The most trees in the model.  [default: 350]"),
    options.seed,
    options.declarations,
)
