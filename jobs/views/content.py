"""The cosine between a paper's content and the mean of what the author has read.

The built-in content views narrow wider vectors to their 128 strongest directions. To keep more, raise `dimensions` of
`content`, `content_rich` and `content_smoothed`, as in `--set content_rich.dimensions=512`.
"""

from citehop.jobs.views._embeddings import ScoreSettings, embedding_view
from citehop.models.embeddings.content import ContentProfile
from citehop.schemas.view import View


class Params(ScoreSettings, ContentProfile):
    pass


def declare(name: str, params: Params) -> View:
    return embedding_view(name, params, "Cosine between the paper's content and the mean of the author's reads")
