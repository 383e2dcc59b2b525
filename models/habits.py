"""What can be said of an author or a paper alone, from its neighbours in the graph."""

from collections.abc import Iterator
from operator import methodcaller

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix, map_blocks
from citehop.engine.sparse.paths import matrix_of
from citehop.models.draws import lots
from citehop.schemas.graph import Graph
from citehop.schemas.view import Columns

_ERA_ROUNDS = 60
_SAMPLED_LINKS = 256


def describe_papers(graph: Graph) -> Columns:
    """Those columns of the view `habits` that belong to a paper and take no more than a pass over the edges."""
    return dict(_of_papers(graph))


def _of_papers(graph: Graph) -> Iterator[tuple[str, ndarray]]:
    reads, cites, links = (matrix_of(graph, symbol) for symbol in ("R", "C", "C.und"))
    n_readers = reads.T.degrees
    era = _eras(cites)  # first, since it takes the most memory
    yield "paper_excess", (n_readers + 1) / (cites.T.degrees + 1)
    yield "paper_linked_readers", _means(links, np.log1p(n_readers))
    yield "paper_citer_readers", _means(cites.T, np.log1p(n_readers))
    yield "paper_citer_references", _means(cites.T, np.log1p(cites.degrees))
    yield "paper_reader_reads", _means(reads.T, np.log1p(reads.degrees))
    yield "paper_era", era


def describe_nodes(graph: Graph) -> Iterator[tuple[str, ndarray]]:
    """One by one, the columns of the view `habits` that belong to one node, and `era_spread` and `readers_era`."""
    reads, cites, coauthors, links = (matrix_of(graph, symbol) for symbol in ("R", "C", "S", "C.und"))
    n_reads, n_readers = reads.degrees, reads.T.degrees
    for name, values in _of_papers(graph):
        yield name, values
        if name == "paper_era":
            author_era, squared_era = _means(reads, values), _means(reads, values**2)
    yield "author_era", author_era
    yield "era_spread", np.sqrt(np.maximum(squared_era - author_era**2, 0))
    yield "readers_era", _means(reads.T, author_era)
    yield "author_taste", _means(reads, np.log1p(n_readers))
    yield "author_taste_cited", _means(reads, np.log1p(cites.T.degrees))
    yield "author_circle", _means(coauthors, np.log1p(n_reads))
    yield "paper_degree", n_readers + links.degrees
    yield "paper_reader_coauthors", _means(reads.T, np.log1p(coauthors.degrees))
    yield from _of_triangles(graph)
    # Last, since they bring the reads' counts into memory, which nothing else needs.
    yield "author_repeats", ratio(graph.reads.sum(axis=1), n_reads)
    yield "paper_repeats", ratio(graph.reads.sum(axis=0), n_readers)


def _of_triangles(graph: Graph) -> Iterator[tuple[str, ndarray]]:
    reads, coauthors, links = (matrix_of(graph, symbol) for symbol in ("R", "S", "C.und"))
    n_reads, n_readers = reads.degrees, reads.T.degrees
    some_links = links.thinned(_SAMPLED_LINKS, lots(graph, "paper", 0, "habits"))
    # The reads that are linked to another of the author's, and those that a co-author has read.
    for name, left, right in (("linked", reads, some_links.T), ("shared", coauthors, reads)):
        of_authors, of_papers = [], np.zeros(graph.n_papers, np.float32)
        for product in _products_at(reads, left, right):
            of_authors.append(product.sign().sum(axis=1))
            np.add.at(of_papers, product.indices, np.sign(product.data))
        yield f"author_{name}", np.concatenate(of_authors) / (n_reads + 1)
        yield f"paper_{name}", (of_papers + 0.5) / (n_readers + 1)
    triangles = np.concatenate([some.sum(axis=1) for some in _products_at(some_links, some_links, some_links.T)])
    yield "paper_clustering", (triangles + 0.3) / (some_links.degrees * (some_links.degrees - 1) + 3)


def _means(neighbours: Matrix, values: ndarray) -> ndarray:
    """For each row, the mean of its neighbours' values."""
    return neighbours.scaled(np.maximum(neighbours.degrees, 1) ** -1.0).by_row(lambda rows: rows @ values)


def _products_at(wanted: Matrix, left: Matrix, right: Matrix) -> Iterator[csr_array]:
    """`left @ right` at the entries of `wanted` alone, in blocks of rows."""

    def product_at(block: slice) -> csr_array:
        product = wanted.to_scipy(block)
        rows = Frontier.start(left, np.arange(block.start, block.stop))
        product.data = rows.pull(right, Asked.of(product.indptr, product.indices))
        return product

    return map_blocks(product_at, list(wanted.blocks()))


def _eras(cites: Matrix) -> ndarray:
    """Least-squares times at which each paper comes one unit after those that it cites, by damped Jacobi steps."""
    blocks = [cites.to_scipy(rows) + cites.T.to_scipy(rows) for rows in cites.blocks()]
    # A paper belongs at the mean era of its links, moved one unit later by each reference and earlier by each citer.
    shift = cites.degrees - cites.T.degrees
    weight = cites.degrees + cites.T.degrees + 0.3  # the extra weight pulls every era towards 0, which fixes the origin
    era = np.zeros(cites.shape[0], np.float32)
    for _ in range(_ERA_ROUNDS):
        of_links = np.concatenate(list(map_blocks(methodcaller("dot", era), blocks)))
        era = 0.3 * era + 0.7 * (of_links + shift) / weight
    return era
