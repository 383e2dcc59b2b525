"""Options that several verbs share. An option that is not given is None, and the job's own default holds."""

import json
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

import click

from citehop import jobs
from citehop.schemas.defaults import DEFAULT_STORE

Decorator = Callable[[Callable[..., Any]], Callable[..., Any]]


def together(*decorators: Decorator) -> Decorator:
    def apply(function: Callable[..., Any]) -> Callable[..., Any]:
        for decorator in reversed(decorators):
            function = decorator(function)
        return function

    return apply


def _show_progress(context: click.Context, option: click.Parameter, is_given: bool) -> None:
    """The callback of both --quiet and --verbose, which click calls in the order that they were typed."""
    from citehop.schemas.progress import show_progress

    context.meta[f"citehop.{option.name}"] = is_given
    show_progress(not context.meta.get("citehop.quiet"), verbose=context.meta.get("citehop.verbose", False))
    context.call_on_close(lambda: show_progress(False))


def _limit_memory(context: click.Context, _: click.Parameter, size: str | None) -> None:
    if size is not None:
        context.with_resource(jobs.memory_budget(size))


def _connecting(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def connected_first(address: str | None, **options: Any) -> Any:
        if address is not None:
            if options["executor"] != "ray":
                raise click.UsageError("--address goes with --executor ray.")
            from citehop.jobs.runtime.ray_executor import connect_to_ray

            connect_to_ray(address)
        return function(**options)

    return connected_first


def _assignments(_: click.Context, option: click.Parameter, given: tuple[str, ...]) -> dict[str, Any] | None:
    """NAME=VALUE, where a value is JSON if it can be, and text otherwise."""
    settings = {}
    for assignment in given:
        name, equals, value = assignment.partition("=")
        if not equals:
            raise click.BadParameter(f"{assignment!r} is not NAME=VALUE.", param=option)
        try:
            settings[name] = json.loads(value)
        except ValueError:
            settings[name] = value
    return settings or None


def column_options(*roles: str, **in_store: str) -> Decorator:
    """`--ROLE-column` for each role, gathered into the argument `columns`.

    Where the store has another name for a role, the readers' messages use that one, so it is a flag too.
    """

    def gather(function: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(function)
        def gathered(**options: Any) -> Any:
            return function(columns={role: options.pop(f"{role}_column") for role in roles}, **options)

        return gathered

    def option(role: str) -> Decorator:
        flags = [f"--{name}-column" for name in (role, in_store.get(role)) if name]
        return click.option(*flags, metavar="NAME", help=f"The {role} column, by name or number from 1.")

    return together(*map(option, roles), gather)


def _defining(function: Callable[..., Any]) -> Callable[..., Any]:
    @wraps(function)
    def defined_first(config: str | None, overrides: dict[str, Any] | None, **options: Any) -> Any:
        if not (config or overrides):
            return function(**options)
        from citehop.jobs.runtime.opening import writing_job

        # As one job, so that a verb which is refused keeps none of these declarations.
        with writing_job(options.pop("store")) as opened:
            jobs.define(config, overrides=overrides, store=opened)
            return function(store=opened, **options)

    return defined_first


_console_flag = partial(click.option, is_flag=True, expose_value=False, callback=_show_progress)
quiet = together(
    _console_flag("--quiet", "-q", help="Show no notes or progress, only results and errors."),
    _console_flag("--verbose", "-v", help="Show every detail, such as the time of each view."),
)
store = together(
    click.option("--store", default=DEFAULT_STORE, show_default=True, metavar="DIR", help="The store's folder."), quiet
)
memory = click.option(
    "--memory",
    metavar="SIZE",
    expose_value=False,
    callback=_limit_memory,
    help="A budget, such as 6GiB.  [default: the machine's memory]",
)
threads = together(
    click.option(
        "--threads", type=click.IntRange(min=1), help="Threads to compute on, up to 1,024.  [default: one per core]"
    ),
    memory,
)
seed = click.option("--seed", type=int, help="The seed of everything random.  [default: 202]")
as_json = click.option("--json", "as_json", is_flag=True, help="Print the figures as JSON.")
form = click.option(
    "--format",
    "form",
    type=click.Choice(["table", "csv", "json"]),
    default="table",
    show_default=True,
    help="How to print the result.",
)
pairs = click.option("--pairs", default="test", show_default=True, metavar="NAME", help="The stored pair set.")
period = click.option(
    "--period",
    metavar="PERIOD",
    help="A timed pair sees the graph as of the start of its period: year, quarter, month, week, day, hour, minute, "
    "exact, or a number.  [default: by the data's times]",
)
executor = together(
    click.option("--executor", type=click.Choice(["local", "ray"]), default="local", help="Where blocks are computed."),
    click.option("--address", metavar="HOST:PORT", help="A running Ray cluster to join.  [default: start a local Ray]"),
    _connecting,
)
device = click.option("--device", type=click.Choice(["cpu", "cuda"]), default="cpu", help="Where torch runs.")
overrides = click.option(
    "--set",
    "overrides",
    multiple=True,
    callback=_assignments,
    metavar="VIEW.PARAMETER=VALUE",
    help="Change a parameter of a view. The store keeps the change.",
)
config = together(
    click.option("--config", metavar="FILE", help="A TOML file of views and feature sets, as for `define`."),
    overrides,
)
declarations = together(config, _defining)
layout = together(
    click.option(
        "--header/--no-header", default=None, help="Whether the first row holds column names.  [default: detected]"
    ),
    click.option(
        "--separator", help="What separates the cells, such as `;`, `::`, `tab` or `space`.  [default: detected]"
    ),
    click.option("--encoding", help="The encoding of text files.  [default: utf-8]"),
)
decision = together(
    click.option("--out", metavar="FILE", help="Write Index,Predicted: each row's number from 0, and 0 or 1."),
    click.option("--scores", metavar="FILE", help="Write the columns row, author, paper, score, known and predicted."),
    click.option(
        "--positive-rate", type=float, help="Call this share of all rows positive: known pairs first, then by score."
    ),
    click.option("--threshold", type=float, help="Call scores from this one up positive."),
)
training = together(
    click.option(
        "--holdout-share",
        type=float,
        help="The share of the reads that a holdout hides.  [default: the set's own, else 0.1]",
    ),
    click.option(
        "--holdouts", type=int, help="How many disjoint holdouts to train on.  [default: the set's own, else 1]"
    ),
    click.option(
        "--hard-negatives",
        type=float,
        help="The share of negatives that are popular or read by a co-author.  [default: 0]",
    ),
    click.option(
        "--protocol",
        type=click.Choice(["pairs", "rows"]),
        help="What is held out. `rows` follows some published results, and leaks repeated pairs.  [default: pairs]",
    ),
    click.option(
        "--split",
        type=click.Choice(["auto", "random", "time"]),
        help="How to hold out and validate. `auto` goes by time if the pairs to score are dated after the data.  "
        "[default: auto]",
    ),
    click.option("--folds", type=int, help="Folds of cross-validation.  [default: the set's own, else 5]"),
    click.option("--group-by-author", is_flag=True, default=None, help="Keep each author in one fold."),
    click.option("--trees", type=int, help="Trees in each fold.  [default: the set's own, else 1400]"),
    click.option("--learning-rate", type=float, help="The weight of each tree.  [default: the set's own, else 0.022]"),
    click.option("--leaves", type=int, help="The most leaves in a tree.  [default: the set's own, else 15]"),
    click.option("--l2", type=float, help="The penalty on the leaves' values.  [default: the set's own, else 8]"),
    click.option("--min-leaf-rows", type=int, help="The fewest rows in a leaf.  [default: the set's own, else 100]"),
    click.option(
        "--lightgbm",
        multiple=True,
        callback=_assignments,
        metavar="NAME=VALUE",
        help="Any other LightGBM parameter.",
    ),
    seed,
)
