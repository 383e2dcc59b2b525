"""Columns from a user's Parquet file, keyed by `author`, by `paper` or by both.

A key that the file or the dataset lacks gets NaN. citehop cannot hide labels from such a file, so build it without
them.
"""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.readers.edges import read_edges
from citehop.featurestore.readers.inputs import digest_files
from citehop.schemas.config import Config
from citehop.schemas.deferred import pd
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import RESERVED_COLUMNS
from citehop.schemas.view import Columns, Context, Producer, View


class Params(Config):
    file: str
    """The Parquet file."""
    columns: dict[str, str] | None = None
    """The columns to take, each with a description. By default, every numeric one that is no key, label or weight."""


def declare(name: str, params: Params) -> View:
    path = Path(params.file)
    digest = digest_files([path])
    try:
        schema = pq.read_schema(path)
    except pa.ArrowException as error:
        raise InputError(f"{path} is not a Parquet file: {error}") from None
    sides = [side for side in ("author", "paper") if side in map(str.lower, schema.names)]
    if not sides:
        raise ConfigError(
            f"{path} needs a column `author`, a column `paper` or both. It has {', '.join(schema.names)}."
        )
    numeric = [
        field.name
        for field in schema
        if _is_numeric(field.type)
        and field.name.lower() not in RESERVED_COLUMNS
        and not field.name.startswith("__index")
    ]
    columns = params.columns or {column: f"{column}, from {path.name}" for column in numeric}
    if absent := columns.keys() - set(numeric):
        raise ConfigError(f"{path} has no numeric column {min(absent)!r}. It has {', '.join(numeric)}.")

    def prepare(context: Context) -> Producer:
        n_papers = context.graph.n_papers
        written = pa.concat_tables(read_edges(path, sides))
        indices = [
            pc.index_in(written[side], context.ids(side).cast(pa.string())).fill_null(0).to_numpy() for side in sides
        ]
        known = np.flatnonzero(np.all(indices, axis=0))
        index = pd.Index(_keys(indices, n_papers)[known])
        if not index.is_unique:
            row = known[index.duplicated().argmax()]
            raise InputError(
                f"{path}, row {row + 1}: its key occurs earlier too. Keep one row per {' and '.join(sides)}."
            )
        index.get_indexer(index[:1])  # builds the hash table now, not in racing threads
        table = pq.read_table(path, columns=list(columns)).take(known)
        # Position -1, "not found", reads the NaN at the end.
        values = {
            column: np.r_[table[column].cast(pa.float32(), safe=False).to_numpy(), np.float32("nan")]
            for column in columns
        }

        def produce(block: Block) -> Columns:
            found = index.get_indexer(_keys([getattr(block, side) for side in sides], n_papers))
            return {column: stored[found] for column, stored in values.items()}

        return produce

    return View(name, columns, prepare, version=digest, uses=())


def _is_numeric(kind: pa.DataType) -> bool:
    return any(
        test(kind) for test in (pa.types.is_integer, pa.types.is_floating, pa.types.is_boolean, pa.types.is_decimal)
    )


def _keys(indices: list[np.ndarray], n_papers: int) -> np.ndarray:
    first = indices[0].astype(np.int64)
    return first if len(indices) == 1 else first * n_papers + indices[1]
