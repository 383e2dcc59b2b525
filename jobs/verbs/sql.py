from typing import Any

import pyarrow as pa

from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.sql import Database
from citehop.featurestore.statements import files_read
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.features.catalog import current_manifest
from citehop.jobs.runtime.guarding import guard_outputs
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.schemas.manifest import Manifest


def sql(
    query: str,
    parameters: Any = None,
    *,
    out: FilePath | None = None,
    stale: bool = False,
    store: StoreLike = DEFAULT_STORE,
) -> pa.Table:
    """Run one query, and write its result to `out` if given. For many queries, `Store.sql` is quicker.

    With `stale`, features and scores that are out of date have tables too.
    """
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
    return table
