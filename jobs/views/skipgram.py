"""Skip-gram's score, and where each end of the pair lies among the other's neighbours by its input vectors."""

import numpy as np

from citehop.jobs.views._embeddings import fitted_embedding
from citehop.jobs.views._kept import kept_whole_graph
from citehop.jobs.views._names import column_prefix
from citehop.models.embeddings.interface import unit_rows
from citehop.models.embeddings.walks import Walks
from citehop.models.nearness import nearness_columns, nearness_producer
from citehop.models.surroundings import surroundings_columns, surroundings_producer
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.view import Columns, Context, Producer, View

Params = Walks


def declare(name: str, params: Params) -> View:
    prefix = column_prefix(name)
    columns = {
        f"{prefix}_score": "The author's input vector · the paper's output vector, plus the reverse",
        **nearness_columns(prefix),
        **surroundings_columns(prefix),
    }

    def prepare(context: Context) -> Producer:
        embedding = fitted_embedding(context, params)
        inputs = embedding.inputs()
        vectors = np.r_[inputs.authors, inputs.papers]
        # Negative sampling pushes all vectors one way, which says nothing of topics.
        vectors[vectors.any(axis=1)] -= vectors.mean(axis=0)
        graph, units = context.graph, unit_rows(vectors)
        nearness = nearness_producer(prefix, graph, kept_whole_graph(context), units, context.few_keys)
        surroundings = surroundings_producer(prefix, graph, units)

        def produce(block: Block) -> Columns:
            score = embedding.score(block.author, block.paper)
            return {f"{prefix}_score": score, **nearness(block), **surroundings(block)}

        return produce

    needs = params.needs or (params.over if len(params.over) == 1 else ())
    return View(name, columns, prepare, params, version="3", uses=RELATIONS, needs=needs, extra=params.extra)
