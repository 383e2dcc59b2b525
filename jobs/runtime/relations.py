"""Declaring relations in a store, and keeping them as the user's TOML files and edge lists say."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.files import Files
from citehop.featurestore.readers.relationlists import read_relation
from citehop.featurestore.readers.tables import source_name
from citehop.featurestore.relationtables import add_relation, attributes_of, find_attribute
from citehop.featurestore.snapshots import load_graph
from citehop.featurestore.store import StoreVersion
from citehop.featurestore.timeaxis import are_dates, load_axis, traits_of_edges
from citehop.featurestore.unsaved import UnsavedVersion
from citehop.jobs.runtime.echoes import refuse_echoes
from citehop.jobs.runtime.edits import edited_relations, relation_digest
from citehop.schemas.errors import InputError, NotFoundError
from citehop.schemas.manifest import Dataset, Manifest, Snapshot, StoredRelation, relation_table
from citehop.schemas.names import check_name
from citehop.schemas.progress import as_details, counted, log
from citehop.schemas.relations import RelationSettings

Declared = Mapping[str, Mapping[str, Any]]
"""By symbol, the settings of a relation."""


def declare_relations(store: Store, draft: Manifest, declared: Declared) -> None:
    """Put these relations into the draft's dataset, which must be the store's in all else."""
    changed = []
    for symbol, given in declared.items():
        settings = RelationSettings.of(symbol, given)
        check_name("relation", symbol, draft.dataset.relations)
        if not _is_held(store.files, draft.dataset, symbol, settings):
            _add(store, draft.dataset, symbol, settings)
            changed.append(symbol)
    if changed:
        relations = draft.dataset.relations
        refuse_echoes(load_graph(store.files, draft, store.ids, Snapshot(), relations), store.ids, relations, changed)


def follow_edits(store: Store, draft: Manifest, anyway: Declared | None = None) -> None:
    """Read again the relations that were edited, and those of `anyway`."""
    edited = edited_relations(draft)
    declare_relations(store, draft, {symbol: settings for symbol, (settings, _) in edited.items()} | {**(anyway or {})})
    draft.declarations.relations |= {symbol: digest for symbol, (_, digest) in edited.items()}


def as_declared(store: Store, manifest: Manifest) -> StoreVersion:
    """That version of the store for a reader, which cannot store an edited relation and so holds it in memory."""
    if not (manifest.dataset.tables and edited_relations(manifest)):
        return StoreVersion(store, manifest)
    preview = UnsavedVersion(store, manifest)
    with as_details():
        follow_edits(preview, preview.manifest)
    return preview


def _is_held(files: Files, dataset: Dataset, symbol: str, settings: RelationSettings) -> bool:
    held, digest = dataset.relations.get(symbol), relation_digest(dict(settings))
    if not (held and digest and held.digest == digest and symbol in dataset.inputs):
        return False
    return files.are_intact(filter(None, [held.given, dataset.tables[relation_table(symbol)]]))


def _add(store: Store, dataset: Dataset, symbol: str, settings: RelationSettings) -> None:
    files, side = store.files, settings.described
    if settings.through and settings.through not in dataset.tables:
        raise InputError(f"Relation {symbol} goes through `wrote`, but the data does not say who wrote what.")
    relation = StoredRelation.of(settings, digest=relation_digest(dict(settings)))
    if settings.attribute is None:
        edges = read_relation(symbol, settings)
        relation.given = files.write_table("sources/relation", edges.replace_schema_metadata(None))
        relation.times = _times(files, dataset, symbol, edges)
        if isinstance(settings.file, str | os.PathLike):
            relation.origin = str(Path(settings.file).resolve())
    else:
        _require_attribute(files, dataset, symbol, side, settings.attribute)

    unmatched = add_relation(files, dataset, symbol, relation, store)
    if symbol not in dataset.inputs and len(unmatched):
        raise InputError(
            f"Relation {symbol}: none of the ids in {source_name(settings.file)} is one of the data's {side}s. It has "
            f"ids such as {unmatched[0].as_py()!r}, and the data such as {store.ids[side].ids[1].as_py()!r}. "
            "Check `from` and `columns`."
        )
    if symbol not in dataset.inputs:
        cause = f"no {side} has a value for {settings.attribute!r}" if settings.attribute else "every weight is 0"
        raise InputError(f"Relation {symbol} has no edges: {cause}.")
    edge_count = counted(dataset.rows[relation_table(symbol)], "edge")
    log.info("Relation %s: %s from %s to %s.", symbol, edge_count, side, relation.kind)
    if len(unmatched):
        log.info(
            "Relation %s names %s that the data lacks, such as %r. Their edges wait until they are ingested.",
            symbol,
            counted(len(unmatched), side),
            unmatched[0].as_py(),
        )


def _require_attribute(files: Files, dataset: Dataset, symbol: str, side: str, attribute: str) -> None:
    if find_attribute(files, dataset, side, attribute):
        return
    remedy = f"Correct `attribute` of relation {symbol}."
    if side == "author" and find_attribute(files, dataset, "paper", attribute):
        remedy = f'Papers have it. For that of an author\'s own papers, give relation {symbol} `through = "wrote"`.'
    raise NotFoundError(f"attribute of {side}s", attribute, attributes_of(files, dataset, side), remedy)


def _times(files: Files, dataset: Dataset, symbol: str, edges: pa.Table) -> tuple[str, ...]:
    if "time" not in edges.column_names:
        return ()
    traits = traits_of_edges(edges["time"].to_numpy(), are_dates=are_dates(edges))
    if load_axis(files, dataset).joined(traits).has_clash:
        raise InputError(
            f"Relation {symbol} has times such as {edges['time'][0].as_py():.15g}, which cannot be placed beside the "
            "data's: one has plain numbers, and the other years or dates. Write both in the same way."
        )
    return tuple(sorted(traits))
