"""What the authors who read alike, and those nearby in the co-author graph, have read."""

from collections.abc import Collection

import numpy as np
from pydantic import Field

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.jobs.views._names import column_prefix, prefixed
from citehop.models.circles import Circles
from citehop.models.pooling import described, named
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View, selective_view


class Params(Config):
    top_k: int = Field(default=1500, ge=1, le=100_000)
    """How many of an author's largest values each hop keeps."""


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)
    columns = {
        **described("cos", "cosine with the author's reads", "the paper's readers"),
        "closest": "The author's largest cosine with any other author",
        "crowd": "The sum of the author's cosines with other authors",
        "share": "The paper's share of others' reads, weighted by the squared cosine",
        "share_fwd": "That share, carried to the papers that those reads cite",
        "share_bwd": "That share, carried to the papers that cite those reads",
        "share_cite1": "That share after one undirected citation hop",
        "share_cite2": "That share after two undirected citation hops, divided by the paper's citation degree",
        "circle2": "Chance that two lazy steps over co-authors end at a reader of the paper",
        "circle5": "Likewise after five steps",
        "circle_cite": "The reads of those five steps' authors after two citation hops, over the paper's degree",
    }

    def prepare(context: Context, wanted: Collection[str]) -> Producer:
        reads, shares, to_papers = (matrix_of(context.graph, factor) for factor in ("R", "R:row", "R:0.5,0"))
        forward, backward, social = (matrix_of(context.graph, factor) for factor in ("C:sym", "C.T:sym", "S+I:row"))
        linked, nearness = (matrix_of(context.graph, factor) for factor in ("C.und:row", "C.und:1,1"))
        readers = Circles(reads)

        def produce(block: Block) -> Columns:
            asked, authors = Asked.of(block.starts, block.paper), block.authors
            rows, read = asked.rows, Frontier.start(reads, authors, params.top_k)
            # One more, since an author is their own closest reader.
            alike = readers.alike(read, params.top_k + 1).without(authors)
            liked = alike.map(np.square).hop(to_papers, params.top_k)
            liked = liked.with_values(ratio(liked.values, liked.each(liked.reduce(np.add))))
            near = Frontier.start(social, authors, params.top_k).hop(social)
            far = near.hop(social).hop(social).hop(social).without(authors)
            values = {
                **named("cos", alike.pool(reads, asked)),
                "closest": alike.reduce(np.maximum)[rows],
                "crowd": alike.reduce(np.add)[rows],
                "share": liked.at(asked),
                "share_fwd": liked.pull(forward, asked),
                "share_bwd": liked.pull(backward, asked),
                "share_cite1": liked.pull(linked, asked),
                "circle2": near.pull(reads, asked),
                "circle5": far.pull(reads, asked),
            }
            # These two cost more than all the others.
            if f"{prefix}_share_cite2" in wanted:
                values["share_cite2"] = liked.hop(linked).pull(nearness, asked)
            if f"{prefix}_circle_cite" in wanted:
                values["circle_cite"] = far.hop(shares).hop(linked).pull(nearness, asked)
            return {column: values[column.removeprefix(f"{prefix}_")] for column in wanted}

        return produce

    uses = ("reads", "cites", "coauthors")
    return selective_view(name, prefixed(name, columns), prepare, params, version="2", uses=uses)
