"""Storing views of a pair set, part by part, computing only the columns that are wanted and not there yet."""

import re
import time
from dataclasses import dataclass, replace
from functools import cache, partial
from typing import Any

import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import Selection, nullable
from citehop.featurestore.pairsets import read_part
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import SideKeys, ViewRunner, stored_inputs
from citehop.jobs.features.grouped import GroupedFeatures, remove_pieces
from citehop.jobs.runtime.executors import Task, write_parts
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import require_extra
from citehop.schemas.graph import is_symbol
from citehop.schemas.manifest import Features
from citehop.schemas.progress import conclude, counted, log, progress, stage
from citehop.schemas.recipes import built_in_recipes


@dataclass(frozen=True)
class _Target:
    """What one view of a pair set is to hold."""

    folder: str
    columns: list[str]  # in their declared order
    missing: list[str]  # those of them to compute, wherever the folder lacks a part
    earlier_parts: list[str]  # which hold the others


def select_features(catalog: Catalog, features: str) -> dict[str, list[str]]:
    """`Catalog.select`, saying what was left out."""
    selection = catalog.select(features)
    for need in sorted(set(catalog.left_out.values())):
        views = [view for view, lacking in catalog.left_out.items() if lacking == need]
        log.info("The dataset has no %s, so %s leaves out %s.", _in_words(need), features, ", ".join(views))
    return selection


def _in_words(need: str) -> str:
    """A user who never declared `V` knows it as venues."""
    for recipe in built_in_recipes():
        if need in recipe.relations:
            return f"{recipe.relations[need]['to']}s"
    if is_symbol(need):
        return f"relation {need}"
    return {"wrote": "authorship", "cites": "citations"}.get(need, need)


@stage("Features")
def materialize_views(
    store: Store,
    catalog: Catalog,
    selection: Selection,
    pairs: str,
    *,
    executor: str = "local",
    device: str = "cpu",
    side_keys: SideKeys | None = None,
) -> dict[str, Any]:
    """Store these columns of a pair set. `side_keys` must be on its snapshot."""
    pair_set = store.manifest.pair_set(pairs)
    needed = catalog.needed(selection)
    ordered = list(needed)
    with store.editing() as draft:
        catalog.publish(draft, ordered)
        # A missing install should stop the job now, not after the views before it.
        for view in ordered:
            is_stored = draft.holds(pairs, {view: needed[view]})
            if not is_stored and view in catalog.settings and (extra := catalog.view(view).extra):
                require_extra(extra, f"View {view!r}")
    runner = cache(lambda: side_keys.runner if side_keys else ViewRunner.for_pairs(store, pairs, device))
    is_grouped = cache(lambda: len(store.groups(pairs).snapshots) > 1)
    grouped = GroupedFeatures(store, catalog, pairs, executor, device)
    targets = {view: _target(store, catalog, pairs, view, wanted) for view, wanted in needed.items()}
    computed: dict[str, float] = {}

    def computing_task(view: str) -> Task:
        if not is_grouped():
            return _view_task(store, catalog, pairs, runner(), view, targets[view].missing, side_keys)
        if view not in grouped.pieces:
            # Loading each group's graph is dear, so it serves every view that is ready to be computed.
            ready = {own: targets[own] for own in (view, *_ready(store, catalog, pairs, needed))}
            grouped.write_pieces(
                {own: target.missing for own, target in ready.items()},
                {own: target.folder for own, target in ready.items()},
            )
        return grouped.merging_task(view, targets[view].missing)

    def make_task(view: str) -> Task:
        computed[view] = 0
        task = computing_task(view)
        return _beside_earlier_columns(store, targets[view], task) if targets[view].earlier_parts else task

    for view in progress(ordered, pairs, unit="views"):
        started, target = time.perf_counter(), targets[view]
        parts = write_parts(store.files, target.folder, len(pair_set.parts), partial(make_task, view), view, executor)
        remove_pieces(store, target.folder)
        with store.editing() as draft:
            is_whole = len(target.columns) == len(draft.views[view].columns)
            draft.features.setdefault(pairs, {})[view] = Features(
                fingerprint=draft.feature_fingerprint(pairs, view),
                parts=parts,
                columns=None if is_whole else target.columns,
            )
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


def _target(store: Store, catalog: Catalog, pairs: str, view: str, wanted: list[str]) -> _Target:
    """The wanted columns join those that are stored and fresh, so that no job takes any from another."""
    manifest = store.manifest
    declared = list(manifest.views[view].columns)
    held = manifest.stored_columns(pairs, view) if manifest.is_fresh(pairs, view) else []
    added = [column for column in wanted if column not in held]
    if added and len(added) < len(declared):
        added = [column for column in catalog.view(view).columns_for(added) if column not in held]
    columns = [column for column in declared if column in held or column in added]

    plain_name = re.sub("[^a-z0-9]+", "_", view.lower())[:40]
    folder = f"features/{plain_name}-{manifest.feature_fingerprint(pairs, view)}"
    if columns != declared:
        folder += f"-{fingerprint(columns)}"
    if held and added:
        earlier_parts = manifest.features[pairs][view].parts
        if all(map_in_threads(store.files.is_intact, earlier_parts)):
            return _Target(folder, columns, [column for column in columns if column in added], earlier_parts)
    return _Target(folder, columns, columns, [])


def _beside_earlier_columns(store: Store, target: _Target, task: Task) -> Task:
    files, kept = store.files, [column for column in target.columns if column not in target.missing]

    def joined(number: int) -> pa.Table:
        added, earlier = task(number), files.read_table(target.earlier_parts[number], kept)
        keys = [name for name in added.column_names if name not in target.missing]
        both = pa.table([*added.columns, *earlier.columns], [*added.column_names, *kept])
        return both.select([*keys, *target.columns])

    return joined


def _ready(store: Store, catalog: Catalog, pairs: str, needed: Selection) -> list[str]:
    """Those of the views that lack a column, while all that they depend on is stored."""

    def is_stored(view: str) -> bool:
        return store.manifest.holds(pairs, {view: needed[view]})

    return [view for view in needed if not is_stored(view) and all(map(is_stored, catalog.record(view).depends))]


def _view_task(
    store: Store,
    catalog: Catalog,
    pairs: str,
    runner: ViewRunner,
    name: str,
    names: list[str],
    side_keys: SideKeys | None,
) -> Task:
    view = catalog.view(name)
    produce = runner.prepare(view, names)
    if side_keys is not None:
        side_keys.compute(name, names, produce)
    files, ids, axis, pair_set = store.files, store.ids, store.time_axis, store.manifest.pairs[pairs]
    inputs_of = stored_inputs(store, pairs, view)

    def task(number: int) -> pa.Table:
        part = read_part(files, pair_set, number)
        columns = produce(replace(part.block(ids, axis), features=inputs_of(number)))
        values = (nullable(columns[own]) for own in names)
        return pa.table([*part.keys.columns, *values], [*part.keys.column_names, *names])

    return task
