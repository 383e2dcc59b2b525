"""EASE on neighbourhoods: an author's reads as a ridge regression on the lists that are most like them.

The lists are other authors' reads and papers' references. Unlike a similarity, a regression weight discounts a list
that only repeats another. (Steck, "Embarrassingly Shallow Autoencoders for Sparse Data", 2019, solves the same
problem over all lists at once, in cubic time.)
"""

import numpy as np
from pydantic import Field
from scipy.sparse import vstack

from citehop.engine.sparse.ridge import ridge_weights
from citehop.engine.sparse.spreading import Frontier, Link
from citehop.jobs.views._links import asked_of, divided, scaled
from citehop.jobs.views._steps import ratio
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, binary, column_degrees, undirected
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    "score": "The regression's prediction for the paper",
    "peak": "The largest weight of a list that holds the paper",
    "fit": "The share of the author's reads that the regression explains",
    "cite1": "The prediction after one undirected citation hop",
    "cite2": "The prediction after two",
}


class Params(Config):
    neighbours: int = Field(default=200, ge=1, le=10_000)
    author_penalty: float = Field(default=60, gt=0)
    paper_penalty: float = Field(default=8, gt=0)
    iterations: int = Field(default=5, ge=1, le=1000)
    top_k: int = Field(default=2000, ge=1, le=100_000)


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        graph = context.graph
        lists = vstack([binary(graph.reads), binary(graph.cites)], format="csr")
        damped = divided(lists, columns=np.maximum(column_degrees(graph.reads), 1) ** 0.25)
        penalties = np.repeat([params.author_penalty, params.paper_penalty], [graph.n_authors, graph.n_papers])
        squares = damped.power(2).sum(axis=1)
        norms = np.sqrt(squares + penalties).astype(np.float32)
        penalties = penalties.astype(np.float32)
        atoms, to_lists, members = Link(damped), Link(divided(damped.T, columns=norms)), Link(lists)
        linked = Link(scaled(undirected(graph), 0.5, 0.5))

        def produce(block: Block) -> Columns:
            asked, authors = asked_of(block), block.authors
            # One more, since an author's own list is the closest of all.
            closest = Frontier.start(atoms, authors, params.neighbours + 1).hop(to_lists).without(authors)
            products = closest.map(lambda cosines: cosines * norms[closest.rows.indices])
            weights = ridge_weights(products, atoms, penalties, params.iterations)
            explained = weights.map(lambda weight: weight * products.rows.values).reduce(np.add)
            direct, predicted = weights.gather(members, asked), weights.hop(members, params.top_k)
            values = (
                direct.total,
                direct.peak,
                ratio(explained, squares[authors])[asked.rows],
                predicted.gather(linked, asked).total,
                predicted.hop(linked).gather(linked, asked).total,
            )
            return dict(zip(columns, values, strict=True))

        return produce

    columns = {f"{name}_{column}": meaning for column, meaning in _COLUMNS.items()}
    return View(name, columns, prepare, params, uses=("reads", "cites"))
