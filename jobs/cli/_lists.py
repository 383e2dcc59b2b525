"""The options that `recommend` and `topn` share."""

import click

from citehop.jobs.cli import _options as options

training = options.together(
    click.option("--features", metavar="SET", help="What the ranker sees.  [default: recommend]"),
    click.option("--candidates", type=int, help="Papers retrieved for each author.  [default: 300]"),
    click.option("--lists", type=int, help="Retrieved lists to train on, at most.  [default: 6000]"),
    click.option("--trees", type=int, help="Of the ranker, at most.  [default: 400]"),
    options.seed,
    options.declarations,
)
