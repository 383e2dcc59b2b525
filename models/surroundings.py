"""Where an author lies among a paper's neighbours, in an embedding of the whole graph as unit vectors.

A paper may be read in two fields. Its own vector then lies between them, but one of its neighbours is near the author.
"""

import numpy as np
from numpy import ndarray

from citehop.engine.dense.dots import pair_dots
from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.paths import matrix_of
from citehop.models.draws import lots
from citehop.schemas.graph import Block, Graph
from citehop.schemas.view import Columns, Producer

_NEIGHBOURS = {"readers": "the paper's readers", "linked": "the papers linked to the paper"}
_SHARPNESS = {"broad": 4, "sharp": 15}
_SAMPLED_NEIGHBOURS = 64


def surroundings_columns(prefix: str) -> dict[str, str]:
    columns = {}
    for kind, meaning in _NEIGHBOURS.items():
        columns[f"{prefix}_{kind}_nearest"] = f"Largest positive cosine of the author with one of {meaning}"
        for width, sharpness in _SHARPNESS.items():
            columns[f"{prefix}_{kind}_{width}"] = f"Mean of exp({sharpness} · (the author's cosine − 1)) over {meaning}"
    return columns


def surroundings_producer(prefix: str, graph: Graph, vectors: ndarray) -> Producer:
    """`vectors` holds the authors and then the papers."""
    authors, papers = np.split(vectors, [graph.n_authors])

    def some_of(symbol: str, side: str) -> Matrix:
        drawn = lots(graph, side, 0, "surroundings")
        return Matrix(thinned(matrix_of(graph, symbol).to_scipy(), _SAMPLED_NEIGHBOURS, drawn))

    kinds = (some_of("R.T", "author"), authors), (some_of("C.und", "paper"), papers)
    columns = surroundings_columns(prefix)

    def produce(block: Block) -> Columns:
        values = []
        for neighbours, their_vectors in kinds:
            around = Frontier.start(neighbours, block.paper)
            cosines = pair_dots(authors, their_vectors, around.each(block.author), around.nodes)
            values.append(around.with_values(np.maximum(cosines, 0)).reduce(np.maximum))
            for sharpness in _SHARPNESS.values():
                total = around.with_values(np.exp(sharpness * (cosines - 1))).reduce(np.add)
                values.append(total / np.maximum(neighbours.degrees[block.paper], 1))
        return dict(zip(columns, values, strict=True))

    return produce
