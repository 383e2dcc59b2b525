"""What can be said of an author or a paper alone, from its neighbours in the graph."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.paths import matrix_of
from citehop.models.draws import lots
from citehop.schemas.graph import Graph
from citehop.schemas.view import Columns

_ERA_ROUNDS = 60
_SAMPLED_LINKS = 256


def describe_papers(graph: Graph) -> Columns:
    """Those columns of the view `habits` that belong to a paper and take no more than a pass over the edges."""
    reads, cites, links = (matrix_of(graph, symbol) for symbol in ("R", "C", "C.und"))
    n_readers = reads.T.degrees
    over_readers, over_citers, over_links = (matrix.normalised().to_scipy() for matrix in (reads.T, cites.T, links))
    return {
        "paper_excess": (n_readers + 1) / (cites.T.degrees + 1),
        "paper_linked_readers": over_links @ np.log1p(n_readers),
        "paper_citer_readers": over_citers @ np.log1p(n_readers),
        "paper_citer_references": over_citers @ np.log1p(cites.degrees),
        "paper_reader_reads": over_readers @ np.log1p(reads.degrees),
        "paper_era": _eras(binary(graph.cites)),
    }


def describe_nodes(graph: Graph) -> Columns:
    """The columns of the view `habits` that belong to one node, and `era_spread` and `readers_era`."""
    reads, cites, coauthors, links = (matrix_of(graph, symbol) for symbol in ("R", "C", "S", "C.und"))
    n_reads, n_readers, n_links, n_cited = reads.degrees, reads.T.degrees, links.degrees, cites.T.degrees
    # Each of these takes a mean over a node's neighbours.
    over_reads, over_readers, over_coauthors = (
        matrix.normalised().to_scipy() for matrix in (reads, reads.T, coauthors)
    )
    some_links = Matrix(thinned(links.to_scipy(), _SAMPLED_LINKS, lots(graph, "paper", 0, "habits")))
    linked = _product_at(reads, reads, some_links.T).sign()  # the reads that are linked to another of the author's
    shared = _product_at(reads, coauthors, reads).sign()  # those that a co-author has read
    triangles = _product_at(some_links, some_links, some_links.T).sum(axis=1)
    of_papers = describe_papers(graph)
    era = of_papers["paper_era"]
    author_era = over_reads @ era
    described = {
        "author_taste": over_reads @ np.log1p(n_readers),
        "author_taste_cited": over_reads @ np.log1p(n_cited),
        "author_linked": linked.sum(axis=1) / (n_reads + 1),
        "author_shared": shared.sum(axis=1) / (n_reads + 1),
        "author_circle": over_coauthors @ np.log1p(n_reads),
        "author_repeats": ratio(graph.reads.sum(axis=1), n_reads),
        "author_era": author_era,
        "era_spread": np.sqrt(np.maximum(over_reads @ era**2 - author_era**2, 0)),
        "paper_degree": n_readers + n_links,
        **of_papers,
        "paper_reader_coauthors": over_readers @ np.log1p(coauthors.degrees),
        "paper_linked": (linked.sum(axis=0) + 0.5) / (n_readers + 1),
        "paper_shared": (shared.sum(axis=0) + 0.5) / (n_readers + 1),
        "paper_clustering": (triangles + 0.3) / (some_links.degrees * (some_links.degrees - 1) + 3),
        "paper_repeats": ratio(graph.reads.sum(axis=0), n_readers),
        "readers_era": over_readers @ author_era,
    }
    return {name: values.astype(np.float32) for name, values in described.items()}


def _product_at(wanted: Matrix, left: Matrix, right: Matrix) -> csr_array:
    """`left @ right` at the entries of `wanted` alone."""
    product = wanted.to_scipy()
    rows = Frontier.start(left, np.arange(left.shape[0]))
    product.data = rows.pull(right, Asked.of(product.indptr, product.indices))
    return product


def _eras(cites: csr_array) -> ndarray:
    """Least-squares times at which each paper comes one unit after those that it cites, by damped Jacobi steps."""
    links = csr_array(cites + cites.T)
    # A paper belongs at the mean era of its links, moved one unit later by each reference and earlier by each citer.
    shift = row_degrees(cites) - column_degrees(cites)
    weight = links.sum(axis=1) + 0.3  # the extra weight pulls every era towards 0, which fixes the origin
    era = np.zeros(cites.shape[0], np.float32)
    for _ in range(_ERA_ROUNDS):
        era = 0.3 * era + 0.7 * (links @ era + shift) / weight
    return era
