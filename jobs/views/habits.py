"""How an author reads and how a paper is read: what tells a model how far to trust the absence of a path."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.spreading import Asked, Frontier, Link, thinned
from citehop.jobs.views._links import scaled
from citehop.jobs.views._steps import ratio
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block, Graph, binary, column_degrees, row_degrees, undirected
from citehop.schemas.view import Columns, Context, Producer, View

_OF_AUTHOR = {
    "author_taste": "Mean log readers of the author's reads",
    "author_taste_cited": "Mean log citations of the author's reads",
    "author_linked": "Share of the author's reads that are linked to another of them",
    "author_shared": "Share of the author's reads that a co-author has read",
    "author_circle": "Mean log reads of the author's co-authors",
    "author_repeats": "How often the author's pairs were listed, on average",
    "author_era": "Mean paper_era of the author's reads",
}
_OF_PAPER = {
    "paper_degree": "The paper's readers and linked papers",
    "paper_excess": "(paper_readers + 1) / (paper_cited_by + 1)",
    "paper_linked_readers": "Mean log readers of the papers linked to the paper",
    "paper_citer_readers": "Mean log readers of the papers that cite it",
    "paper_citer_references": "Mean log references of the papers that cite it",
    "paper_reader_reads": "Mean log reads of the paper's readers",
    "paper_reader_coauthors": "Mean log co-authors of the paper's readers",
    "paper_linked": "Share of the paper's readers who have read a paper linked to it",
    "paper_shared": "Share of the paper's readers with a co-author who has read it",
    "paper_clustering": "Share of the pairs of papers linked to the paper that are linked themselves",
    "paper_repeats": "How often the paper's pairs were listed, on average",
    "paper_era": "The paper's place in time, inferred from the direction of citations",
}
_OF_PAIR = {
    "era_gap": "paper_era − author_era",
    "era_z": "era_gap over the spread of the author's reads in time",
    "era_readers": "Mean author_era of the paper's readers, less the author's",
}
_ERA_ROUNDS = 60
_SAMPLED_LINKS = 256


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _OF_AUTHOR | _OF_PAPER | _OF_PAIR, _prepare, params, uses=("reads", "cites", "coauthors"))


def _prepare(context: Context) -> Producer:
    known = context.fitted("habits", list(_OF_AUTHOR | _OF_PAPER), lambda: _describe_nodes(context.graph))

    def produce(block: Block) -> Columns:
        columns = {name: known[name][block.author] for name in _OF_AUTHOR}
        columns |= {name: known[name][block.paper] for name in _OF_PAPER}
        gap = columns["paper_era"] - columns["author_era"]
        return {
            **columns,
            "era_gap": gap,
            "era_z": gap / (known["era_spread"][block.author] + np.float32(0.3)),
            "era_readers": known["readers_era"][block.paper] - columns["author_era"],
        }

    return produce


def _describe_nodes(graph: Graph) -> Columns:
    reads, cites, coauthors, links = (
        binary(graph.reads),
        binary(graph.cites),
        binary(graph.coauthors),
        undirected(graph),
    )
    n_reads, n_readers, n_links, n_cited = (
        row_degrees(reads),
        column_degrees(reads),
        row_degrees(links),
        column_degrees(cites),
    )
    over_reads, over_readers, over_citers = scaled(reads), scaled(reads.T), scaled(cites.T)
    some_links = thinned(links, _SAMPLED_LINKS)
    linked, shared = (
        _product_at(reads, left, right).sign() for left, right in ((reads, some_links.T), (coauthors, reads))
    )
    triangles = _product_at(some_links, some_links, some_links.T).sum(axis=1)
    era = _eras(cites)
    author_era = over_reads @ era
    described = {
        "author_taste": over_reads @ np.log1p(n_readers),
        "author_taste_cited": over_reads @ np.log1p(n_cited),
        "author_linked": linked.sum(axis=1) / (n_reads + 1),
        "author_shared": shared.sum(axis=1) / (n_reads + 1),
        "author_circle": scaled(coauthors) @ np.log1p(n_reads),
        "author_repeats": ratio(graph.reads.sum(axis=1), n_reads),
        "author_era": author_era,
        "era_spread": np.sqrt(np.maximum(over_reads @ era**2 - author_era**2, 0)),
        "paper_degree": n_readers + n_links,
        "paper_excess": (n_readers + 1) / (n_cited + 1),
        "paper_linked_readers": scaled(links) @ np.log1p(n_readers),
        "paper_citer_readers": over_citers @ np.log1p(n_readers),
        "paper_citer_references": over_citers @ np.log1p(row_degrees(cites)),
        "paper_reader_reads": over_readers @ np.log1p(n_reads),
        "paper_reader_coauthors": over_readers @ np.log1p(row_degrees(coauthors)),
        "paper_linked": (linked.sum(axis=0) + 0.5) / (n_readers + 1),
        "paper_shared": (shared.sum(axis=0) + 0.5) / (n_readers + 1),
        "paper_clustering": (triangles + 0.3) / (row_degrees(some_links) * (row_degrees(some_links) - 1) + 3),
        "paper_repeats": ratio(graph.reads.sum(axis=0), n_readers),
        "paper_era": era,
        "readers_era": over_readers @ author_era,
    }
    return {name: values.astype(np.float32) for name, values in described.items()}


def _product_at(pattern: csr_array, left: csr_array, right: csr_array) -> csr_array:
    """`left @ right` at the entries of `pattern` alone."""
    rows = Frontier(Link(left).outgoing, left.shape[1], 0)
    values = rows.gather(Link(right), Asked.of(pattern.indptr, pattern.indices)).total
    return csr_array((values, pattern.indices, pattern.indptr), shape=pattern.shape)


def _eras(cites: csr_array) -> ndarray:
    """Least-squares times at which each paper comes one unit after those that it cites."""
    both, lead = csr_array(cites + cites.T), row_degrees(cites) - column_degrees(cites)
    stiffness, era = both.sum(axis=1) + 0.3, np.zeros(cites.shape[0], np.float32)
    for _ in range(_ERA_ROUNDS):
        era = 0.3 * era + 0.7 * (both @ era + lead) / stiffness
    return era
