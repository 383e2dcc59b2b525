"""Topic clusters of authors and papers, and how much likelier than chance they make a pair.

Pooling a topic's edges says which topics read each other, also where one author and one paper have too few to tell.
"""

import numpy as np
from pydantic import Field

from citehop.jobs.views._kept import kept_whole_graph
from citehop.jobs.views._names import prefixed
from citehop.models.draws import lots
from citehop.models.smoothing import smooth_directions
from citehop.models.topics import TopicMixes, cluster_directions, edges_between
from citehop.schemas.config import Config
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Context, Producer, View, kept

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
    """How many clusters k-means makes."""
    dimensions: int = Field(default=64, ge=1, le=1024)
    """How many smooth directions it clusters."""
    seed: int = Field(default=DEFAULT_SEED, ge=0)
    """The seed of the random start."""


def declare(name: str, params: Params) -> View:
    columns = prefixed(name, _COLUMNS)

    def prepare(context: Context) -> Producer:
        whole = kept_whole_graph(context)

        def cluster() -> Columns:
            start, centres = (lots(context.graph, "node", params.seed, purpose) for purpose in ("topics", "centres"))
            vectors = smooth_directions(whole, params.dimensions, 2, start)
            return {"topic": cluster_directions(vectors, whole.degrees, params.topics, centres).astype(np.int32)}

        topic = context.fitted("topics", params, cluster)["topic"]
        between = kept(context, "topic graph", params, lambda: {"edges": edges_between(whole, topic, params.topics)})
        mixes = TopicMixes(whole, context.graph.n_authors, topic, between["edges"], context.few_keys)
        return lambda block: prefixed(name, mixes.describe(block))

    return View(name, columns, prepare, params, version="2", uses=("reads", "cites", "coauthors"))
