"""The SQL tables `sources` and `versions`, which describe what a user gave, and `models`.

## Tables of sources, versions and models

`sources` has a row for each input: its `name`, its `kind`, its number of `rows` and the `path` that it came from.
`rows` is empty for what release 0.1.0 read.

`versions` has a row for each `version` that `restore` can bring back, and for the current one. It has the `state`, when
it was `replaced`, its numbers of `authors`, `papers` and `reads`, and its `sources` and `pair_sets`.

`models` has a row for each version of each model:

| column | meaning |
|---|---|
| `name`, `version`, `kind` | Which model it is. Beside the [Kinds of model] there are `newcomer` and `finder` |
| `in_use` | Whether the bare name means this version |
| `trained` | When it was trained, in UTC. It is empty for a model from release 0.1.0 |
| `current` | Whether its data and views are unchanged. It can score as long as its views are |
| `features`, `columns` | Its feature set, and the columns in the order that its trees read them |
| `boosters` | The paths of its trees, as LightGBM's text files. A stacker's score is their mean |
| `authors`, `papers`, `reads` | The size of the dataset at its training |
| `data`, `settings`, `metrics` | JSON: hashes and sizes of what it learned from, its settings, and its figures |
"""

from datetime import datetime
from typing import Any

import pyarrow as pa

from citehop.featurestore.features import column_names
from citehop.featurestore.files import Files
from citehop.featurestore.history import holdings, load_version
from citehop.featurestore.outputs import to_json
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
_MODELS = pa.schema(
    {
        "name": pa.string(),
        "version": pa.int64(),
        "in_use": pa.bool_(),
        "kind": pa.string(),
        "trained": pa.timestamp("s"),  # UTC
        "current": pa.bool_(),
        "features": pa.string(),
        "authors": pa.int64(),
        "papers": pa.int64(),
        "reads": pa.int64(),
        **dict.fromkeys(("data", "settings", "metrics"), pa.string()),  # JSON text
        "columns": pa.list_(pa.string()),  # in the order that the boosters read them
        "boosters": pa.list_(pa.string()),  # the paths of LightGBM's text files
    }
)


def models_table(files: Files, manifest: Manifest) -> pa.Table:
    """Every version of every model, oldest first."""
    rows = [
        {
            "name": name,
            "version": model.version,
            "in_use": model.version == in_use.version,
            "kind": model.kind,
            "trained": datetime.fromisoformat(model.trained).replace(tzinfo=None) if model.trained else None,
            "current": manifest.is_model_fresh(versioned),
            "features": model.feature_set,
            **{table: model.data.get(table) for table in ("authors", "papers", "reads")},
            "data": to_json({"graph": model.graph, "pairs": model.trained_on, "rows": model.data}),
            "settings": to_json(model.config),
            "metrics": to_json(model.metrics),
            "columns": column_names(model.columns),
            "boosters": [str(files.root / file) for file in model.boosters],
        }
        for name, in_use in manifest.models.items()
        for versioned, model in manifest.versions_of(name).items()
    ]
    return pa.Table.from_pylist(rows, _MODELS)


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
