"""The store as an in-memory DuckDB database of views over its files.

## Queries

`sql` and `Store.sql` run DuckDB over the store's files, also while a job is writing. `SHOW ALL TABLES` lists the
tables.

- `author` and `paper` are BIGINT where every id survives that, and text otherwise.
- Times are shown as they were given, and dates as seconds since 1970. The time zone is UTC.
- Quote a name that is a keyword or holds punctuation: `test."my set"`.
- A table that you `CREATE` is kept in memory, and only until the store next changes.
- A query can read your own files, as in `FROM 'list.csv'`. `COPY`, `EXPORT` and `ATTACH` take one name in single
  quotes, and follow the rules of [Output files]. That guards against slips; it is no sandbox for SQL from people whom
  you do not trust.

## Tables of the dataset

| table | columns |
|---|---|
| `authors` | `author`, `name`, and the [Attributes] |
| `papers` | `paper`, `title`, `year`, `doi`, `abstract`, and the attributes |
| `reads`, `wrote` | `author`, `paper`, `count` (the repeats), and any `time` |
| `cites` | `citing`, `cited`, `count`, and any `time` |
| `coauthors` | `author`, `coauthor`, `count`, and any `time` |
| `given_reads`, `given_coauthors` | The edges that you gave, where others are derived from `wrote` and `cites` |
| `content` | `paper` and its `vector` |
| `relation_SYMBOL` | The edges of a declared relation, with any `weight` and `time` |
| `unrecorded` | The papers that have their title or year from a table of attributes alone |

Derived reads and co-authors have no time of their own. It lies in `wrote` and `cites`.

## Tables of pairs and features

Each pair set is a schema, for which `PAIRS` stands here. A filter on `author` reads only that author's part of the
files.

| table | columns |
|---|---|
| `PAIRS.pairs`, `PAIRS.labels` | The rows as given, with `row`, their position from 0 |
| `PAIRS.VIEW`, `PAIRS.SET` | The distinct keys, and their stored features |
| `PAIRS.scores` | `model`, `row`, `author`, `paper`, `score`, and whether the pair is `known` |
| `PAIRS.snapshots` | For each `time` of a timed set, the start of its period: `as_of`, and the same as a `date` |
| `columns` | `view`, `name` and `description` of every column that the store has used |
| `oof` | Training rows: `model`, `pairs`, `row`, `author`, `paper`, `label`, `weight`, `fold`, out-of-fold `score` |
| `rank_queries`, `rank_scores` | The last queries of `rank`, and their scores |
| `answers` | The answer files that `rank` wrote, for `verify` |

In `oof`, `stranger` marks the rows of [Strangers]. After [Training by time], `slice` is the row's stretch of time,
`score` is empty for the first stretch, `fold_score` is the score of the usual folds, and `early` marks the rows that
the decision leaves out. Under `--protocol rows`, `known` marks the rows that stay in the graph.
"""

import re
import threading
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.protection import Protected
from citehop.featurestore.scratch import connect, identifier, literal, parquet_source
from citehop.featurestore.statements import check_writes
from citehop.schemas.deferred import duckdb, modules
from citehop.schemas.errors import PartlyStoredError, QueryError
from citehop.schemas.manifest import Manifest

if TYPE_CHECKING:
    from citehop.featurestore import functions, groups, inventory
else:  # few queries need these
    functions, groups, inventory = modules(__package__, "functions", "groups", "inventory")

RESERVED_SCHEMAS = ("main", "temp", "system", "memory", "information_schema", "pg_catalog")
RESERVED_TABLES = ("pairs", "labels", "scores")
_MAY_CALL = re.compile(r'\b(features|score)"?\s*\(', re.IGNORECASE)
_LISTS_TABLES = re.compile(r"\b(show|information_schema|duckdb_\w+|pg_\w+|pragma)\b")


class Database:
    """One version of the manifest. What is stale has no table, unless `stale` asks for it."""

    def __init__(
        self,
        files: Files,
        manifest: Manifest,
        pair_source: Callable[[], "functions.PairSource"],
        *,
        stale: bool = False,
    ) -> None:
        self._files, self._manifest = files, manifest
        self._shows_stale, self._pair_source = stale, pair_source
        self._functions: functions.Functions | None = None  # made for the first query that may call them
        self._protected = Protected.of(files.root, manifest)
        self._connection = connect()
        self._connection.execute("SET GLOBAL parquet_metadata_cache = true")
        self._lock = threading.Lock()
        self._created: set[tuple[str, str]] = set()
        self._stale: dict[tuple[str, str], str] = {}  # (pair set, table) → the verb that renews it
        self._partly_stored: dict[tuple[str, str], str] = {}  # (pair set, feature set) → a view that lacks columns
        self._definitions: dict[tuple[str, str], str] = {}
        for name, file in manifest.dataset.tables.items():
            self._definitions["main", name] = f"FROM {self._source([file])}"
        for name, parts in manifest.tables.items():
            self._definitions["main", name] = " UNION ALL BY NAME ".join(
                f"FROM {self._source([part])}" for part in parts
            )
        self._add_by_model(
            "main",
            "oof",
            {name: [model.files["oof"]] for name, model in manifest.models.items() if "oof" in model.files},
        )
        for pairs in manifest.pairs:
            self._add_pair_set(pairs)
        # These are made only for a query that names them, since each earlier version is a file to read.
        self._unmade: dict[tuple[str, str], Callable[[], pa.Table]] = {
            ("main", "columns"): partial(_columns_table, manifest),
            ("main", "models"): lambda: inventory.models_table(files, manifest),
            ("main", "sources"): lambda: inventory.sources_table(manifest),
            ("main", "versions"): lambda: inventory.versions_table(files, manifest),
        }
        for pairs, pair_set in manifest.pairs.items():
            # A user's own view of this name comes first.
            if pair_set.has_periods and not any(own.lower() == "snapshots" for own in manifest.views | manifest.sets):
                self._unmade[pairs, "snapshots"] = partial(_snapshots_table, files, manifest, pairs)

    def query(self, sql: str, parameters: Any = None) -> pa.Table:
        check_writes(sql, parameters, self._protected)
        try:
            self._create_views_for(sql)
            with self._lock:
                if self._functions is None and _MAY_CALL.search(sql):
                    self._functions = functions.Functions(self._connection, self._pair_source())
            with self._connection.cursor() as cursor:

                def execute() -> pa.Table:
                    result = cursor.sql(sql, params=parameters)
                    return pa.table({}) if result is None else result.to_arrow_table()

                # Any later query may call them too, through a view or macro of the user's.
                return self._functions.query(cursor, sql, parameters, execute) if self._functions else execute()
        except duckdb.Error as error:
            notes = functions.usage_notes(error)
            if isinstance(error, duckdb.BinderException):
                self._check_columns_are_stored(sql)
            if isinstance(error, duckdb.CatalogException):
                self._check_sets_are_stored(sql)
                if stale := self._stale_notes(sql):  # DuckDB would only say that there is no such table
                    raise QueryError("\n".join(stale)) from None
            raise QueryError("\n".join([str(error), *notes])) from None

    def _stale_notes(self, sql: str) -> list[str]:
        """Why the tables that the query names are missing."""
        text = _searchable(sql)
        return [
            f"{pairs}.{table} is stale; `citehop {verb}` renews it, and --stale reads it as it is."
            for (pairs, table), verb in self._stale.items()
            if _names_table(text, pairs, table)
        ]

    def _check_columns_are_stored(self, sql: str) -> None:
        """Raise if the query names a fresh view and one of its columns that has not been computed."""
        text, manifest = _searchable(sql), self._manifest
        words = set(re.findall(r"\w+", text))
        for pairs, views in manifest.features.items():
            for view, stored in views.items():
                if stored.columns and pairs.lower() in text and view.lower() in text and manifest.is_fresh(pairs, view):
                    missing = manifest.views[view].columns.keys() - stored.columns
                    if not words.isdisjoint(map(str.lower, missing)):
                        raise PartlyStoredError(pairs, view)

    def _check_sets_are_stored(self, sql: str) -> None:
        """Raise if the query names a set that has no table only because a view lacks some of its columns."""
        text = _searchable(sql)
        for (pairs, name), view in self._partly_stored.items():
            if _names_table(text, pairs, name):
                raise PartlyStoredError(pairs, view)

    def _create_views_for(self, sql: str) -> None:
        """Creating a view opens its files, so a query pays only for the tables that it names."""
        text = _searchable(sql)
        with self._lock:
            for key in [key for key in self._unmade if key[1] in text or _LISTS_TABLES.search(text)]:
                self._create_table(*key, self._unmade[key]())
                del self._unmade[key]
            named = [
                key
                for key in self._definitions
                if key[1].lower() in text and (key[0] == "main" or key[0].lower() in text)
            ]
            if not named or _LISTS_TABLES.search(text):
                named = list(self._definitions)
            for schema, table in named:
                if (schema, table) not in self._created:
                    self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
                    self._connection.execute(
                        f"CREATE VIEW {identifier(schema)}.{identifier(table)} AS {self._definitions[schema, table]}"
                    )
                    self._created.add((schema, table))

    def _create_table(self, schema: str, table: str, rows: pa.Table) -> None:
        self._connection.execute(f"CREATE SCHEMA IF NOT EXISTS {identifier(schema)}")
        self._connection.register("unmade", rows)
        self._connection.execute(f"CREATE TABLE {identifier(schema)}.{identifier(table)} AS FROM unmade")
        self._connection.unregister("unmade")
        self._definitions[schema, table] = ""
        self._created.add((schema, table))

    def _source(self, names: list[str]) -> str:
        return parquet_source([self._files.root / name for name in names])

    def _add_by_model(self, schema: str, table: str, files: dict[str, list[str]]) -> None:
        if files:
            pieces = (
                f"SELECT {literal(model)} AS model, * FROM {self._source(names)}" for model, names in files.items()
            )
            self._definitions[schema, table] = " UNION ALL BY NAME ".join(pieces)

    def _add_pair_set(self, pairs: str) -> None:
        manifest = self._manifest
        pair_set = manifest.pairs[pairs]
        for table in ("pairs", "labels") if pair_set.labelled else ("pairs",):
            self._definitions[pairs, table] = f"FROM {self._source(pair_set.parts)}"
        shown = {}
        for view, stored in manifest.features.get(pairs, {}).items():
            if self._shows_stale or manifest.is_fresh(pairs, view):
                shown[view] = self._source(stored.parts)
                self._definitions[pairs, view] = f"FROM {shown[view]}"
            else:
                self._stale[pairs, view] = "materialize"
        keys = ", ".join(pair_set.key_columns)
        for name, selection in manifest.sets.items():
            lacking = [view for view, own in selection.items() if set(own) - set(manifest.stored_columns(pairs, view))]
            if lacking:
                if all(manifest.is_fresh(pairs, view) for view in selection):
                    self._partly_stored[pairs, name] = lacking[0]
            elif selection.keys() <= shown.keys():
                pieces = [
                    f"(SELECT {keys}, {', '.join(map(identifier, columns))} FROM {shown[view]})"
                    for view, columns in selection.items()
                ]
                joins = "".join(f" JOIN {piece} USING ({keys})" for piece in pieces[1:])
                self._definitions[pairs, name] = f"FROM {pieces[0]}{joins}"
            else:
                self._stale[pairs, name] = "materialize"
        scores = {
            model: scored.files
            for model, scored in manifest.scores.get(pairs, {}).items()
            if self._shows_stale or manifest.are_scores_fresh(pairs, model)
        }
        self._add_by_model(pairs, "scores", scores)
        if manifest.scores.get(pairs) and not scores:
            self._stale[pairs, "scores"] = "score"


def _searchable(sql: str) -> str:
    """The query in a form that holds, in lower case, each name that it uses."""
    return sql.lower().replace('""', '"')


def _names_table(text: str, pairs: str, table: str) -> bool:
    return bool(re.search(rf'(?<!\w){re.escape(pairs.lower())}"?\s*\.\s*"?{re.escape(table.lower())}(?!\w)', text))


def _columns_table(manifest: Manifest) -> pa.Table:
    rows = [
        {"view": view, "name": name, "description": description}
        for view, record in manifest.views.items()
        for name, description in record.columns.items()
    ]
    return pa.Table.from_pylist(rows, pa.schema(dict.fromkeys(("view", "name", "description"), pa.string())))


def _snapshots_table(files: Files, manifest: Manifest, pairs: str) -> pa.Table:
    return groups.snapshots_table(files, manifest, pairs)
