"""Nearness in the graph's smooth directions, which carries across gaps that no short path bridges."""

from pydantic import Field

from citehop.jobs.views._kept import kept_whole_graph
from citehop.jobs.views._names import column_prefix
from citehop.models.draws import lots
from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.smoothing import smooth_directions
from citehop.schemas.config import Config
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Context, Producer, View, kept


class Params(Config):
    dimensions: int = Field(default=128, ge=1, le=1024)
    """How many directions."""
    rounds: int = Field(default=1, ge=1, le=100)
    """Rounds of smoothing. More give broader directions."""
    seed: int = Field(default=DEFAULT_SEED, ge=0)
    """The seed of the random start."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)

    def prepare(context: Context) -> Producer:
        whole = kept_whole_graph(context)

        def smooth() -> Columns:
            start = lots(context.graph, "node", params.seed, "spectral")
            return {"vectors": smooth_directions(whole, params.dimensions, params.rounds, start)}

        vectors = kept(context, "spectral", params, smooth)["vectors"]
        return nearness_producer(prefix, context.graph, whole, vectors, context.few_keys)

    return View(name, nearness_columns(prefix), prepare, params, version="2", uses=("reads", "cites", "coauthors"))
