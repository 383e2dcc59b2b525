"""The classic link predictors, which every experiment shows beside its models.

A common neighbour is a read of the author's that cites the paper or is cited by it, or a co-author who has read it.
"""

import numpy as np

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.engine.sparse.paths import matrix_of, parse_path, path_producer
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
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
    if graph.cites.nnz or graph.coauthors.nnz:
        plain, weighed = ["R C.und", "S R"], ["R:by_paper C.und", "S:by_author R"]
    else:
        plain, weighed = ["R R.T R"], ["R:by_paper R.T:by_author R"]
    readers = column_degrees(graph.reads)
    papers = readers + matrix_of(graph, "C.und").degrees
    authors = row_degrees(graph.reads) + row_degrees(graph.coauthors)
    own = {
        "by_paper": lambda matrix: matrix.scaled(columns=1 / np.log(np.maximum(papers, 2))),
        "by_author": lambda matrix: matrix.scaled(columns=1 / np.log(np.maximum(authors, 2))),
    }
    count_paths = path_producer(graph, {text: parse_path(text, "none", own=own) for text in plain + weighed}, **own)

    def produce(block: Block) -> Columns:
        paths = count_paths(block)
        return {
            "popularity": readers[block.paper],
            "common_neighbours": np.sum([paths[text] for text in plain], axis=0),
            "adamic_adar": np.sum([paths[text] for text in weighed], axis=0),
        }

    return produce
