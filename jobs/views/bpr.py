"""BPR matrix factorisation of the reads."""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.bpr import BprMf
from citehop.schemas.view import View


class Params(ScoreSettings, BprMf):
    pass


def declare(name: str, params: Params) -> View:
    return embedding_view(name, params, "The author's factors · the paper's, plus the paper's bias")
