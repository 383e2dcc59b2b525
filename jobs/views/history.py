"""Point-in-time features: what the events strictly before a key's time say of its source, destination and pair.

Later and simultaneous events change no value. Half-lives count events, and a session ends at a multiple of the source's
own typical gap, so no setting has a unit of time. An unknown node or an unseen pair has counts of 0 and ages of NaN.
"""

from citehop.engine.temporal import lookback
from citehop.engine.temporal.nearby import cooccurrence
from citehop.jobs.views._timed import history_of, moments
from citehop.schemas.config import NoSettings
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, Context, Producer, View

_COLUMNS = {
    **lookback.PAIR_COLUMNS,
    **lookback.VISIT_COLUMNS,
    **lookback.SOURCE_COLUMNS,
    **lookback.TARGET_COLUMNS,
    **lookback.STEP_COLUMNS,
    "cooccurrence": "How often other sources were at the destination close to a visit to this source's latest ones",
}


Params = NoSettings


def declare(name: str, params: Params) -> View:
    return View(name, _COLUMNS, _prepare, params, uses=("events",), needs=("events",))


def _prepare(context: Context) -> Producer:
    history = history_of(context.graph)

    def produce(block: Block) -> Columns:
        lists = moments(history, block)
        return {
            **lookback.pair_columns(history, lists),
            **lookback.visit_columns(history, lists),
            **lookback.source_columns(history, lists),
            **lookback.target_columns(history, lists),
            **lookback.step_columns(history, lists),
            "cooccurrence": cooccurrence(history, lists),
        }

    return produce
