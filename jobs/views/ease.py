"""EASE on neighbourhoods: an author's reads as a ridge regression on the lists that are most like them.

The lists are other authors' reads and papers' references. Unlike a similarity, a regression weight discounts a list
that only repeats another. (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019, solves the same
problem over all lists at once, in cubic time.)
"""

from pydantic import Field

from citehop.jobs.views._kept import kept_matrix
from citehop.jobs.views._names import prefixed
from citehop.models.ease import LocalEase, stacked_lists
from citehop.schemas.config import Config
from citehop.schemas.view import Context, Producer, View

_COLUMNS = {
    "score": "The regression's prediction for the paper",
    "peak": "The largest weight of a list that holds the paper",
    "fit": "The share of the author's reads that the regression explains",
    "cite1": "The prediction after one undirected citation hop",
    "cite2": "The prediction after two",
}


class Params(Config):
    neighbours: int = Field(default=200, ge=1, le=10_000)
    """How many of the closest lists the regression uses."""
    author_penalty: float = Field(default=60, gt=0)
    """The ridge penalty on another author's reads."""
    paper_penalty: float = Field(default=8, gt=0)
    """The ridge penalty on a paper's references."""
    iterations: int = Field(default=5, ge=1, le=1000)
    """Iterations of the solver."""
    top_k: int = Field(default=2000, ge=1, le=100_000)
    """How many of an author's largest values each hop keeps."""


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        lists = kept_matrix(context, "ease lists", lambda: stacked_lists(context.graph))
        ease = LocalEase(context.graph, lists=lists, **params.model_dump())
        return lambda block: dict(zip(columns, ease.describe(block), strict=True))

    columns = prefixed(name, _COLUMNS)
    return View(name, columns, prepare, params, version="2", uses=("reads", "cites"))
