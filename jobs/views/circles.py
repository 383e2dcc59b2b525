"""How much the author has read of the circles that a paper is in: readers' lists, reference lists and citers."""

import numpy as np

from citehop.engine.sparse.frontier import Frontier, in_batches
from citehop.engine.sparse.paths import matrix_of
from citehop.models import circles
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View

_AUTHORS_AT_ONCE = 8
_COLUMNS = {
    **circles.columns("by_readers", "the paper's other readers"),
    **circles.columns("by_citers", "the reference lists that hold the paper"),
    **circles.columns("by_references", "the citers of each of the paper's references"),
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=("reads", "cites"))


def _prepare(context: Context) -> Producer:
    graph = context.graph
    readers, citing, cited = (circles.Circles(matrix_of(graph, symbol)) for symbol in ("R", "C", "C.T"))

    def produce(block: Block) -> Columns:
        values = np.empty((len(_COLUMNS), len(block)), np.float32)
        for authors, asked, keys in in_batches(block, _AUTHORS_AT_ONCE):
            read, nobody = Frontier.start(readers.members, authors), np.zeros_like(authors)
            parts = readers.describe(read, asked, authors), citing.describe(read, asked, nobody)
            np.concatenate([*parts, cited.describe(read, asked, nobody)], out=values[:, keys])
        return dict(zip(_COLUMNS, values, strict=True))

    return produce
