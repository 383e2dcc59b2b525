"""How many of a paper's nearest papers the author has read.

Likeness to the author's reads counts only the evidence for a paper. This counts the evidence against it too: its
close neighbours that the author has not read.

Nearness is by shared readers. A paper needs three readers, and a place among the 200,000 most read.
"""

import numpy as np
from pydantic import Field

from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.neighbours import HELD, NEAREST, held_neighbours
from citehop.engine.sparse.paths import matrix_of
from citehop.jobs.views._names import prefixed
from citehop.models.neighbours import fit_neighbours
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_OF_PAIR = (
    f"The share that the author has read of the paper's {NEAREST} nearest, weighed by their cosines",
    "The same, of all its neighbours",
    "The same, weighed by the cosines to the fourth power",
    "The neighbours that the author has read, each counting 1 / (its rank + 2)",
    "How many neighbours are nearer than any that the author has read",
    "The sum of the cosines of the neighbours that the author has read",
)
_COLUMNS = {
    **dict(zip(HELD, _OF_PAIR, strict=True)),
    "closest": "The cosine of the paper's nearest neighbour",
    "crowd": "The sum of its neighbours' cosines",
}


class Params(Config):
    neighbours: int = Field(default=48, ge=1, le=1000)
    """How many nearest papers each paper has."""
    seed: Seed = DEFAULT_SEED
    """The seed of its random draws."""


def declare(name: str, params: Params) -> View:
    columns = prefixed(name, _COLUMNS)

    def prepare(context: Context) -> Producer:
        graph, reads = context.graph, matrix_of(context.graph, "R")
        table = context.fitted("neighbours", params, lambda: fit_neighbours(graph, params.neighbours, params.seed))
        nodes, cosines = table["nodes"], table["cosines"]
        row_of, crowd = np.zeros(graph.n_papers, np.uint32), cosines.sum(axis=1)
        row_of[table["papers"]] = np.arange(len(nodes))

        def produce(block: Block) -> Columns:
            rows = row_of[block.paper]
            held = held_neighbours(Frontier.start(reads, block.authors), nodes, cosines, Asked.of(block.starts, rows))
            return dict(zip(columns, [*held, cosines[rows, 0], crowd[rows]], strict=True))

        return produce

    return View(name, columns, prepare, params, uses=("reads",))
