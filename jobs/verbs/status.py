import pyarrow as pa

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.lists.ageing import MAX_CHANGE, change
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.jobs.training.compatibility import check_features
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import FeatureMismatchError
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public

_SCHEMA = pa.schema(
    {
        "kind": pa.string(),
        "name": pa.string(),
        "state": pa.string(),
        "rows": pa.int64(),
        "columns": pa.int64(),
        "bytes": pa.int64(),
        "version": pa.int64(),
    }
)


@public()
def status(*, to: TableKind = "arrow", store: StoreLike = DEFAULT_STORE) -> Table:
    """What the store holds, a row each: kind, name, state (`fresh`, `stale` or `missing`), rows, columns, bytes.

    A model also has a `version`. One that is not in use is a `spare model`. A recommender is `serving` if the
    data has changed since its training, but too little for it to be trained again.

    >>> citehop.status(to="pandas").set_index("name").state["test.highorder"]
    'fresh'
    """
    check_kind(to)
    opened = open_store(store)
    manifest = current_manifest(opened)
    found = []

    def add(
        kind: str,
        name: str,
        files: list[str],
        *,
        fresh: bool = True,
        rows: int | None = None,
        columns: int | None = None,
        version: int | None = None,
    ) -> None:
        present = all((opened.path / file).is_file() for file in files)
        state = "missing" if not present else "fresh" if fresh else "stale"
        values = (kind, name, state, rows, columns, opened.files.size(files), version)
        found.append(dict(zip(_SCHEMA.names, values, strict=True)))

    for name, file in manifest.dataset.tables.items():
        add("table", name, [file], rows=manifest.dataset.rows[name])
    if arrays := [file for stored in manifest.matrices.values() for file in stored.arrays.values()]:
        add("matrices", "graph", list(dict.fromkeys(arrays)))
    for pairs, pair_set in manifest.pairs.items():
        add("pair set", pairs, pair_set.parts, rows=pair_set.rows)
        for view, stored in manifest.features.get(pairs, {}).items():
            width = len(manifest.stored_columns(pairs, view))
            add(
                "view",
                f"{pairs}.{view}",
                stored.parts,
                fresh=manifest.is_fresh(pairs, view),
                rows=pair_set.distinct,
                columns=width,
            )
        for name, scores in manifest.scores.get(pairs, {}).items():
            add(
                "scores",
                f"{pairs}.{name}",
                scores.files,
                fresh=manifest.are_scores_fresh(pairs, name),
                rows=pair_set.rows,
            )
    for key, fitted in manifest.fitted.items():
        add("fitted", fitted.name, list(fitted.arrays.values()), fresh=manifest.is_fitted_fresh(key))
    for kind, models in (("model", manifest.models), ("spare model", manifest.spare_models)):
        for name, model in models.items():
            width = sum(map(len, model.columns.values()))
            add(
                kind,
                name,
                model.stored_files,
                fresh=manifest.is_model_fresh(name),
                columns=width,
                version=model.version,
            )
            if kind == "model" and found[-1]["state"] == "stale" and _outlasts_change(opened, name):
                found[-1]["state"] = "serving"
    return convert(pa.Table.from_pylist(found, _SCHEMA), to)


def _outlasts_change(store: Store, name: str) -> bool:
    """Whether a model that was trained on other data goes on serving this data, with no new training."""
    model = store.manifest.models[name]
    if "reads" not in model.files or not store.files.are_intact(model.stored_files):  # only those that age have any
        return False
    try:
        check_features(store, Catalog(store), name)
    except FeatureMismatchError:
        return False
    return name in store.manifest.rolled_back or (bool(model.boosters) and (change(store, model) or 0) < MAX_CHANGE)
