from typing import Any

import click

from citehop import jobs
from citehop.jobs.cli import _options as options
from citehop.jobs.cli._printing import print_figures


@click.command("rank")
@click.argument("events", required=False)
@click.option("--queries", metavar="FILE", help="Rows of src,time,c1,c2,… Without it, evaluate on the latest events.")
@click.option("--out", metavar="FILE", help="Write the answer: a probability per candidate.")
@click.option("--zip", metavar="FILE", help="Also put the answer in this zip, beside any that it holds.")
@click.option("--scores", metavar="FILE", help="Without queries: write each test event's scores of all destinations.")
@click.option("--features", default="temporal", show_default=True, metavar="SET", help="The feature set.")
@click.option("--name", default="rank", show_default=True, metavar="MODEL", help="The model's name in the store.")
@click.option("--model", metavar="NAME[@N]", help="Answer the queries with this stored ranker, and train nothing.")
@click.option(
    "--ranker",
    type=click.Choice(["tree", "network", "fusion"]),
    help="Trees, a set network, or their blend.  [default: tree]",
)
@click.option("--tree-weight", metavar="SHARE|fitted", help="The trees' weight in the fusion.  [default: 0.75]")
@click.option(
    "--lists",
    type=click.Choice(["auto", "random", "retrieved", "borrowed"]),
    help="How the queries' candidates were made.  [default: auto]",
)
@click.option(
    "--one-kind/--two-kinds",
    default=None,
    help="Whether sources and destinations are the same nodes.  [default: detected]",
)
@click.option("--shortlist", type=int, help="Destinations that the model reorders in evaluation.  [default: 128]")
@click.option("--update-every", type=int, metavar="N", help="In evaluation, update history every N events.")
@click.option("--keep", default=1000, show_default=True, help="Ranked lists to store with their features, for SQL.")
@click.option(
    "--training-lists", type=int, help="The most lists to train on.  [default: 100000, or 40000 with queries]"
)
@click.option("--trees", type=int, help="The most trees in the model.  [default: 300]")
@click.option("--learning-rate", type=float, help="The weight of each tree.  [default: 0.07]")
@click.option("--leaves", type=int, help="The most leaves in a tree.  [default: 31]")
@click.option("--seeds", type=int, help="Set networks to average.  [default: 3]")
@click.option("--epochs", type=int, help="Epochs for each set network.  [default: 3]")
@options.together(options.seed, options.config, options.layout)
@options.column_options("source", "destination", "time", "label", source="author", destination="paper")
@options.together(options.executor, options.store, options.threads, options.as_json)
def command(events: str | None, as_json: bool, **given: Any) -> None:
    """Rank candidates for (source, time) queries, from events of src,dst,time.

    Without the file EVENTS, the events are the timed reads that the store holds.
    """
    if given["queries"] and not given["out"]:
        raise click.UsageError("Name the answer's file with --out.")
    print_figures(jobs.rank(events, **given).summary, as_json)
