"""Nearness in content that has been mixed with the neighbours', so that text and edges fill each other's gaps."""

from pydantic import Field

from citehop.jobs.views._kept import kept_whole_graph
from citehop.jobs.views._names import column_prefix
from citehop.models.embeddings.content import Dimensions
from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.smoothing import smooth_content
from citehop.schemas.config import Config
from citehop.schemas.view import Columns, Context, Producer, View, kept


class Params(Config):
    steps: int = Field(default=2, ge=1, le=32)
    """How many times content is mixed with the neighbours'."""
    dimensions: Dimensions = 128
    """Wider content vectors are narrowed to this many dimensions first."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)

    def prepare(context: Context) -> Producer:
        graph, whole = context.graph, kept_whole_graph(context)

        def smooth() -> Columns:
            return {"vectors": smooth_content(graph, whole, params.steps, params.dimensions)}

        vectors = kept(context, "smoothed content", params, smooth)["vectors"]
        return nearness_producer(prefix, graph, whole, vectors, context.few_keys)

    uses = ("reads", "cites", "coauthors", "content")
    return View(name, nearness_columns(prefix), prepare, params, version="2", uses=uses, needs=("content",))
