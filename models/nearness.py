"""Where a paper lies among an author's reads, in any embedding of the whole graph as unit vectors."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import pair_dots
from citehop.engine.dense.groups import Groups
from citehop.engine.sparse.csr import row_degrees
from citehop.engine.sparse.layouts import companions
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.engine.sparse.paths import matrix_of
from citehop.models.draws import lots
from citehop.models.node_tables import Neighbours, NodeTable, row_dots
from citehop.schemas.graph import Block, Graph
from citehop.schemas.view import Columns, Producer

_COLUMNS = {
    "cos": "Cosine of the author's and the paper's vectors",
    "reads": "Mean cosine of the paper with the author's reads",
    "context": "Mean cosine of the paper's neighbours with the author's reads",
    "nearest": "Largest cosine of the paper with one of the author's reads",
    "crowd": "Sum of the fourth powers of the paper's positive cosines with the author's reads",
    "author_focus": "Length of the mean vector of the author's reads: 1 if they are all on one topic",
    "paper_focus": "Length of the mean vector of the paper's readers and linked papers",
}
_SAMPLED_READS = 256


def nearness_columns(prefix: str) -> dict[str, str]:
    return {f"{prefix}_{column}": meaning for column, meaning in _COLUMNS.items()}


def nearness_producer(prefix: str, graph: Graph, whole: Matrix, vectors: ndarray, few_keys: bool) -> Producer:
    """`vectors` and `whole` hold the authors and then the papers."""
    authors, papers = np.split(vectors, [graph.n_authors])
    reads, of_papers = Neighbours(matrix_of(graph, "R")), Neighbours(whole, first=graph.n_authors)
    read = NodeTable(graph.n_authors, lambda rows: reads.means(rows, papers), few_keys)
    around = NodeTable(graph.n_papers, lambda rows: of_papers.means(rows, vectors), few_keys)
    author_focus = NodeTable(graph.n_authors, lambda rows: _lengths(read[rows]), few_keys)
    paper_focus = NodeTable(graph.n_papers, lambda rows: _lengths(around[rows]), few_keys)
    groups, columns = Groups(papers, _some_reads(graph)), nearness_columns(prefix)

    def produce(block: Block) -> Columns:
        values = (
            pair_dots(authors, papers, block.author, block.paper),
            row_dots(read, papers, block.author, block.paper),
            row_dots(read, around, block.author, block.paper),
            *groups.nearest_and_crowd(block),
            author_focus[block.author],
            paper_focus[block.paper],
        )
        return dict(zip(columns, values, strict=True))

    return produce


def _some_reads(graph: Graph) -> csr_array:
    """The same sample serves every view of this kind."""
    if row_degrees(graph.reads).max() <= _SAMPLED_READS:
        return graph.reads
    kept = companions(graph.reads)
    if "nearness" not in kept:
        kept["nearness"] = thinned(graph.reads, _SAMPLED_READS, lots(graph, "paper", 0, "nearness"))
    return kept["nearness"]


def _lengths(vectors: ndarray) -> ndarray:
    return np.sqrt(np.einsum("ij,ij->i", vectors, vectors))
