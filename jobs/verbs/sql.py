from collections.abc import Mapping, Sequence
from typing import Any

import pyarrow as pa

from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.sql import Database
from citehop.featurestore.statements import files_read
from citehop.jobs.features.catalog import current_manifest
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest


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

    With `stale`, features and scores that are out of date have tables too.

    >>> citehop.sql("SELECT count(*) AS n FROM test.scores WHERE score >= ?", [0], to="pandas")
         n
    0  300
    """
    check_kind(to)
    opened = open_store(store)
    if out is not None:
        check_output(out)
        guard_outputs(opened, out, inputs=files_read(query, parameters))

    def run(manifest: Manifest) -> pa.Table:
        # Users' own files, or citehop itself, may have changed since a job last looked at the views.
        current = current_manifest(opened) if manifest.views else manifest
        return Database(opened.files, current, stale=stale).query(query, parameters)

    table = opened.read(run)
    if out is not None:
        write_output(out, [table])
    return convert(table, to)
