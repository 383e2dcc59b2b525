"""SQL expressions over the columns of other views and the attributes of the author and the paper, a column each.

The dialect is DuckDB's, and an attribute is written as `paper.venue` or `author.country`. Windows, aggregates and
subqueries are refused, since they would look at other rows.
"""

import json
import re
from collections.abc import Iterator
from functools import lru_cache, partial

import pyarrow as pa

from citehop.featurestore.conditions import nodes_of
from citehop.featurestore.features import nullable
from citehop.featurestore.scratch import Connection, connect
from citehop.schemas.config import Config
from citehop.schemas.deferred import duckdb
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import SIDES, Block, Graph
from citehop.schemas.view import Columns, View


class Params(Config):
    depends: tuple[str, ...] = ()
    """The views whose columns the expressions read."""
    columns: dict[str, str]
    """An expression for each column's name."""


def declare(name: str, params: Params) -> View:
    def produce(graph: Graph, block: Block) -> Columns:
        with connect(enable_external_access="false") as connection:
            features = {column: nullable(values) for column, values in block.features.items()}
            rows = connection.from_arrow(pa.table(features | dict(_attributes_at(graph, block))))
            columns = {}
            for column, text in params.columns.items():
                try:
                    expression = duckdb.SQLExpression(text)
                    if _looks_at_other_rows(connection, str(expression)):
                        raise ConfigError(
                            f"View {name!r}, column {column!r}: a window or subquery would make a value depend "
                            "on the other pairs asked for."
                        )
                    rows.filter(expression.isnull())  # DuckDB refuses an aggregate here
                    columns[column] = (
                        rows.project(expression.cast(duckdb.sqltype("FLOAT"))).to_arrow_table()[0].to_numpy()
                    )
                except duckdb.ConversionException as error:
                    advice = 'A feature is a number; a view of kind "attributes" makes features of text.'
                    raise ConfigError(f"View {name!r}, column {column!r}: {error}\n{advice}") from None
                except duckdb.Error as error:
                    raise ConfigError(f"View {name!r}, column {column!r}: {error}") from None
            return columns

    descriptions = {column: " ".join(text.split()) for column, text in params.columns.items()}
    uses = tuple(sorted({attribute for text in params.columns.values() for attribute in _attributes_in(text)}))
    if not (uses or params.depends):
        raise ConfigError(f"View {name!r} has nothing to compute from. Give `depends`, or use attributes: paper.year.")
    return View(
        name, descriptions, lambda context: partial(produce, context.graph), params, uses=uses, depends=params.depends
    )


@lru_cache(maxsize=4096)  # every job declares its views again
def _attributes_in(expression: str) -> list[str]:
    if not re.search(r"(?i)author|paper", expression):
        return []
    with connect(enable_external_access="false") as connection:
        tree = json.loads(_parsed(connection, expression))
    named = (node["column_names"] for node in nodes_of(tree) if node.get("class") == "COLUMN_REF")
    # In `paper.venue.lower()`, the parser takes the first two for where the function is kept.
    called = ([node["catalog"], node["schema"]] for node in nodes_of(tree) if node.get("class") == "FUNCTION")
    return [".".join(parts[:2]).lower() for parts in (*named, *called) if parts[1:] and parts[0].lower() in SIDES]


def _attributes_at(graph: Graph, block: Block) -> Iterator[tuple[str, pa.Array]]:
    """`author` and `paper` as records of the attributes that are used, for each key."""
    for side in SIDES:
        own = {name: held for name, held in graph.attributes.items() if name.startswith(f"{side}.")}
        if own:
            cells = [held.cells.take(getattr(block, side)) for held in own.values()]
            yield side, pa.StructArray.from_arrays(cells, [name.partition(".")[2] for name in own])


def _parsed(connection: Connection, expression: str) -> str:
    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()
    return str(tree)


def _looks_at_other_rows(connection: Connection, expression: str) -> bool:
    tree = _parsed(connection, expression)
    return '"class":"WINDOW"' in tree or '"class":"SUBQUERY"' in tree
