from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.lists.ageing import MAX_CHANGE, change, has_learned
from citehop.jobs.runtime.opening import StoreLike, open_store
from citehop.jobs.training.compatibility import check_features
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import FeatureMismatchError
from citehop.schemas.frames import Table, TableKind, check_kind, convert
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest

Row = dict[str, Any]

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
    rows = [*_dataset_rows(opened, manifest), *_result_rows(opened, manifest), *_model_rows(opened, manifest)]
    return convert(pa.Table.from_pylist(rows, _SCHEMA), to)


def _row(store: Store, kind: str, name: str, files: list[str], *, fresh: bool = True, **numbers: int) -> Row:
    state = "fresh" if fresh else "stale"
    if not all((store.path / file).is_file() for file in files):
        state = "missing"
    return {"kind": kind, "name": name, "state": state, "bytes": store.files.size(files), **numbers}


def _dataset_rows(store: Store, manifest: Manifest) -> Iterator[Row]:
    for name, file in manifest.dataset.tables.items():
        yield _row(store, "table", name, [file], rows=manifest.dataset.rows[name])
    if arrays := [file for stored in manifest.matrices.values() for file in stored.arrays.values()]:
        yield _row(store, "matrices", "graph", list(dict.fromkeys(arrays)))


def _result_rows(store: Store, manifest: Manifest) -> Iterator[Row]:
    """Each pair set with its features and scores, and then the fitted arrays."""
    for pairs, pair_set in manifest.pairs.items():
        yield _row(store, "pair set", pairs, pair_set.parts, rows=pair_set.rows)
        for view, stored in manifest.features.get(pairs, {}).items():
            is_fresh, width = manifest.is_fresh(pairs, view), len(manifest.stored_columns(pairs, view))
            name = f"{pairs}.{view}"
            yield _row(store, "view", name, stored.parts, fresh=is_fresh, rows=pair_set.distinct, columns=width)
        for model, scores in manifest.scores.get(pairs, {}).items():
            is_fresh = manifest.are_scores_fresh(pairs, model)
            yield _row(store, "scores", f"{pairs}.{model}", scores.files, fresh=is_fresh, rows=pair_set.rows)
    arrays: dict[tuple[str, bool], list[str]] = {}  # a view has some for each snapshot, which share a row
    for key, fitted in manifest.fitted.items():
        arrays.setdefault((fitted.name, manifest.is_fitted_fresh(key)), []).extend(fitted.arrays.values())
    for (name, is_fresh), files in arrays.items():
        yield _row(store, "fitted", name, list(dict.fromkeys(files)), fresh=is_fresh)


def _model_rows(store: Store, manifest: Manifest) -> Iterator[Row]:
    for kind, models in (("model", manifest.models), ("spare model", manifest.spare_models)):
        for name, model in models.items():
            is_fresh, width = manifest.is_model_fresh(name), sum(map(len, model.columns.values()))
            row = _row(store, kind, name, model.stored_files, fresh=is_fresh, columns=width, version=model.version)
            if kind == "model" and row["state"] == "stale" and _outlasts_change(store, name):
                row["state"] = "serving"
            yield row


def _outlasts_change(store: Store, name: str) -> bool:
    """Whether a model that was trained on other data goes on serving this data, with no new training."""
    model = store.manifest.models[name]
    if "reads" not in model.files or not store.files.are_intact(model.stored_files):  # only those that age have any
        return False
    try:
        check_features(store, Catalog(store), name)
    except FeatureMismatchError:
        return False
    return name in store.manifest.rolled_back or (has_learned(model) and (change(store, model) or 0) < MAX_CHANGE)
