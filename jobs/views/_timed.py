"""From a snapshot's events and a block's keys to the engine's history and lists."""

import weakref
from typing import Literal

import numpy as np

from citehop.engine.temporal.timelines import History, Moments, index_events
from citehop.schemas.errors import ViewError
from citehop.schemas.graph import Block, Graph

# An index lasts as long as its events do, so that every fold and view of a job shares it.
_INDEXED: dict[tuple[int, str], History] = {}


def history_of(graph: Graph, direction: Literal["out", "in", "both"] = "out") -> History:
    """The events as they are, turned round, or both ways. The last two need one kind of node."""
    if graph.events is None:
        raise ViewError("Point-in-time views need reads that have times. Ingest a file with a column `time`.")
    source, target, time, repeats = graph.events
    if (key := (id(time), direction)) in _INDEXED:
        return _INDEXED[key]
    weakref.finalize(time, _INDEXED.pop, key, None)
    if direction == "in":
        source, target = target, source
    elif direction == "both":
        source, target = np.c_[source, target].ravel(), np.c_[target, source].ravel()
        time, repeats = time.repeat(2), repeats.repeat(2)
    _INDEXED[key] = index_events(source, target, time, repeats, (graph.n_authors, graph.n_papers))
    return _INDEXED[key]


def key_times(block: Block) -> np.ndarray:
    if block.time is None:
        raise ViewError("Point-in-time views need a time for each pair. Add the pair set with a column `time`.")
    return block.time


def moments(history: History, block: Block) -> Moments:
    """Each list knows only the events that are strictly earlier than both its time and its horizon."""
    firsts = block.list_starts[:-1]
    time = key_times(block)[firsts].astype(np.float64)
    known = np.searchsorted(history.time, time if block.horizon is None else np.minimum(time, block.horizon[firsts]))
    return Moments(block.author[firsts].astype(np.int32), time, known, block.list_starts, block.paper.astype(np.int32))
