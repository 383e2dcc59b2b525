"""How far the paper uses the words of the author's reads.

Content vectors blur the rare words, which tell the most. The view needs content that was made by TF-IDF.
"""

from pydantic import Field

from citehop.jobs.views._names import prefixed
from citehop.models.word_profiles import COLUMNS, WordProfiles
from citehop.schemas.config import Config
from citehop.schemas.view import WORDS, Context, Producer, View


class Params(Config):
    top_k: int = Field(default=2000, ge=1, le=100_000)
    """How many of an author's heaviest words count."""


def declare(name: str, params: Params) -> View:
    columns = prefixed(name, COLUMNS)

    def prepare(context: Context) -> Producer:
        profiles = WordProfiles(context.graph, *context.words(), params.top_k)
        return lambda block: dict(zip(columns, profiles.describe(block), strict=True))

    return View(name, columns, prepare, params, version="2", uses=("reads", "content"), needs=("content", WORDS))
