"""From any embedding model to a view: its vectors cached per snapshot, its score, and that score's statistics."""

from collections.abc import Mapping, Sequence

from numpy import ndarray

from citehop.engine.dense.dots import pair_geometry
from citehop.jobs.views._names import column_prefix, prefixed
from citehop.models.embeddings.interface import Embedding, EmbeddingModel, LearnedArrays
from citehop.models.relative import Relative, Statistic, relative_columns
from citehop.schemas.config import Config
from citehop.schemas.errors import require_extra
from citehop.schemas.graph import Block, Graph
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Columns, Context, Producer, View

_GEOMETRY = {
    "dot": "Product of the author's and the paper's input vectors",
    "cos": "Their cosine",
    "hadamard": "Mean absolute value of their elementwise product",
    "absdiff": "Mean absolute value of their difference",
    "l2": "Euclidean distance between them",
}


class ScoreSettings(Config):
    """What a view's settings add to its model's."""

    statistics: tuple[Statistic, ...] = ("z", "rank", "author_rank")
    """The [Relative statistics] of the score that become columns."""
    seed: Seed = DEFAULT_SEED
    """The seed of the training and of the reference sample."""


def model_of(params: EmbeddingModel) -> EmbeddingModel:
    """The model alone, so that views which differ only in their columns share one fit."""
    kind = next(base for base in type(params).__mro__ if not issubclass(base, ScoreSettings))
    assert issubclass(kind, EmbeddingModel)
    return kind(**{setting: getattr(params, setting) for setting in kind.model_fields})


def learned(context: Context, model: EmbeddingModel) -> LearnedArrays:
    def learn() -> LearnedArrays:
        if model.extra:
            require_extra(model.extra, type(model).__name__)
        return model.learn(context.graph, context.device)

    return context.fitted(type(model).__name__, model, learn)


def fitted_embedding(context: Context, model: EmbeddingModel) -> Embedding:
    return model.embed(context.graph, learned(context, model))


def score_producer(graph: Graph, embeddings: Mapping[str, Embedding], statistics: Sequence[str], seed: int) -> Producer:
    """For each embedding NAME, the columns NAME and NAME_STATISTIC."""

    def score(block: Block) -> Columns:
        return {name: embedding.score(block.author, block.paper) for name, embedding in embeddings.items()}

    def score_all(authors: ndarray, papers: ndarray) -> Columns:
        return {name: embedding.score_all(authors, papers) for name, embedding in embeddings.items()}

    relative = Relative(graph, score, dict.fromkeys(embeddings, statistics), seed, score_all)

    def produce(block: Block) -> Columns:
        scores = score(block)
        return {**scores, **relative(block, scores)}

    return produce


def embedding_view(name: str, params: EmbeddingModel, meaning: str, *, geometry: bool = False) -> View:
    """The columns NAME_score and NAME_STATISTIC; with `geometry`, also those of skip-gram's input vectors."""
    assert isinstance(params, ScoreSettings)
    model, statistics, seed = model_of(params), params.statistics, params.seed
    prefix = column_prefix(name)
    columns = {f"{prefix}_score": meaning, **relative_columns({prefix: statistics})}
    if geometry:
        columns |= prefixed(name, _GEOMETRY)

    def prepare(context: Context) -> Producer:
        embedding = fitted_embedding(context, model)
        score = score_producer(context.graph, {prefix: embedding}, statistics, seed)

        def produce(block: Block) -> Columns:
            values = dict(score(block))
            values[f"{prefix}_score"] = values.pop(prefix)
            if geometry:
                measures = pair_geometry(embedding.authors, embedding.papers, block.author, block.paper)
                values |= prefixed(name, measures)
            return values

        return produce

    return View(name, columns, prepare, params, version="2", uses=model.uses, needs=model.needs, extra=model.extra)
