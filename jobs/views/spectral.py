"""Nearness in the graph's smooth directions, which carries across gaps that no short path bridges."""

from collections.abc import Mapping

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import block_array

from citehop.engine.dots import cross_dots, pair_dots
from citehop.engine.spmm import spmm
from citehop.engine.spreading import thinned
from citehop.jobs.views._links import scaled, undirected
from citehop.models.smoothing import smooth_directions
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, Graph, binary
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    "cos": "Cosine of the author's and the paper's vectors",
    "reads": "Mean cosine of the paper with the author's reads",
    "context": "Mean cosine of the paper's neighbours with the author's reads",
    "nearest": "Largest cosine of the paper with one of the author's reads",
    "author_focus": "Length of the mean vector of the author's reads: 1 if they are all on one topic",
    "paper_focus": "Length of the mean vector of the paper's readers and linked papers",
}
_SAMPLED_READS = 256


class Params(Config):
    dimensions: int = Field(default=128, ge=1, le=1024)
    rounds: int = Field(default=1, ge=1, le=100)
    seed: int = Field(default=202, ge=0)


def declare(name: str, params: Params) -> View:
    columns = {f"{name}_{column}": meaning for column, meaning in _COLUMNS.items()}

    def prepare(context: Context) -> Producer:
        graph = context.graph
        vectors, some_reads = _embed(graph, params), thinned(graph.reads, _SAMPLED_READS)
        authors, papers, read, around = (vectors[part] for part in ("authors", "papers", "read", "around"))
        author_focus, paper_focus = (np.sqrt(np.einsum("ij,ij->i", mean, mean)) for mean in (read, around))

        def produce(block: Block) -> Columns:
            nearest = np.empty(len(block), np.float32)
            for author, first, last in zip(block.authors, block.starts, block.starts[1:], strict=False):
                own = some_reads.indices[some_reads.indptr[author] : some_reads.indptr[author + 1]]
                nearest[first:last] = cross_dots(papers, papers, own, block.paper[first:last]).max(axis=0, initial=0)
            values = (
                pair_dots(authors, papers, block.author, block.paper),
                pair_dots(read, papers, block.author, block.paper),
                pair_dots(read, around, block.author, block.paper),
                nearest,
                author_focus[block.author],
                paper_focus[block.paper],
            )
            return dict(zip(columns, values, strict=True))

        return produce

    return View(name, columns, prepare, params, uses=("reads", "cites", "coauthors"))


def _embed(graph: Graph, params: Params) -> Mapping[str, ndarray]:
    reads = binary(graph.reads)
    whole = block_array([[binary(graph.coauthors), reads], [reads.T, undirected(graph)]], format="csr")
    vectors = smooth_directions(scaled(whole, 0.5, 0.5), params.dimensions, params.rounds, params.seed)
    authors, papers = np.split(vectors, [graph.n_authors])
    around = spmm(scaled(whole[graph.n_authors :]), vectors)
    return {"authors": authors, "papers": papers, "read": spmm(scaled(reads), papers), "around": around}
