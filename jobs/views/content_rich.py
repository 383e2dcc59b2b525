"""How a paper's content compares with each of the author's reads, and with their co-authors' reading.

Only reads that have content count. The built-in view's columns have names such as `content_rich_top1`.
"""

from citehop.jobs.views._embeddings import score_producer
from citehop.jobs.views._names import column_prefix, prefixed
from citehop.models.embeddings.content import (
    SIMILARITY_STATISTICS,
    ContentProfile,
    Dimensions,
    ReadSimilarities,
    unit_content,
)
from citehop.models.embeddings.interface import Embedding, mean_of_neighbours, unit_rows
from citehop.models.relative import relative_columns
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_STATISTICS = ("author_z", "author_pct")


class Params(Config):
    dimensions: Dimensions = None
    """Wider content vectors are narrowed to this many dimensions first."""
    seed: Seed = DEFAULT_SEED
    """The seed of the reference sample."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)
    centred, coauthors = f"{prefix}_centred", f"{prefix}_coauthors"
    columns = {
        **prefixed(name, SIMILARITY_STATISTICS),
        centred: "Cosine between the paper and the mean of the author's reads, each less the mean of all papers",
        **relative_columns({centred: _STATISTICS}),
        coauthors: "The same cosine with the mean of the co-authors' profiles",
    }

    def prepare(context: Context) -> Producer:
        graph = context.graph
        similarities = ReadSimilarities(graph.reads, unit_content(graph, dimensions=params.dimensions))
        own = ContentProfile(centred=True, dimensions=params.dimensions).fit(graph)
        theirs = Embedding(unit_rows(mean_of_neighbours(graph.coauthors, own.authors)), own.papers)
        score = score_producer(graph, {centred: own}, _STATISTICS, params.seed)

        def produce(block: Block) -> Columns:
            return {
                **prefixed(name, similarities(block)),
                **score(block),
                coauthors: theirs.score(block.author, block.paper),
            }

        return produce

    return View(name, columns, prepare, params, version="2", uses=("reads", "coauthors", "content"), needs=("content",))
