"""Which rows of `papers` or `authors` meet a condition, given as one SQL expression or as structured values."""

import json
import threading
from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property, lru_cache, partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.featurestore.files import Files
from citehop.featurestore.scratch import Connection, connect
from citehop.schemas.deferred import duckdb, pd
from citehop.schemas.errors import ConfigError, NotFoundError, QueryError
from citehop.schemas.manifest import Dataset

Where = str | Mapping[str, Any]
"""SQL, or by attribute a value, a list of values, or a mapping from `gt`, `gte`, `lt`, `lte` or `not` to those."""

_BOUNDS = {"gt": pc.greater, "gte": pc.greater_equal, "lt": pc.less, "lte": pc.less_equal}
_INDEX = "index of the row"  # no attribute's name has a space
_MASKS_KEPT = 32
_FEW_TEXTS = 1024
_SHOWN = 200  # characters of a filter, in a message


class Conditions:
    """Of one side of one dataset. A column is read when a condition first names it. Calls may come from threads."""

    def __init__(self, files: Files, dataset: Dataset, side: str) -> None:
        self._side, self._size = side, dataset.rows[f"{side}s"] + 1
        self._stored = files.open_table(dataset.tables[f"{side}s"])
        self._names: list[str] = self._stored.schema_arrow.names
        self._column = cache(self._read_column)
        self._shown: dict[str, pa.Array | pa.ChunkedArray] | None = None
        self._lock = threading.RLock()
        self._mask_of_sql = lru_cache(_MASKS_KEPT)(self._evaluate)

    def mask(self, where: Where) -> ndarray:
        """By index, whether the condition is true. Do not write to the result."""
        if isinstance(where, str):
            return self._mask_of_sql(where)
        if not isinstance(where, Mapping):
            raise ConfigError(f"--where takes SQL, or a mapping from attributes to values, not {where!r:.200}.")
        kept = np.ones(self._size - 1, bool)
        for name, wanted in where.items():
            if name not in self._names:
                raise NotFoundError(f"attribute of the {self._side}s", str(name)[:_SHOWN], self._names)
            tests = wanted if isinstance(wanted, Mapping) else {None: wanted}
            for test, value in tests.items():
                kept &= _passes(name, self._column(name), test, value)
        return np.r_[False, kept]

    def _read_column(self, name: str) -> pa.ChunkedArray:
        with self._lock:
            return self._stored.read([name], use_threads=False)[name]

    @cached_property
    def _connection(self) -> Connection:
        """It sees no files, and none of the caller's Python variables."""
        connection = connect(enable_external_access="false", threads="1")
        connection.execute("SET python_enable_replacements = false; SET lock_configuration = true")
        return connection

    @cached_property
    def _plain_query(self) -> dict[str, Any]:
        return dict(_parsed(self._connection, "1")["statements"][0]["node"])

    def _show(self, names: list[str]) -> None:
        """Give SQL's table these columns too."""
        if self._shown is None or not self._shown.keys() >= set(names):
            self._shown = self._shown or {_INDEX: pa.array(np.arange(1, self._size, dtype=np.int32))}
            self._shown |= {name: _compact(self._column(name)) for name in names if name not in self._shown}
            self._connection.register(f"{self._side}s", pa.table(self._shown))

    def _evaluate(self, where: str) -> ndarray:
        table, shown = f"{self._side}s", repr(where[:_SHOWN])
        expression = where.strip().removesuffix(";").encode(errors="replace").decode()  # a shell may pass any bytes
        with self._lock:
            db = self._connection
            named = _columns_named(_parsed(db, expression), self._plain_query, shown)
            self._show([name for name in self._names if name in map(str.lower, named)])
            try:
                # The line break ends a comment.
                if [str(kind) for kind in db.sql(f"SELECT ({expression}\n) FROM {table}").types] != ["BOOLEAN"]:
                    raise QueryError(f"The filter {shown} is not true or false. Compare it with a value.")
                rows = db.sql(f'SELECT "{_INDEX}" FROM {table} WHERE ({expression}\n)').to_arrow_table()
            except duckdb.Error as error:
                unknown = [name for name in named if name.lower() not in self._names and f'"{name}"' in str(error)]
                if unknown and isinstance(error, duckdb.BinderException):
                    remedy = f"Mend the filter {shown}; text goes in single quotes."
                    raise NotFoundError(f"attribute of the {table}", unknown[0], self._names, remedy) from None
                problem = str(error).splitlines()[0]
                hint = "\nFor a list, write list_contains(keywords, 'parsing')." if "VARCHAR[]" in problem else ""
                raise QueryError(f"The filter {shown} fails. {problem}{hint}") from None
        mask = np.zeros(self._size, bool)
        mask[rows[0].to_numpy()] = True
        mask.flags.writeable = False
        return mask


def _compact(cells: pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """DuckDB tests each entry of a dictionary once, which pays where a few texts repeat."""
    is_repetitive = pa.types.is_string(cells.type) and pc.count_distinct(cells).as_py() <= _FEW_TEXTS
    return cells.combine_chunks().dictionary_encode() if is_repetitive else cells


def _parsed(db: Connection, expression: str) -> dict[str, Any]:
    [(tree,)] = db.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()
    return dict(json.loads(tree))


def _columns_named(tree: dict[str, Any], plain: dict[str, Any], shown: str) -> list[str]:
    """The names in the `tree` of a lone expression. Whatever it has beyond a `plain` query is refused."""
    example = "Give one SQL expression, such as \"venue = 'EMNLP' AND year > 2005\"."
    if tree["error"]:
        raise QueryError(f"The filter {shown} is not understood ({tree['error_message']}). {example}")
    query = tree["statements"][0]["node"]
    selected = query.get("select_list", [])
    no_selection: dict[str, Any] = {"select_list": []}
    has_clauses = (query | no_selection) != (plain | no_selection)
    if len(tree["statements"]) != 1 or has_clauses or len(selected) != 1 or selected[0].get("alias"):
        raise QueryError(f"The filter {shown} is more than one expression. {example}")
    nodes = list(nodes_of(selected))
    if any(node.get("type") == "TABLE_FUNCTION" and node["function"]["function_name"] != "unnest" for node in nodes):
        raise QueryError(f"The filter {shown} calls a table function, and a filter reads no files. {example}")
    return [name for node in nodes if node.get("class") == "COLUMN_REF" for name in node["column_names"]]


def nodes_of(tree: Any) -> Iterator[dict[str, Any]]:
    """Every node of a tree that `json_serialize_sql` has made."""
    if isinstance(tree, dict):
        yield tree
        yield from nodes_of(list(tree.values()))
    elif isinstance(tree, list):
        for child in tree:
            yield from nodes_of(child)


def _passes(name: str, cells: pa.ChunkedArray, test: str | None, value: Any) -> ndarray:
    """A mask of the cells that pass one test."""
    if test == "not":
        return ~_passes(name, cells, None, value)
    if test is not None and test not in _BOUNDS:
        raise NotFoundError("comparison", str(test)[:_SHOWN], [*_BOUNDS, "not"], f"Mend the filter on {name}.")
    try:
        if test is not None:
            return _any_entry(cells, partial(_within, test, value))
        values = list(value) if pd.api.types.is_list_like(value) and not isinstance(value, Mapping) else [value]
        filled = [one for one in values if not (pd.api.types.is_scalar(one) and pd.isna(one))]
        passed = _any_entry(cells, partial(_among, filled))
    except (TypeError, ValueError, pa.ArrowException):
        raise ConfigError(f"The filter on {name} has {value!r:.200}, and {name} is of type {cells.type}.") from None
    return passed if len(filled) == len(values) else passed | _where_true(cells.is_null())


def _any_entry(cells: pa.ChunkedArray, test: Callable[[pa.ChunkedArray], pa.ChunkedArray]) -> ndarray:
    """A list passes if any of its entries does."""
    if not pa.types.is_list(cells.type):
        return _where_true(test(cells))
    passed = np.zeros(len(cells), bool)
    passed[pc.list_parent_indices(cells).to_numpy()[_where_true(test(pc.list_flatten(cells)))]] = True
    return passed


def _among(values: list[Any], cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.is_in(cells, _typed(values, cells.type))


def _within(test: str, bound: Any, cells: pa.ChunkedArray) -> pa.ChunkedArray:
    if pa.types.is_integer(cells.type) and isinstance(bound, float) and not bound.is_integer():
        cells = cells.cast(pa.float64(), safe=False)
    return _BOUNDS[test](cells, _typed([bound], cells.type)[0])


def _typed(values: list[Any], kind: pa.DataType) -> pa.Array:
    """By way of text, so that 2005 finds '2005' and '2024-01-31' finds that day, but 1.5 is not taken for 1."""
    texts = [_as_text(value) for value in values]
    if pa.types.is_date(kind):  # pandas holds a day as its midnight
        texts = [text.removesuffix(" 00:00:00") for text in texts]
    return pa.array(texts, pa.string()).cast(kind)


def _as_text(value: Any) -> str:
    if pd.api.types.is_list_like(value) or pd.isna(value):
        raise TypeError
    return str(int(value) if isinstance(value, float) and value.is_integer() else value)


def _where_true(verdicts: pa.ChunkedArray) -> ndarray:
    return np.asarray(verdicts.fill_null(False).to_numpy(), bool)
