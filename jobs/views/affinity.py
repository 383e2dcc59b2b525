"""How near the author is to the paper's venue, or to its nodes in any other relation from papers.

`models/affinity.py` has the formula.

Where a paper has several nodes, a value is their weighted mean, or for `flow` their sum. A paper with none gets NULL,
except in `citers`.
"""

from pydantic import field_validator

from citehop.engine.sparse.paths import SYMBOLS
from citehop.jobs.views._names import prefixed
from citehop.models.affinity import COLUMNS, Affinity
from citehop.schemas.config import Config
from citehop.schemas.graph import RELATIONS, is_symbol
from citehop.schemas.view import Context, Producer, View


class Params(Config):
    relation: str
    """The symbol of a relation from papers, such as `V`."""

    @field_validator("relation")
    @classmethod
    def _is_declared(cls, relation: str) -> str:
        if not is_symbol(relation) or relation in SYMBOLS:
            raise ValueError(f"{relation!r} is not the symbol of a declared relation, such as V")
        return relation


def declare(name: str, params: Params) -> View:
    symbol = params.relation

    def prepare(context: Context) -> Producer:
        affinity = Affinity(context.graph, symbol)

        return lambda block: prefixed(name, affinity(block))

    columns = prefixed(name, {column: text.format(f"nodes in {symbol}") for column, text in COLUMNS.items()})
    return View(name, columns, prepare, params, uses=(*RELATIONS, symbol), paths=(("R", symbol, f"{symbol}.T"),))
