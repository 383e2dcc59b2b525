"""Like `content_smoothed`, along only those directions of content in which authors differ in what they read.

Those directions are linear discriminants.
"""

from dataclasses import replace

from pydantic import Field

from citehop.jobs.views._kept import kept_whole_graph
from citehop.jobs.views._names import column_prefix
from citehop.models.discriminants import discriminants
from citehop.models.embeddings.content import unit_content
from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.smoothing import smooth_content
from citehop.schemas.config import Config
from citehop.schemas.view import Columns, Context, Producer, View, kept

_NARROWED = 128  # as in `content_smoothed`, so that wide content is narrowed once for both


class Params(Config):
    dimensions: int = Field(default=64, ge=1, le=_NARROWED)
    """How many directions are kept."""
    steps: int = Field(default=2, ge=1, le=32)
    """How many times content is mixed with the neighbours'."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)

    def prepare(context: Context) -> Producer:
        graph, whole = context.graph, kept_whole_graph(context)

        def learn() -> Columns:
            content = unit_content(graph, centred=True, dimensions=_NARROWED)
            learned = discriminants(content, graph.reads, params.dimensions)
            return {"vectors": smooth_content(replace(graph, content=learned), whole, params.steps)}

        vectors = kept(context, "learned content", params, learn)["vectors"]
        return nearness_producer(prefix, graph, whole, vectors, context.few_keys)

    uses = ("reads", "cites", "coauthors", "content")
    return View(name, nearness_columns(prefix), prepare, params, uses=uses, needs=("content",))
