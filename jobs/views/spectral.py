"""Nearness in the graph's smooth directions, which carries across gaps that no short path bridges."""

from pydantic import Field

from citehop.models.draws import lots
from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.smoothing import smooth_directions, whole_graph
from citehop.schemas.config import Config
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Context, Producer, View


class Params(Config):
    dimensions: int = Field(default=128, ge=1, le=1024)
    rounds: int = Field(default=1, ge=1, le=100)
    seed: int = Field(default=DEFAULT_SEED, ge=0)


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        start = lots(context.graph, "node", params.seed, "spectral")
        vectors = smooth_directions(whole_graph(context.graph), params.dimensions, params.rounds, start)
        return nearness_producer(name, context.graph, vectors)

    return View(name, nearness_columns(name), prepare, params, version="2", uses=("reads", "cites", "coauthors"))
