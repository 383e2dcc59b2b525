"""`features(...)` and `score(...)` in SQL, which compute any pair while the query runs.

DuckDB hands a function 2,048 rows at a time, in any order, and a view is quick only if it gets each author's pairs
together. So a query that turns out to ask for many pairs is stopped and *rehearsed*: the functions answer NULL and note
the pairs. Those are computed in one go, and the query is run again. Whatever it then asks that the rehearsal did not is
computed on the spot, so a rehearsal changes only the speed.

## Functions

| function | returns |
|---|---|
| `features(SET, author, paper)` | A map from column to value. `SET` is a feature set, a view or `view.column` |
| `features(SET, author, paper, true)` | The same, also for a pair that is already a read |
| `score(MODEL, author, paper)` | The score by a stacker or a recommender, as `NAME` or `NAME@N` |

Both see the whole graph. For a past date, or for a ranker, give a table with times to `export` or `score`.

- The features of a read would give its label away, so `features` refuses one without the fourth argument. DuckDB tests
  the conditions of a `WHERE` in any order, so pass `true` there.
- Ids may be integers or text. A NULL argument gives NULL, and so does a missing value.
- A mistyped column is an error right after the call, as in `features(…)['apapp']`. Taken from the map later, it is
  NULL.
- In pandas and JSON, a map is a list of pairs. For a column each, use `export`.
- The quickest way to one value is to name it as `view.column`.
- Many pairs are quickest in a `SELECT`, or in one `COPY` or `CREATE TABLE` of it.
- An open `Store` keeps the graph, the views and the models ready, until one of them changes.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from contextvars import copy_context
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.featurestore.budgets import spare_bytes
from citehop.featurestore.features import nullable
from citehop.featurestore.scratch import Connection, literal
from citehop.featurestore.statements import columns_taken, repeatable_part
from citehop.schemas.deferred import duckdb
from citehop.schemas.errors import ConfigError, NotFoundError

# A query that asks for more than either is worth rehearsing.
_FEW_PAIRS, _FEW_AUTHORS = 2000, 128
# The most pairs that each rehearsal notes. The first stops early, since a LIMIT may want far fewer than it would see.
_REHEARSED_PAIRS = (1 << 17, 1 << 21, 1 << 25, 1 << 25)
_BYTES_PER_KEY = 48  # while they are sorted
_PAPER_BITS = 32  # a key is one number: the author's index, then the paper's

_MAP = "MAP(VARCHAR, FLOAT)"
_PARAMETERS = ["BIGINT", "VARCHAR", "VARCHAR", "VARCHAR", "BOOLEAN"]
# Users call macros, which pass these to the functions. Ids of any type arrive as text.
_ARGUMENTS = "(getvariable('citehop_run')::BIGINT, name::VARCHAR, author::VARCHAR, paper::VARCHAR, {allow})"

_Answer = Callable[..., Any]
"""`_Run.score` or `_Run.features`, which answer the rows of one name. None stands for NULLs."""


@dataclass(frozen=True)
class PairFunction:
    """A feature set or a model, ready for any pairs."""

    columns: Sequence[str]
    compute: Callable[[ndarray, ndarray], ndarray]  # from sorted authors and their papers to (columns, pairs)


class PairSource(Protocol):
    """What the functions need of one version of a store."""

    def encode(self, side: str, texts: pa.Array) -> ndarray: ...

    def has_read(self, author: ndarray, paper: ndarray) -> ndarray: ...

    def features(self, name: str) -> PairFunction: ...

    def score(self, name: str) -> PairFunction: ...


class _Enough(Exception):
    """Stops a query, in order to rehearse it or to end its rehearsal."""


class _Values:
    """What one query has computed of one feature set or model, and what its rehearsal has noted."""

    def __init__(self, function: PairFunction) -> None:
        self.function = function
        self.noted: list[ndarray] = []
        self._keys = np.zeros(0, np.int64)  # sorted
        self._values = np.zeros((len(function.columns), 0), np.float32)

    def held(self, keys: ndarray) -> ndarray | None:
        """The values shaped (columns, keys), if all of them have been computed."""
        positions = self._keys.searchsorted(keys)
        is_held = positions.max() < len(self._keys) and (self._keys[positions] == keys).all()
        return self._values.take(positions, axis=1) if is_held else None

    def computed(self, keys: ndarray) -> ndarray:
        distinct, key_of_row = np.unique(keys, return_inverse=True)
        return self._compute(distinct).take(key_of_row, axis=1)

    def compute_noted(self) -> None:
        if not self.noted:
            return
        noted = np.sort(np.concatenate(self.noted))
        is_new = (np.diff(noted, prepend=-1) > 0) & ~np.isin(noted, self._keys)
        keys, values = np.r_[self._keys, noted[is_new]], self._compute(noted[is_new])
        if len(self._keys):
            order = keys.argsort(kind="stable")
            keys, values = keys[order], np.hstack([self._values, values]).take(order, axis=1)
        self.noted, self._keys, self._values = [], keys, values

    def _compute(self, keys: ndarray) -> ndarray:
        author, paper = np.array(np.divmod(keys, 1 << _PAPER_BITS), np.int32)
        return self.function.compute(author, paper)


class _Run:
    """One query's calls of the functions. They come from several of DuckDB's threads."""

    def __init__(self, source: PairSource, *, may_rehearse: bool) -> None:
        self._source, self.may_rehearse = source, may_rehearse
        self._context = copy_context()  # the caller's threads and memory budget
        self.values: dict[tuple[str, str], _Values] = {}  # by function and name
        self.error: BaseException | None = None  # DuckDB passes on only its text
        self._is_rehearsing = False
        self._pairs_left = self._bytes_left = 0  # how much more a rehearsal may note
        self._pairs = self._authors = 0  # that were computed on the spot

    def call(self, answer: _Answer, kind: pa.DataType, *arguments: pa.Array) -> pa.Array:
        try:
            return self._context.copy().run(_by_name, partial(answer, self), kind, *arguments)
        except BaseException as error:
            self.error = self.error or error
            raise

    def rehearse(self, execute: Callable[[], None], most_pairs: int) -> None:
        self._is_rehearsing = True
        self._pairs_left, self._bytes_left = most_pairs, spare_bytes() // 4
        # An error that is not due to the NULLs comes again. Arrow reports one in mid-stream as an OSError.
        with suppress(duckdb.Error, OSError):
            execute()
        if not isinstance(self.error, Exception | None):
            raise self.error
        self.may_rehearse = self._bytes_left > 0 and any(values.noted for values in self.values.values())
        self.error, self._is_rehearsing = None, False
        self._pairs = self._authors = 0
        for values in self.values.values():
            values.compute_noted()

    def score(self, name: str, authors: pa.Array, papers: pa.Array, _: pa.Array) -> pa.Array | None:
        values = self._ask(self._values_of("score", name), self._keys(authors, papers))
        return None if values is None else nullable(values[0])

    def features(
        self, name: str, authors: pa.Array, papers: pa.Array, allowed: pa.Array, *, as_struct: bool = False
    ) -> pa.Array | None:
        of_this_set, keys = self._values_of("features", name), self._keys(authors, papers)
        if not self._is_rehearsing and allowed.true_count < len(allowed):
            is_read = self._source.has_read(*np.divmod(keys, 1 << _PAPER_BITS))
            refused = np.flatnonzero(is_read & ~allowed.fill_null(False).to_numpy(zero_copy_only=False))
            if len(refused):
                raise _already_read(name, authors[refused[0]].as_py(), papers[refused[0]].as_py())
        values, columns = self._ask(of_this_set, keys), of_this_set.function.columns
        if values is None:
            return None
        if as_struct:
            return pa.StructArray.from_arrays([nullable(column) for column in values], columns)
        offsets = np.arange(len(keys) + 1, dtype=np.int32) * len(columns)
        column_of_entry = np.tile(np.arange(len(columns)), len(keys))
        return pa.MapArray.from_arrays(offsets, pa.array(columns).take(column_of_entry), nullable(values.T.ravel()))

    def _keys(self, authors: pa.Array, papers: pa.Array) -> ndarray:
        author, paper = self._source.encode("author", authors), self._source.encode("paper", papers)
        return author.astype(np.int64) << _PAPER_BITS | paper

    def _values_of(self, function: str, name: str) -> _Values:
        if (function, name) not in self.values:
            self.values.setdefault((function, name), _Values(getattr(self._source, function)(name)))
        return self.values[function, name]

    def _ask(self, values: _Values, keys: ndarray) -> ndarray | None:
        """The values shaped (columns, keys). None in a rehearsal, if they have only been noted."""
        if (held := values.held(keys)) is not None:
            return held
        if self._is_rehearsing:
            values.noted.append(keys)
            self._pairs_left -= len(keys)
            self._bytes_left -= len(keys) * (_BYTES_PER_KEY + 4 * len(values.function.columns))
            if min(self._pairs_left, self._bytes_left) <= 0:
                raise _Enough
            return None
        self._pairs += len(keys)
        self._authors += len(np.unique(keys >> _PAPER_BITS))
        if self.may_rehearse and (self._pairs > _FEW_PAIRS or self._authors > _FEW_AUTHORS):
            raise _Enough
        return values.computed(keys)


class Functions:
    """The two functions on one DuckDB database."""

    def __init__(self, connection: Connection, source: PairSource) -> None:
        self._source = source
        self._runs: dict[int, _Run] = {}  # those under way; a query's number is in a variable of its cursor
        self._numbers = count()
        self._register(connection, "citehop_score", _Run.score, pa.float64(), "DOUBLE")
        self._register(connection, "citehop_features", _Run.features, pa.map_(pa.string(), pa.float32()), _MAP)
        connection.execute(f"CREATE MACRO score(name, author, paper) AS citehop_score{_ARGUMENTS.format(allow='true')}")
        connection.execute(f"CREATE MACRO {_features_macro({})}")

    def query(self, cursor: Connection, sql: str, parameters: Any, execute: Callable[[], pa.Table]) -> pa.Table:
        """Call `execute`, which runs `sql` on `cursor`, and rehearse the query if that pays."""
        for name, column in columns_taken(sql):  # a map gives NULL for a key that it lacks
            if column not in (columns := self._source.features(name).columns):
                raise NotFoundError("column", column, columns)
        number = next(self._numbers)
        cursor.execute(f"SET VARIABLE citehop_run = {number}")
        repeatable = repeatable_part(sql)
        run = self._runs[number] = _Run(self._source, may_rehearse=repeatable is not None)

        def read_through() -> None:
            for _ in cursor.sql(f"{repeatable}", params=parameters).to_arrow_reader():
                pass

        try:
            for most_pairs in _REHEARSED_PAIRS:
                with suppress(_Enough):
                    return self._attempt(cursor, number, execute)
                run.error = None
                run.rehearse(read_through, most_pairs)
            run.may_rehearse = False
            return self._attempt(cursor, number, execute)
        finally:
            del self._runs[number]

    def _attempt(self, cursor: Connection, number: int, execute: Callable[[], pa.Table]) -> pa.Table:
        run = self._runs[number]
        try:
            with self._through_structs(cursor, number):
                return execute()
        except duckdb.Error:
            if run.error is None:
                raise
        raise run.error

    @contextmanager
    def _through_structs(self, cursor: Connection, number: int) -> Iterator[None]:
        """Give each feature set that the query is known to use a function of its own, which returns a struct.

        DuckDB checks every map that it is handed for repeated keys. That takes eight times as long as making the map
        from a struct, and about as long as computing the values.
        """
        own_functions: dict[str, str] = {}
        for (function, name), values in self._runs[number].values.items():
            if function == "features":
                own = own_functions[name] = f"citehop_features_{number}_{len(own_functions)}"
                columns = values.function.columns
                kind = pa.struct(dict.fromkeys(columns, pa.float32()))
                sql_kind = duckdb.struct_type(dict.fromkeys(columns, duckdb.sqltype("FLOAT")))
                self._register(cursor, own, partial(_Run.features, as_struct=True), kind, sql_kind)
        if own_functions:
            cursor.execute(f"CREATE TEMP MACRO {_features_macro(own_functions)}")
        try:
            yield
        finally:
            if own_functions:
                cursor.execute("DROP MACRO temp.features")
            for own in own_functions.values():
                cursor.remove_function(own)

    def _register(self, connection: Any, name: str, answer: _Answer, kind: pa.DataType, sql_kind: object) -> None:
        runs = self._runs  # and not `self`, which would keep the database alive through its own function

        def function(number: Any, names: Any, authors: Any, papers: Any, allowed: Any) -> pa.Array:
            columns = (column.combine_chunks() for column in (names, authors, papers, allowed))
            return runs[number[0].as_py()].call(answer, kind, *columns)

        connection.create_function(name, function, _PARAMETERS, sql_kind, type="arrow", null_handling="special")


def usage_notes(error: Exception) -> list[str]:
    """DuckDB tells of a wrong call in the terms of the macros and of what lies behind them."""
    if not re.search(r"'citehop_features|Macro (features|score)\(", str(error)):
        return []
    return [
        "Write features(SET, author, paper) or score(MODEL, author, paper). Both see the whole graph; for values as of "
        "a date, give a table with a column `time` to `citehop export` or `citehop score`."
    ]


def _features_macro(own_functions: dict[str, str]) -> str:
    """With three arguments and with four. `own_functions` serve some of the feature sets."""

    def body(allow: str) -> str:
        arguments = _ARGUMENTS.format(allow=allow)
        cases = [f"WHEN name = {literal(name)} THEN {own}{arguments}::{_MAP}" for name, own in own_functions.items()]
        general = f"citehop_features{arguments}"
        return f"CASE {' '.join(cases)} ELSE {general} END" if cases else general

    refusing, allowing = body("false"), body("allow_known")
    return f"features(name, author, paper) AS {refusing}, (name, author, paper, allow_known) AS {allowing}"


def _by_name(answer: _Answer, kind: pa.DataType, names: pa.Array, *others: pa.Array) -> pa.Array:
    """Put together the answers for the rows of each name. A row without a name, an author or a paper gets NULL."""
    authors, papers, _ = others
    distinct = names.unique().drop_null()
    if len(distinct) == 1 and not (names.null_count or authors.null_count or papers.null_count):
        piece = answer(distinct[0].as_py(), *others)
        return pa.nulls(len(names), kind) if piece is None else piece
    has_pair = pc.and_(authors.is_valid(), papers.is_valid())
    pieces, position_of_row = [pa.nulls(1, kind)], np.zeros(len(names), np.int64)
    for name in distinct:
        rows = pc.indices_nonzero(pc.and_(pc.equal(names, name), has_pair)).to_numpy()
        piece = answer(name.as_py(), *(column.take(rows) for column in others)) if len(rows) else None
        if piece is not None:
            position_of_row[rows] = sum(map(len, pieces)) + np.arange(len(rows))
            pieces.append(piece)
    return pa.concat_arrays(pieces).take(position_of_row)


def _already_read(name: str, author: str, paper: str) -> ConfigError:
    return ConfigError(
        f"The author {author!r} has already read the paper {paper!r}, so that pair's features would give its label "
        "away. To train on it, give it a label and use `citehop export`: a labelled pair set sees the graph without "
        f"its pairs. To get these features all the same, write features({literal(name)}, author, paper, true)."
    )
