"""An author's reads as a ridge regression on the lists that are most like them: others' reads, and references."""

import numpy as np
from numpy import ndarray

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier
from citehop.engine.sparse.layouts import KernelCsr
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.ridge import ridge_weights
from citehop.schemas.graph import Block, Graph


def stacked_lists(graph: Graph) -> Matrix:
    """The authors' reads, and under them the papers' references."""
    return Matrix.ones(KernelCsr.stacked([matrix_of(graph, "R").rows, matrix_of(graph, "C").rows]), graph.n_papers)


class LocalEase:
    def __init__(
        self,
        graph: Graph,
        neighbours: int,
        author_penalty: float,
        paper_penalty: float,
        iterations: int,
        top_k: int,
        lists: Matrix | None = None,
    ) -> None:
        """`lists` are the graph's `stacked_lists`, if the caller has them."""
        self._neighbours, self._iterations, self._top_k = neighbours, iterations, top_k
        reads, self._lists = matrix_of(graph, "R"), lists or stacked_lists(graph)
        self._damped = self._lists.scaled(columns=np.maximum(reads.T.degrees, 1) ** -0.25)
        self._squares = _squares(self._damped)
        penalties = np.repeat([author_penalty, paper_penalty], [graph.n_authors, graph.n_papers])
        self._norms = np.sqrt(self._squares + penalties).astype(np.float32)
        self._to_lists = self._damped.T.scaled(columns=1 / self._norms).thinned(max(HUB_DEGREE, neighbours + 1))
        # A very long list takes part with some of its papers. The others join its penalty, so its length stays true.
        self._atoms = self._damped.thinned(HUB_DEGREE)
        left_out = 0 if self._atoms is self._damped else self._squares - _squares(self._atoms)
        self._penalties = (penalties + left_out).astype(np.float32)
        self._linked = matrix_of(graph, "C.und:sym")

    def describe(self, block: Block) -> tuple[ndarray, ...]:
        """The prediction, the largest weight, the share explained, and the prediction after one and two hops."""
        asked, authors = Asked.of(block.starts, block.paper), block.authors
        return self._describe(Frontier.start(self._damped, authors), self._squares[authors], authors, asked)

    def describe_reads(self, reads: ndarray, author: int, asked: Asked) -> tuple[ndarray, ...]:
        """Likewise for one list of `reads` that need not be in the graph. The list of `author` is left out."""
        damped = Frontier.of(reads, self._damped.column_scale[reads], self._lists.shape[1])
        return self._describe(damped, damped.map(np.square).reduce(np.add), np.array([author]), asked)

    def _describe(self, damped: Frontier, squares: ndarray, authors: ndarray, asked: Asked) -> tuple[ndarray, ...]:
        # One more, since an author's own list is the closest of all.
        closest = damped._replace(bounded=True).hop(self._to_lists, self._neighbours + 1).without(authors)
        products = closest.with_values(closest.values * self._norms[closest.nodes])
        weights = ridge_weights(products, self._atoms, self._penalties, self._iterations)
        explained = weights.with_values(weights.values * products.values).reduce(np.add)
        direct, predicted = weights.pool(self._lists, asked), weights.hop(self._lists, self._top_k)
        return (
            direct.total,
            direct.peak,
            ratio(explained, squares)[asked.rows],
            predicted.pull(self._linked, asked),
            predicted.hop(self._linked).pull(self._linked, asked),
        )


def _squares(matrix: Matrix) -> ndarray:
    return matrix.by_row(lambda rows: rows.power(2).sum(axis=1))
