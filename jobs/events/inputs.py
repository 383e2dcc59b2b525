"""Bringing the events and the queries into the store."""

from dataclasses import replace

import numpy as np
import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.featurestore.queries import QueryShards
from citehop.featurestore.readers.inputs import Batches, Input, edge_list
from citehop.featurestore.readers.tables import Tabular, source_name
from citehop.jobs.datasets.ingesting import amend_dataset, ingest_inputs
from citehop.jobs.datasets.selves import look_one_kind
from citehop.jobs.events.features import EventFeatures
from citehop.jobs.events.trials import EventLog
from citehop.jobs.features.catalog import Catalog
from citehop.models.candidates import Survey
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log, progress
from citehop.schemas.tables import Layout

_EVENTS, _CANDIDATES = "events", "candidates"  # kinds of input
_SAMPLE_CELLS = 1 << 21


def ingest_events(store: Store, events: Tabular, layout: Layout, one_kind: bool | None) -> None:
    """The events become the dataset's reads, in place of those of an earlier `rank`."""
    given, held = edge_list("reads", events, layout, third="time"), store.manifest.dataset
    for source in held.sources:
        if source.tables.keys() & {"reads", "wrote"} and source.kind != _EVENTS and source.origin != given.origin:
            raise InputError(
                f"{store.path} holds the reads of {source.origin or 'a table'}, which {source_name(events)} would mix "
                "with. Name another folder with --store, or leave the events out to rank what the store holds."
            )

    def read() -> Batches:
        for name, table in given.read():
            if "time" not in table.column_names:
                raise InputError(f"{source_name(events)} has no column of times. Name it with --time-column.")
            yield name, table

    own = replace(given, kind=_EVENTS, read=read, sole=True)
    before = held.inputs.get("reads")
    ingest_inputs([own], store=store, shared_ids=one_kind)
    if one_kind is None and before != store.manifest.dataset.inputs["reads"]:
        if (shared := look_one_kind(store.graph(uses=()).reads, store.ids)) != store.manifest.dataset.shared_ids:
            amend_dataset(store, [], shared_ids=shared)
        if shared:
            log.info("Sources and destinations look like one kind of node (--two-kinds if not).")
        else:
            log.info("Sources and destinations look like two kinds of node (--one-kind if not).")


def load_events(store: Store, catalog: Catalog, selection: Selection) -> tuple[EventLog, EventFeatures]:
    """The store's timed reads, and these features of them."""
    graph = store.graph(uses=("events",)).only(["events"])
    if graph.events is None:
        raise InputError(f"The reads in {store.path} have no times. Give a file of src,dst,time.")
    return EventLog(graph, graph.events), EventFeatures(store, catalog, selection, graph.events)


def survey_queries(store: Store, shards: QueryShards) -> Survey:
    """Go through the queries. Candidates that no event names join the vocabulary, so that each stays itself."""
    ids, strangers = store.ids, pa.array([], pa.string())
    offers = np.zeros(len(ids["paper"]), np.int64)
    first, last, count = np.inf, -np.inf, 0
    samples, stride = [], 0
    read = map_in_threads(lambda number: shards.read(number, ids), range(len(shards)))
    for queries, unknown in progress(read, "survey queries", len(shards), "shards"):
        if not stride:  # the first shard tells about how large all are
            stride = queries.lists.size * len(shards) // _SAMPLE_CELLS + 1
        first_sampled = -count % stride  # so that the stride runs on from shard to shard
        samples.append(queries.take(np.arange(first_sampled, len(queries.time), stride)))
        offers += np.bincount(queries.lists.ravel(), minlength=len(offers))
        first, last = min(first, queries.time.min()), max(last, queries.time.max())
        count += len(queries.time)
        if len(unknown):
            strangers = pa.concat_arrays([strangers, unknown]).unique()
    if not offers[1:].any():
        raise InputError(
            f"No candidate is an id of the events: candidates are such as {strangers[0]}, and destinations such as "
            f"{ids['paper'].ids[-1]}. Write both files with the same ids."
        )
    if len(strangers):
        log.info("Candidates that are in no event get cold-start features: %s of them.", f"{len(strangers):,}")
        offered = pa.concat_arrays([strangers, ids["paper"].decode(np.flatnonzero(offers[1:]) + 1).cast(pa.string())])
        table = pa.table({"paper": offered.sort()})
        amend_dataset(store, [Input("", _CANDIDATES, None, lambda: [("papers", table)], sole=True)])
        return survey_queries(store, shards)
    source, time, lists, _ = map(np.concatenate, zip(*samples, strict=True))
    order = np.argsort(time, kind="stable")
    return Survey(count, float(first), float(last), offers, source[order], lists[order])
