"""z-scores, ranks and percentiles of another kind of view's columns, against the reference sample.

With `of = { kind = "counts" }` and `columns = ["apap"]`, it gives `apap_author_z` and `apap_author_pct`.
"""

from dataclasses import replace
from typing import Any

from pydantic import Field

from citehop.jobs.views import declare_view
from citehop.models.relative import Relative, Statistic, relative_columns
from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError, NotFoundError
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_VERSION = "2"


class Params(Config):
    of: dict[str, Any]
    """The declaration of the view that gives the scores, such as `{ kind = "counts" }`."""
    columns: tuple[str, ...] = ()
    """Its columns to use. By default, all."""
    statistics: tuple[Statistic, ...] = Field(default=("author_z", "author_pct"), min_length=1)
    """Each of these [Relative statistics] gives a column `COLUMN_STATISTIC`."""
    seed: Seed = DEFAULT_SEED
    """The seed of the reference sample."""


def declare(name: str, params: Params) -> View:
    scores = declare_view(name, params.of)
    if scores.depends or "events" in scores.uses:
        raise ConfigError(f"View {name!r}: `of` must score any pair by itself, with no other view and no time.")
    for column in params.columns:
        if column not in scores.columns:
            raise NotFoundError(f"column of {name!r}", column, scores.columns)
    wanted = dict.fromkeys(params.columns or scores.columns, params.statistics)

    def prepare(context: Context) -> Producer:
        score = scores.prepare(context)
        relative = Relative(context.graph, score, wanted, params.seed)

        def produce(block: Block) -> Columns:
            return relative(block, score(block))

        return produce

    # `version` stays that of the scores, so that both views share what is fitted.
    identity = [scores.record.code, params.seed, _VERSION]
    return replace(scores, columns=relative_columns(wanted), prepare=prepare, prepare_some=None, params=identity)
