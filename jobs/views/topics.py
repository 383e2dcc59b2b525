"""Topic clusters of authors and papers, and how much likelier than chance they make a pair.

Pooling a topic's edges says which topics read each other, also where one author and one paper have too few to tell.
"""

import numpy as np
from pydantic import Field

from citehop.engine.dense.dots import pair_dots
from citehop.engine.sparse.spmm import spmm
from citehop.jobs.views._links import scaled, whole_graph
from citehop.models.smoothing import cluster_directions, membership, smooth_directions
from citehop.schemas.config import Config
from citehop.schemas.graph import Block
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    "own": "Share of the author's neighbours in the paper's topic, over the topic's share of all edges",
    "bridge": "Likewise after a step over the graph of topics",
    "mix": "`own`, averaged over the topics of the paper's neighbours",
    "bridge_mix": "`bridge`, averaged over the topics of the paper's neighbours",
    "wide": "`mix` for the topics two steps from the author and from the paper",
    "wider": "`mix` for the topics three steps from the author and two from the paper",
    "overlap": "Bhattacharyya coefficient of the topics two steps from the author and from the paper",
    "author_spread": "Sum of the square roots of the author's topic shares: 1 for a single topic",
    "paper_spread": "Likewise for the paper",
}


class Params(Config):
    topics: int = Field(default=128, ge=1, le=4096)
    dimensions: int = Field(default=64, ge=1, le=1024)
    seed: int = Field(default=DEFAULT_SEED, ge=0)


def declare(name: str, params: Params) -> View:
    columns = {f"{name}_{column}": meaning for column, meaning in _COLUMNS.items()}

    def prepare(context: Context) -> Producer:
        whole, n_authors = whole_graph(context.graph), context.graph.n_authors

        def cluster() -> Columns:
            vectors = smooth_directions(scaled(whole, 0.5, 0.5), params.dimensions, 2, params.seed)
            return {
                "topic": cluster_directions(vectors, whole.sum(axis=1), params.topics, params.seed).astype(np.int32)
            }

        topic = context.fitted("topics", params, cluster)["topic"]
        members, step = membership(topic, params.topics), scaled(whole)
        between = members.T @ whole @ members
        lift = (whole.nnz / (between.sum(axis=0) + 1)).astype(np.float32)
        near = (step @ members).toarray()
        wide = spmm(step, near)
        roots = np.sqrt(wide)
        spread = roots.sum(axis=1)
        own, wide_own = near[:n_authors] * lift, wide[:n_authors] * lift
        bridged, wider_own = near[:n_authors] @ scaled(between) * lift, spmm(step[:n_authors], wide) * lift
        bridged = np.ascontiguousarray(bridged)

        def produce(block: Block) -> Columns:
            author, paper = block.author, block.paper + n_authors
            values = (
                own[author, topic[paper]],
                bridged[author, topic[paper]],
                pair_dots(own, near, author, paper),
                pair_dots(bridged, near, author, paper),
                pair_dots(wide_own, wide, author, paper),
                pair_dots(wider_own, wide, author, paper),
                pair_dots(roots, roots, author, paper),
                spread[author],
                spread[paper],
            )
            return dict(zip(columns, values, strict=True))

        return produce

    return View(name, columns, prepare, params, uses=("reads", "cites", "coauthors"))
