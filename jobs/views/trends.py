"""What recent papers on the author's subject cite, and how fast a paper is rising."""

from pydantic import Field

from citehop.jobs.views._names import prefixed
from citehop.models.trends import SHARPNESSES, Trends
from citehop.schemas.config import Config
from citehop.schemas.training import DEFAULT_SEED, Seed
from citehop.schemas.view import Context, Producer, View

_BY_SUBJECT = {
    "pull": "The paper's recency times its likeness to the author's subject, over the usual likeness",
    "cited": "That pull, summed over the papers that cite it, as a share of all papers'",
    "cited_share": "That sum over the paper's recent citations",
}
_COLUMNS = {
    **{
        f"{width}_{column}": f"{meaning}; the subject is {width}"
        for width in SHARPNESSES
        for column, meaning in _BY_SUBJECT.items()
    },
    "rush": "Citations of the paper, with weights that halve twice as fast as recency",
    "rate": "Those citations, for the time that the paper has had to collect them",
    "references": "The mean rush of the paper's references",
    "fashion": "Cosine of the paper's content with that of the latest papers",
}


class Params(Config):
    half_life: float = Field(default=2.0, gt=0)
    """The years in which a paper's weight halves."""
    seed: Seed = DEFAULT_SEED
    """The seed of its random draws."""


def declare(name: str, params: Params) -> View:
    def prepare(context: Context) -> Producer:
        trends = Trends(context.graph, params.half_life, params.seed)

        return lambda block: prefixed(name, trends.describe(block))

    columns = prefixed(name, _COLUMNS)
    uses = ("wrote", "cites", "years", "content")
    return View(name, columns, prepare, params, uses=uses, needs=uses)
