"""The classic link predictors, which every experiment shows beside its models."""

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.propagation import Hop, Path, Propagation, Step
from citehop.jobs.views._steps import relation_matrix
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block, column_degrees, row_degrees
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    "popularity": "Authors who have read the paper",
    "common_neighbours": "Papers and authors linked to both; with reads alone, A-P-A-P paths",
    "adamic_adar": "The same, each weighed by 1 / log(its degree)",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=("reads", "cites", "coauthors"))


def _prepare(context: Context) -> Producer:
    graph = context.graph
    # In a bipartite graph an author and a paper have no common neighbour, so the shortest paths have three links.
    kinds = [("R", "C.und"), ("S", "R")] if graph.cites.nnz or graph.coauthors.nnz else [("R", "R.T", "R")]
    matrices = {symbol: relation_matrix(graph, symbol) for kind in kinds for symbol in kind}
    readers = column_degrees(graph.reads)
    papers = readers + row_degrees(relation_matrix(graph, "C.und"))
    authors = row_degrees(graph.reads) + row_degrees(graph.coauthors)

    def step(symbol: str, arrival: ndarray | None = None) -> Hop:
        rows, columns = (np.ones(size, np.float32) for size in matrices[symbol].shape)
        return Hop(Step(matrices[symbol], rows, columns if arrival is None else 1 / np.log(np.maximum(arrival, 2))))

    def path(kind: tuple[str, ...], weighed: bool) -> Path:
        inner = (step(symbol, (papers if symbol == "R" else authors) if weighed else None) for symbol in kind[:-1])
        return (*inner, step(kind[-1]))

    propagation = Propagation([path(kind, weighed) for weighed in (False, True) for kind in kinds])

    def produce(block: Block) -> Columns:
        plain, weighed = propagation.read(block.authors, block.starts, block.paper).reshape(2, len(kinds), -1).sum(1)
        return {"popularity": readers[block.paper], "common_neighbours": plain, "adamic_adar": weighed}

    return produce
