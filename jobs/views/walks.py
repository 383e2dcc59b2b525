"""Skip-gram on DeepWalk, node2vec or BFMR walks."""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.walks import Walks
from citehop.models.relative import Statistic
from citehop.schemas.view import View


class Params(ScoreSettings, Walks):
    statistics: tuple[Statistic, ...] = ("z", "pct", "author_z", "author_rank", "author_pct")
    geometry: bool = True


def declare(name: str, params: Params) -> View:
    meaning = "The author's input vector · the paper's output vector, plus the reverse"
    return embedding_view(name, params, meaning, geometry=params.geometry)
