"""Nearness in content that has been mixed with the neighbours', so that text and edges fill each other's gaps."""

import numpy as np
from pydantic import Field

from citehop.engine.sparse.spmm import spmm
from citehop.jobs.views._links import scaled, whole_graph
from citehop.jobs.views._nearness import nearness_columns, nearness_producer
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import unit_rows
from citehop.schemas.config import Config
from citehop.schemas.view import Context, Producer, View


class Params(Config):
    steps: int = Field(default=2, ge=1, le=32)


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        graph = context.graph
        step = scaled(whole_graph(graph))
        vectors = np.pad(unit_content(graph, centred=True), ((graph.n_authors, 0), (0, 0)))
        for _ in range(params.steps):
            vectors = unit_rows(spmm(step, vectors, plus=vectors, times=0.5))
        return nearness_producer(name, graph, vectors)

    uses = ("reads", "cites", "coauthors", "content")
    return View(name, nearness_columns(name), prepare, params, uses=uses, needs=("content",))
