"""SQL expressions over the columns of other views, a column each."""

import duckdb
import pyarrow as pa
from pydantic import Field

from citehop.featurestore.features import nullable
from citehop.featurestore.scratch import connect
from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.view import Columns, View


class Params(Config):
    depends: tuple[str, ...] = Field(min_length=1)
    columns: dict[str, str]  # name → expression


def declare(name: str, params: Params) -> View:
    def produce(block: Block) -> Columns:
        with connect(enable_external_access="false") as connection:
            rows = connection.from_arrow(
                pa.table({column: nullable(values) for column, values in block.features.items()})
            )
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
                except duckdb.Error as error:
                    raise ConfigError(f"View {name!r}, column {column!r}: {error}") from None
            return columns

    descriptions = {column: " ".join(text.split()) for column, text in params.columns.items()}
    return View(name, descriptions, lambda _: produce, params, uses=(), depends=params.depends)


def _looks_at_other_rows(connection: duckdb.DuckDBPyConnection, expression: str) -> bool:
    [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()
    return '"class":"WINDOW"' in tree or '"class":"SUBQUERY"' in tree
