"""A truncated SVD of the degree-normalised reads: collaborative scores at a fixed small cost per pair."""

import numpy as np
from pydantic import Field

from citehop.engine.dense.dots import pair_dots
from citehop.models.draws import lots
from citehop.models.factors import factorise
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    "factor_score": "The pair's entry in a low-rank copy of the degree-normalised reads",
    "factor_cos": "Cosine of the author's and the paper's factors; 0 if either has no reads",
}


class Params(Config):
    dimensions: int = Field(default=32, ge=1, le=1024)
    """The rank of the SVD."""
    seed: Seed = DEFAULT_SEED
    """The seed of its random start."""


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        start = lots(context.graph, "author", params.seed, "factors")
        factors = context.fitted("factors", params, lambda: factorise(context.graph.reads, params.dimensions, start))
        authors, papers = factors["authors"], factors["papers"]
        author_scale, paper_scale = (1 / np.maximum(np.linalg.norm(side, axis=1), 1e-6) for side in (authors, papers))

        def produce(block: Block) -> Columns:
            score = pair_dots(authors, papers, block.author, block.paper)
            return {"factor_score": score, "factor_cos": score * author_scale[block.author] * paper_scale[block.paper]}

        return produce

    return View(name, _COLUMNS, prepare, params, version="2", uses=("reads",))
