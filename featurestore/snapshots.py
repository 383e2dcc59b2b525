"""The graph that features may see: whole, less some labelled pairs, or before a time."""

from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore import crossfit
from citehop.featurestore.budgets import require_memory
from citehop.featurestore.content import load_content, papers_with_content
from citehop.featurestore.edges import Edges, GivenEdges, KeptEdges, load_years, placed
from citehop.featurestore.files import Files
from citehop.featurestore.matrices import given_relations, whole_relations
from citehop.featurestore.relationgraphs import SnapshotRelations
from citehop.featurestore.relations import Relations
from citehop.featurestore.shown import not_yet_arrived
from citehop.featurestore.timeaxis import TimeAxis, load_axis
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary, encode_pairs
from citehop.schemas.errors import StoreError
from citehop.schemas.graph import RELATIONS, Events, Graph, is_symbol
from citehop.schemas.manifest import Dataset, Manifest, PairSet, Snapshot

_BYTES_PER_EDGE = 40  # the mapped matrices, and the least that a view adds
_OF_NO_PAPER = {"content": 0, "years": np.nan, "described": False}  # what a graph says of a paper that it lacks


def load_graph(
    files: Files,
    manifest: Manifest,
    ids: Vocabularies,
    snapshot: Snapshot,
    uses: Collection[str],
    kept: KeptEdges | None = None,
) -> Graph:
    """The relations of a snapshot, with content, years, events, `described` and declared ones if `uses` names them."""
    dataset = manifest.dataset
    require_memory(_BYTES_PER_EDGE * sum(dataset.rows.get(name, 0) for name in RELATIONS), "This graph")
    has_events = "events" in uses and "events" in dataset.inputs
    axis = load_axis(files, dataset) if snapshot.before is not None or has_events else TimeAxis()
    edges, before = GivenEdges(files, dataset, ids, axis, kept), placed(snapshot.before, axis)
    if not snapshot.hides_edges:
        whole = whole_relations(files, manifest, ids)
    else:
        whole = given_relations(files, manifest, ids, edges, before)
    events = edges.of("reads") if has_events else None
    relations, events = _without_pair_sets(files, manifest, ids, snapshot, edges, whole, events)

    extras: dict[str, Any] = {}
    if "content" in uses and "content" in dataset.tables:
        extras["content"] = load_content(files, dataset, ids["paper"])
    if "years" in uses and "years" in dataset.inputs:
        extras["years"] = load_years(files, dataset)
    if events is not None:
        extras["events"] = _events(events, placed(snapshot.events_before, axis))
    if "described" in uses:
        extras["described"] = _described(files, dataset, ids["paper"])
    graph = relations.graph(shared_ids=dataset.shared_ids)
    if of_papers := extras.keys() & _OF_NO_PAPER.keys():
        is_absent = not_yet_arrived(files, dataset, snapshot, graph)
        if snapshot.before is not None and before is not None and "years" in dataset.inputs:
            is_absent |= _unborn(load_years(files, dataset), axis.year_at(snapshot.before), edges, before)
        for name in of_papers:
            extras[name] = _blanked(extras[name], is_absent, _OF_NO_PAPER[name])
    graph = replace(graph, id_hashes=lambda side: ids[side].hashes, **extras)
    if not dataset.relations:
        return graph
    described = partial(_described, files, dataset, ids["paper"])
    load = SnapshotRelations(files, dataset, ids, snapshot, graph, described).load
    return replace(graph, relations=load(frozenset(filter(is_symbol, uses))), load_relations=load)


def _without_pair_sets(
    files: Files,
    manifest: Manifest,
    ids: Vocabularies,
    snapshot: Snapshot,
    edges: GivenEdges,
    whole: Relations,
    events: Edges | None,
) -> tuple[Relations, Edges | None]:
    """What is left of the relations and the events once the snapshot's pair sets are hidden."""
    relations = whole
    for name in snapshot.without:
        if name not in manifest.pairs:
            raise StoreError(f"This snapshot hides the pair set {name!r}, which was dropped. Add it again.")
        pair_set = manifest.pairs[name]
        pairs, exposed = labelled_pairs(files, pair_set, ids), exposed_relations(whole, edges, pair_set)
        group = snapshot.group if name == snapshot.without[-1] else None
        if group is not None:
            pairs = crossfit.pairs_of_group(exposed, pairs, *group)
        if exposed.reads.nnz:
            relations = relations.without_given(pairs, by_row=snapshot.by_row)
            if events is not None and len(events.time):
                events = events.where(pairs[events.source, events.target] == 0)
        if exposed.wrote.nnz:
            # An outer holdout cannot be cut into groups, so a large one hides as little as it can.
            is_sparing = group is None and not pair_set.drawn and crossfit.is_large(exposed, pairs)
            relations = relations.without_citations(pairs) if is_sparing else relations.without_citing_papers(pairs)
    return relations, events


def _unborn(years: ndarray, this_year: float | None, edges: GivenEdges, before: float) -> ndarray:
    """A mask of the papers that may not exist yet. One of this year does if somebody has read it by now."""
    if this_year is None:
        return np.zeros(len(years), bool)
    was_read = np.zeros(len(years), bool)
    if edges.are_dated("reads"):
        reads = edges.of("reads")
        was_read[reads.target[reads.time < before]] = True
    return (years > this_year) | ((years == this_year) & ~was_read)


def exposed_relations(relations: Relations, edges: GivenEdges, pair_set: PairSet) -> Relations:
    """The relations that would give the set's labels away. From a timed set, time alone hides whatever has a date."""
    if "time" not in pair_set.key_columns:
        return relations
    nothing = csr_array(relations.reads.shape, dtype=np.float32)
    return replace(
        relations,
        reads=nothing if edges.are_dated("reads") else relations.reads,
        wrote=nothing if edges.are_dated("wrote", "cites") else relations.wrote,
    )


def labelled_pairs(files: Files, pair_set: PairSet, ids: Vocabularies) -> csr_array:
    """How many rows each pair has, whatever their labels."""
    rows = (files.read_table(part, ["author", "paper"]) for part in pair_set.parts)
    encoded = [encode_pairs(ids, some) for some in rows]
    author, paper = (np.concatenate(side) for side in zip(*encoded, strict=True))
    shape = (len(ids["author"]), len(ids["paper"]))
    return csr_array((np.ones(len(author), np.float32), (author, paper)), shape=shape)


def _blanked(values: ndarray, rows: ndarray, blank: float) -> ndarray:
    """With the rows of a mask blank. It is a copy only if that changes any, so that snapshots share their content."""
    if (values[rows] == blank).all():
        return values
    values = values.copy()
    values[rows] = blank
    return values


def _described(files: Files, dataset: Dataset, papers: Vocabulary) -> ndarray:
    records = files.read_table(dataset.tables["papers"], ["title", "year"])
    described = np.r_[False, pc.or_(records["title"].is_valid(), records["year"].is_valid()).to_numpy()]
    if "content" in dataset.tables:
        described[papers_with_content(files, dataset, papers)] = True
    return described


def _events(reads: Edges, before: float | None) -> Events:
    chosen = np.flatnonzero(reads.time < (np.inf if before is None else before))
    order = chosen[np.argsort(reads.time[chosen], kind="stable")]
    return Events(reads.source[order], reads.target[order], reads.time[order], reads.repeats[order])
