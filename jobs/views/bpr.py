"""BPR matrix factorisation of the reads, trained by `implicit`, which the extra `mf` installs.

It trains without locks, so a seed repeats its values only on one thread. Once stored, the vectors do not change.
"""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.bpr import BprMf
from citehop.schemas.view import View


class Params(ScoreSettings, BprMf):
    pass


def declare(name: str, params: Params) -> View:
    return embedding_view(name, params, "The author's factors · the paper's, plus the paper's bias")
