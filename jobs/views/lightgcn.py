"""LightGCN, CAGCN or CAGCN*."""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.lightgcn import LightGcn
from citehop.models.relative import Statistic
from citehop.schemas.view import View


class Params(ScoreSettings, LightGcn):
    statistics: tuple[Statistic, ...] = ("rank", "author_pct", "author_rank")


def declare(name: str, params: Params) -> View:
    return embedding_view(name, params, "The author's vector · the paper's, after propagation")
