"""Label-free statistics of how often and when a destination is offered as a candidate.

They read every candidate list of the question, later ones too, and no event or label. An offer is not an interaction.
"""

from citehop.jobs.views._timed import key_times
from citehop.models.offers import MOST_PERIODS, Offers
from citehop.schemas.config import NoSettings
from citehop.schemas.view import Context, Producer, View

_COLUMNS = {
    "offer_rate": "Label-free: the destination's offers in all lists, over the mean of the offered destinations",
    "offer_rate_near": "Label-free: the same within a sixteenth of the lists' time span, either side",
    "offer_rate_now": f"Label-free: the same in the key's period, of up to {MOST_PERIODS} in that span",
    "offer_earlier_share": "Label-free: the share of its offers in earlier periods, less that share of all offers",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=())


def _prepare(context: Context) -> Producer:
    return Offers(context.graph.n_papers, context.keys, key_times).describe
