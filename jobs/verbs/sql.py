from typing import Any

import pyarrow as pa

from citehop.featurestore.outputs import FilePath, check_output, write_output
from citehop.featurestore.sql import Database
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.catalog import current_manifest
from citehop.jobs.opening import StoreLike, open_store


def sql(
    query: str, parameters: Any = None, *, out: FilePath | None = None, store: StoreLike = DEFAULT_STORE
) -> pa.Table:
    """Run one query, and write its result to `out` if given. For many queries, `Store.sql` is quicker."""
    opened = open_store(store)
    if out is not None:
        check_output(out)
    # Users' own files may have been edited since a job last looked at them.
    manifest = current_manifest(opened) if opened.manifest.declarations.files else opened.manifest
    table = Database(opened.files, manifest).query(query, parameters)
    if out is not None:
        write_output(out, [table])
    return table
