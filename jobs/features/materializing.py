"""Storing views of a pair set, part by part, redoing only what is missing or stale."""

import re
import time
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, partial
from typing import Any

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import nullable
from citehop.featurestore.pairsets import read_part
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys, ViewRunner
from citehop.jobs.features.grouped import merging_task, remove_pieces, write_pieces
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.schemas.errors import require_extra
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Features
from citehop.schemas.progress import conclude, counted, log, progress, stage


def select_features(catalog: Catalog, features: str) -> dict[str, list[str]]:
    """`Catalog.select`, saying what was left out."""
    selection = catalog.select(features)
    for need in sorted(set(catalog.left_out.values())):
        views = [view for view, lacking in catalog.left_out.items() if lacking == need]
        log.info("The dataset has no %s, so %s leaves out %s.", need, features, ", ".join(views))
    return selection


@stage("Features")
def materialize_views(
    store: Store,
    catalog: Catalog,
    views: Iterable[str],
    pairs: str,
    *,
    executor: str = "local",
    device: str = "cpu",
    side_keys: SideKeys | None = None,
) -> dict[str, Any]:
    """Store these views of a pair set. `side_keys` must be on its snapshot."""
    pair_set = store.manifest.pair_set(pairs)
    ordered = catalog.with_dependencies(views)
    with store.editing() as draft:
        catalog.publish(draft, ordered)
        # A missing install should stop the job now, not after the views before it.
        for view in ordered:
            if not draft.is_fresh(pairs, view) and view in catalog.settings and (extra := catalog.view(view).extra):
                require_extra(extra, f"View {view!r}")
    runner = side_keys.runner if side_keys else ViewRunner.for_pairs(store, pairs, device)
    groups = cache(lambda: store.groups(pairs))
    pieces: dict[str, list[list[str]]] = {}
    computed: dict[str, float] = {}

    def make_task(view: str) -> Task:
        computed[view] = 0
        if len(groups().snapshots) == 1:
            return _view_task(store, catalog, pairs, runner, view, side_keys=side_keys)
        if view not in pieces:
            # Loading each group's graph is dear, so it serves every view that is ready to be computed.
            folders = {own: _folder(store, pairs, own) for own in (view, *_ready(store, catalog, pairs, ordered))}
            view_task = partial(_view_task, store, catalog, pairs)
            pieces.update(write_pieces(store, pairs, groups(), folders, view_task, executor, device))
        return merging_task(store, pairs, groups(), list(catalog.record(view).columns), pieces[view])

    for view in progress(ordered, pairs, unit="views"):
        started = time.perf_counter()
        fingerprint, folder = store.manifest.feature_fingerprint(pairs, view), _folder(store, pairs, view)
        parts = write_parts(store.files, folder, len(pair_set.parts), partial(make_task, view), view, executor)
        remove_pieces(store, folder)
        with store.editing() as draft:
            draft.features.setdefault(pairs, {})[view] = Features(fingerprint=fingerprint, parts=parts)
        if view in computed:
            computed[view] = round(time.perf_counter() - started, 3)
            log.debug("%s.%s: %s pairs in %.1f s.", pairs, view, f"{pair_set.distinct:,}", computed[view])
    if computed:
        conclude(f"{counted(len(computed), 'view')} for the {pair_set.distinct:,} pairs of {pairs}")
    else:
        conclude(f"those of {pairs} are up to date")
    return {
        "pairs": pairs,
        "computed": computed,
        "up_to_date": [view for view in ordered if view not in computed],
    }


def _folder(store: Store, pairs: str, view: str) -> str:
    plain_name = re.sub("[^a-z0-9]+", "_", view.lower())[:40]
    return f"features/{plain_name}-{store.manifest.feature_fingerprint(pairs, view)}"


def _ready(store: Store, catalog: Catalog, pairs: str, views: Iterable[str]) -> list[str]:
    """Those of the views that are not fresh, while all that they depend on is."""
    is_fresh = partial(store.manifest.is_fresh, pairs)
    return [view for view in views if not is_fresh(view) and all(map(is_fresh, catalog.record(view).depends))]


def _view_task(
    store: Store,
    catalog: Catalog,
    pairs: str,
    runner: ViewRunner,
    name: str,
    is_wanted: Callable[[Block], np.ndarray] | None = None,
    side_keys: SideKeys | None = None,
) -> Task:
    view = catalog.view(name)
    produce, names = runner.prepare(view), list(view.columns)
    if side_keys is not None:
        side_keys.compute(name, produce)
    files, ids, manifest = store.files, store.ids, store.manifest
    pair_set, axis = manifest.pairs[pairs], store.time_axis
    given = [(manifest.features[pairs][other].parts, list(manifest.views[other].columns)) for other in view.depends]

    def task(number: int) -> pa.Table:
        part = read_part(files, pair_set, number)
        tables = [files.read_table(parts[number], columns) for parts, columns in given]
        features = {column: table[column].to_numpy() for table in tables for column in table.column_names}
        keys, block = part.keys, replace(part.block(ids, axis), features=features)
        if is_wanted is not None:
            wanted = is_wanted(block)
            keys, block = keys.filter(wanted), block.where(wanted)
        columns = produce(block) if len(block) else dict.fromkeys(names, np.zeros(0, np.float32))
        return pa.table([*keys.columns, *map(nullable, columns.values())], [*keys.column_names, *names])

    return task
