"""How often the author makes, and the paper gets, a read that nothing nearby foretells."""

from pydantic import Field

from citehop.jobs.views._embeddings import column_prefix
from citehop.models.support import OF_AUTHOR, OF_PAPER, describe_support
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    top_k: int = Field(default=1500, ge=1, le=100_000)
    """How many like readers, and how many citing papers, are kept for each author."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)

    def prepare(context: Context) -> Producer:
        known = context.fitted("support", params, lambda: describe_support(context.graph, params.top_k))

        def produce(block: Block) -> Columns:
            of_authors = {f"{prefix}_{column}": known[column][block.author] for column in OF_AUTHOR}
            return of_authors | {f"{prefix}_{column}": known[column][block.paper] for column in OF_PAPER}

        return produce

    columns = {f"{prefix}_{column}": meaning for column, meaning in (OF_AUTHOR | OF_PAPER).items()}
    return View(name, columns, prepare, params, uses=("reads", "cites", "coauthors"))
