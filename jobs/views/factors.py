"""A truncated SVD of the degree-normalised reads: collaborative scores at a fixed small cost per pair."""

import numpy as np
from pydantic import Field
from scipy.sparse import csr_array, diags_array
from threadpoolctl import threadpool_limits

from citehop.engine.dense.dots import pair_dots
from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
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
    seed: Seed = DEFAULT_SEED


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        factors = context.fitted("factors", params, lambda: _factorise(context.graph.reads, params))
        authors, papers = factors["authors"], factors["papers"]
        author_scale, paper_scale = (1 / np.maximum(np.linalg.norm(side, axis=1), 1e-6) for side in (authors, papers))

        def produce(block: Block) -> Columns:
            score = pair_dots(authors, papers, block.author, block.paper)
            return {"factor_score": score, "factor_cos": score * author_scale[block.author] * paper_scale[block.paper]}

        return produce

    return View(name, _COLUMNS, prepare, params, uses=("reads",))


def _factorise(reads: csr_array, params: Params) -> Columns:
    from sklearn.utils.extmath import randomized_svd

    authors, papers = (np.zeros((size, params.dimensions), np.float32) for size in reads.shape)
    # Only nodes with reads take part, so that ids which come later change nothing, not even the random start.
    rows, columns = np.flatnonzero(row_degrees(reads)), np.flatnonzero(column_degrees(reads))
    if rank := min(params.dimensions, len(rows), len(columns)):
        core = binary(reads)[rows][:, columns]
        # The added constant keeps tiny components, whose singular value would be 1, from taking every direction.
        core = diags_array((row_degrees(core) + 5) ** -0.5) @ core @ diags_array((column_degrees(core) + 5) ** -0.5)
        with threadpool_limits(1):  # the same rounding on any machine's thread count
            left, values, right = randomized_svd(core, rank, n_iter=3, random_state=params.seed)
        authors[rows, :rank], papers[columns, :rank] = left * values**0.5, right.T * values**0.5
    return {"authors": authors, "papers": papers}
