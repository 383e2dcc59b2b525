"""Point-in-time reciprocity and friend support, where sources and destinations are one kind of node."""

from citehop.engine.temporal import lookback
from citehop.engine.temporal.nearby import friend_support
from citehop.jobs.views._timed import history_of, moments
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import UNKNOWN, Block
from citehop.schemas.view import Columns, Context, Producer, View

# column → the column of `history` that it is when every event is turned round, and what that means
_TURNED = {
    "reverse_count": ("pair_count", "Events from the destination to the source"),
    "reverse_age": ("pair_age", "Time since the last of them"),
    "reverse_share": ("pair_destination_share", "Their share of the events that the destination sent"),
    "reverse_sent_since": ("destination_events_since", "Events that the destination has sent since the last of them"),
    "reverse_order": ("visit_order", "1 if the destination was the last to reach the source, 2 if the one before, …"),
    "reverse_activation": ("visit_activation", "Its share of the latest events to the source, weighted by age^-0.5"),
    "destination_sent": ("destination_events", "Events that the destination sent"),
    "destination_sent_age": ("destination_age", "Time since the last of them"),
    "destination_sent_recently": ("popularity_256", "Those events, halved every 256 events"),
}
# likewise, when every event goes both ways
_UNDIRECTED = {
    "contact_order": ("visit_order", "1 for the source's last contact either way, 2 for the one before, and so on"),
    "contact_activation": ("visit_activation", "Share of the source's latest contacts, weighted by age^-0.5"),
    "contact_share_fast": ("visit_share_fast", "Share of them, weighted by 0.7 per step back"),
}
_COLUMNS = {
    **{column: meaning for column, (_, meaning) in (_TURNED | _UNDIRECTED).items()},
    "reply_lead": "pair_age / reverse_age: above 1 if the destination wrote last",
    "friend_support": "How much the source's latest contacts have lately been in contact with the destination",
    "is_self": "1 if the destination is the source",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=("events",), needs=("events",), depends=("history",))


def _prepare(context: Context) -> Producer:
    if not context.graph.shared_ids:
        return lambda block: dict.fromkeys(_COLUMNS, block.paper * 0)
    turned, undirected = history_of(context.graph, "in"), history_of(context.graph, "both")

    def produce(block: Block) -> Columns:
        lists, both_ways = moments(turned, block), moments(undirected, block)
        inward = {
            **lookback.pair_columns(turned, lists),
            **lookback.visit_columns(turned, lists),
            **lookback.target_columns(turned, lists),
        }
        contacts = lookback.visit_columns(undirected, both_ways)
        return {
            **{column: inward[origin] for column, (origin, _) in _TURNED.items()},
            **{column: contacts[origin] for column, (origin, _) in _UNDIRECTED.items()},
            "reply_lead": block.features["pair_age"] / inward["pair_age"],
            "friend_support": friend_support(undirected, both_ways),
            "is_self": (block.author == block.paper) & (block.author != UNKNOWN),
        }

    return produce
