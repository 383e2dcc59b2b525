from collections.abc import Mapping, Sequence
from typing import Any

from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.statements import files_read
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public


@public()
def sql(
    query: str,
    parameters: Sequence[Any] | Mapping[str, Any] | None = None,
    *,
    out: FilePath | None = None,
    stale: bool = False,
    to: TableKind = "arrow",
    store: StoreLike = DEFAULT_STORE,
) -> Table:
    """Run one query, and write its result to `out` if given. For many queries, `Store.sql` is quicker.

    `features(SET, author, paper)` is a map from column to value for any pair, and `score(MODEL, author, paper)` its
    score. With `stale`, features and scores that are out of date have tables too.

    Args:
        query: The query, in DuckDB's SQL.
        parameters: The values for `?` or `$name` in the query. Pass users' text this way, so that it stays text.

    >>> citehop.sql("SELECT count(*) AS n FROM test.scores WHERE score >= ?", [0], to="pandas")
         n
    0  300
    """
    check_kind(to)
    opened = open_store(store)
    if out is not None:
        check_output(out)
        guard_outputs(opened, out, inputs=files_read(query, parameters))
    table = opened.sql(query, parameters, to="arrow", stale=stale)
    if out is not None:
        write_output(out, [table])
    return convert(table, to)
