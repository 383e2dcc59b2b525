"""How much the author has read of the circles that a paper is in: readers' lists, reference lists and citers.

Each column is named `by_CIRCLE_MEASURE`. The circles of `by_readers_*` are the reading lists of the paper's other
readers. Those of `by_citers_*` are the reference lists that hold the paper, and those of `by_references_*` the citers
of each of its references.

These measures compare a circle with the author's reads, and are pooled over the paper's circles as `_sum`, `_mean` and
`_max`:

| measure | value for one circle |
|---|---|
| `met` | 1 for any overlap. It has no `_max` |
| `cosine2`, `cosine4` | The cosine with the author's reads, squared and to the fourth power |
| `rare2`, `rare4` | The same, with rare papers weighing more |
| `covered` | The cube of the share that the author has read |
| `walk` | The chance of a random walk from the author's reads, for each member |

These compare the paper with each single read, by the circles that hold both:

| measure | value |
|---|---|
| `cosine_max`, `cosine_top3` | The highest cosine, and the sum of the three highest |
| `cosine_squares` | The sum of all the cosines, squared |
| `given_max` | The highest share of one read's circles that are this paper's too |
| `implies_max` | The highest share of this paper's circles that are one read's too |
"""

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
