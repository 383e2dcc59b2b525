"""What retrieval makes of a paper, measured against the author's best in the whole catalogue."""

from functools import cache

import numpy as np

from citehop.models.profiles import Profile
from citehop.models.retrieval import SOURCES, Retriever, described_already
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    **{f"retrieval_{name}": f"{meaning}, over the best unread paper's" for name, (_, meaning) in SOURCES.items()},
    "retrieval_blend": "The weighted sum of the square roots of the retrieval sources",
    "retrieval_rank": "The blend's rank among the papers that the author has not read, up to about 1,000",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, version="5", uses=(*RELATIONS, "content", "years"))


def _prepare(context: Context) -> Producer:
    graph = context.graph
    retriever = cache(lambda: Retriever(graph))  # a list has its own, and seldom needs this one

    def produce(block: Block) -> Columns:
        values = np.empty((len(_COLUMNS), len(block)), np.float32)
        for author, keys in block.by_author():
            papers = block.paper[keys]
            known = described_already(author, papers)
            values[:, keys] = retriever().describe(Profile.of(graph, author), papers) if known is None else known
        return dict(zip(_COLUMNS, values, strict=True))

    return produce
