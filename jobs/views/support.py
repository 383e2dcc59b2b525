"""How often the author makes, and the paper gets, a read that nothing nearby foretells."""

from collections.abc import Collection

from pydantic import Field

from citehop.jobs.views._names import column_prefix, prefixed
from citehop.models.support import OF_AUTHOR, OF_PAPER, describe_support
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View, selective_view


class Params(Config):
    top_k: int = Field(default=1500, ge=1, le=100_000)
    """How many like readers, and how many citing papers, are kept for each author."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)

    def prepare(context: Context, wanted: Collection[str]) -> Producer:
        known = context.fitted("support", params, lambda: describe_support(context.graph, params.top_k))

        def produce(block: Block) -> Columns:
            own = {column: column.removeprefix(f"{prefix}_") for column in wanted}
            nodes = dict.fromkeys(OF_AUTHOR, block.author) | dict.fromkeys(OF_PAPER, block.paper)
            return {column: known[short][nodes[short]] for column, short in own.items()}

        return produce

    columns = prefixed(name, OF_AUTHOR | OF_PAPER)
    return selective_view(name, columns, prepare, params, uses=("reads", "cites", "coauthors"))
