"""What retrieval makes of a paper, measured against the author's best in the whole catalogue.

Each of nine sources is divided by the score of its best unread paper, and their square roots are summed with fixed
weights. The source `filtered` is one step of the kind `filters`, which keeps 500 lists and has a half-life of two
years.

Above 131,072 papers, content is compared only with the papers that the graph reaches, or with all that a narrow filter
leaves. A hop leaves a hub along its 2,000 heaviest edges.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from citehop.models.profiles import Profile
from citehop.models.retrieval import SOURCES, Retriever, described_already
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import RELATIONS, Block, Graph
from citehop.schemas.view import Columns, View

_COLUMNS = {
    **{f"retrieval_{name}": f"{meaning}, over the best unread paper's" for name, (_, meaning) in SOURCES.items()},
    "retrieval_blend": "The weighted sum of the square roots of the retrieval sources",
    "retrieval_rank": "The blend's rank among the papers that the author has not read, up to about 1,000",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    uses = (*RELATIONS, "content", "years")
    return View(name, _COLUMNS, lambda context: _Producer(context.graph), params, version="6", uses=uses)


@dataclass
class _Producer:
    graph: Graph

    @cached_property
    def retriever(self) -> Retriever:
        """Made on first use, since a list has its own and seldom needs this one."""
        return Retriever(self.graph)

    def __call__(self, block: Block) -> Columns:
        values = np.empty((len(_COLUMNS), len(block)), np.float32)
        for author, keys in block.by_author():
            papers = block.paper[keys]
            described = described_already(author, papers)
            if described is None:
                described = self.retriever.describe(Profile.of(self.graph, author), papers)
            values[:, keys] = described
        return dict(zip(_COLUMNS, values, strict=True))
