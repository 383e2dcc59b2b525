"""Nearness in content that has been mixed with the neighbours', so that text and edges fill each other's gaps."""

from pydantic import Field

from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.smoothing import smooth_content
from citehop.schemas.config import Config
from citehop.schemas.view import Context, Producer, View


class Params(Config):
    steps: int = Field(default=2, ge=1, le=32)


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        return nearness_producer(name, context.graph, smooth_content(context.graph, params.steps))

    uses = ("reads", "cites", "coauthors", "content")
    return View(name, nearness_columns(name), prepare, params, version="2", uses=uses, needs=("content",))
