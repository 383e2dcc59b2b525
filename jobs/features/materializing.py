"""Storing views of a pair set, part by part, redoing only what is missing or stale."""

import re
import time
from collections.abc import Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import nullable
from citehop.featurestore.pairsets import read_part
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import ViewRunner
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.schemas.errors import require_extra
from citehop.schemas.manifest import Features
from citehop.schemas.progress import log


def select_features(catalog: Catalog, features: str) -> dict[str, list[str]]:
    """`Catalog.select`, saying what was left out."""
    selection = catalog.select(features)
    for need in sorted(set(catalog.left_out.values())):
        views = [view for view, lacking in catalog.left_out.items() if lacking == need]
        log.info("The dataset has no %s, so %s leaves out %s.", need, features, ", ".join(views))
    return selection


def materialize_views(
    store: Store,
    catalog: Catalog,
    views: Iterable[str],
    pairs: str,
    *,
    executor: str = "local",
    device: str = "cpu",
) -> dict[str, Any]:
    pair_set = store.manifest.pair_set(pairs)
    ordered = catalog.with_dependencies(views)
    with store.editing() as draft:
        catalog.publish(draft, ordered)
        # A missing install should stop the job now, not after the views before it.
        for view in ordered:
            if not draft.is_fresh(pairs, view) and view in catalog.settings and (extra := catalog.view(view).extra):
                require_extra(extra, f"View {view!r}")
    runner = ViewRunner.for_pairs(store, pairs, device)
    computed: dict[str, float] = {}

    def make_task(view: str) -> Task:
        computed[view] = 0
        return _view_task(store, runner, catalog, view, pairs)

    for view in ordered:
        started = time.perf_counter()
        fingerprint = store.manifest.feature_fingerprint(pairs, view)
        folder = f"features/{re.sub('[^a-z0-9]+', '_', view.lower())[:40]}-{fingerprint}"
        parts = write_parts(
            store.files, folder, len(pair_set.parts), partial(make_task, view), f"{pairs}.{view}", executor
        )
        with store.editing() as draft:
            draft.features.setdefault(pairs, {})[view] = Features(fingerprint=fingerprint, parts=parts)
        if view in computed:
            computed[view] = round(time.perf_counter() - started, 3)
            log.info("%s.%s: %s pairs in %.1f s.", pairs, view, f"{pair_set.distinct:,}", computed[view])
    if not computed:
        log.info("The features of %s are up to date.", pairs)
    return {
        "pairs": pairs,
        "computed": computed,
        "up_to_date": [view for view in ordered if view not in computed],
    }


def _view_task(store: Store, runner: ViewRunner, catalog: Catalog, name: str, pairs: str) -> Task:
    view = catalog.view(name)
    produce = runner.prepare(view)
    files, ids, manifest = store.files, store.ids, store.manifest
    pair_set = manifest.pairs[pairs]
    given = [(manifest.features[pairs][other].parts, list(manifest.views[other].columns)) for other in view.depends]

    def task(number: int) -> pa.Table:
        part = read_part(files, pair_set, number)
        tables = [files.read_table(parts[number], columns) for parts, columns in given]
        features = {column: table[column].to_numpy() for table in tables for column in table.column_names}
        columns = produce(replace(part.block(ids), features=features))
        return pa.table([*part.keys.columns, *map(nullable, columns.values())], [*part.keys.column_names, *columns])

    return task
