"""The options of the verbs that take a pair set or a file of pairs."""

import click

from citehop.jobs.cli import _options as options

reading = options.together(
    options.period,
    options.layout,
    options.column_options("author", "paper", "label", "weight", "time", "query"),
)

any_pairs = options.together(
    click.option(
        "--pairs",
        default="test",
        show_default=True,
        metavar="NAME|FILE",
        help="A pair set, or a file of pairs, which is not stored.",
    ),
    reading,
)
