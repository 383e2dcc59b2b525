"""The SQL tables `sources` and `versions`, which describe what a user gave."""

from datetime import datetime
from typing import Any

import pyarrow as pa

from citehop.featurestore.files import Files
from citehop.featurestore.history import holdings, load_version
from citehop.featurestore.sources import source_names
from citehop.schemas.errors import DamagedFileError
from citehop.schemas.manifest import Manifest

_SOURCES = pa.schema({"name": pa.string(), "kind": pa.string(), "rows": pa.int64(), "path": pa.string()})
_VERSIONS = pa.schema(
    {
        "version": pa.int64(),
        "state": pa.string(),
        "replaced": pa.timestamp("s"),  # UTC
        "authors": pa.int64(),
        "papers": pa.int64(),
        "reads": pa.int64(),
        "sources": pa.string(),
        "pair_sets": pa.string(),
    }
)


def sources_table(manifest: Manifest) -> pa.Table:
    """The sources of the current dataset, oldest first."""
    sources = manifest.dataset.sources
    rows = [
        {"name": name, "kind": source.kind, "rows": source.rows, "path": source.origin or None}
        for name, source in zip(source_names(sources), sources, strict=True)
    ]
    return pa.Table.from_pylist(rows, _SOURCES)


def versions_table(files: Files, manifest: Manifest) -> pa.Table:
    """The versions that `restore` can bring back, oldest first, and then the current one."""
    rows = []
    for version in manifest.earlier:
        replaced = datetime.fromisoformat(version.replaced).replace(tzinfo=None)
        try:
            details = {"state": "restorable", **_describe(load_version(files, version))}
        except DamagedFileError:
            details = {"state": "damaged"}
        rows.append({"version": version.number, "replaced": replaced, **details})
    rows.append({"version": manifest.version, "state": "current", **_describe(manifest)})
    return pa.Table.from_pylist(rows, _VERSIONS)


def _describe(manifest: Manifest) -> dict[str, Any]:
    sizes = {table: manifest.dataset.rows.get(table, 0) for table in ("authors", "papers", "reads")}
    names = source_names(manifest.dataset.sources)
    if len(names) > 4:
        names = [names[0], f"{len(names) - 2:,} others", names[-1]]
    return {**sizes, "sources": ", ".join(names), "pair_sets": ", ".join(holdings(manifest).pairs)}
