"""The features of candidate lists, from the same views as any pair set's."""

from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.featurestore.pairsets import write_pair_set
from citehop.featurestore.queries import Queries
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.features.materializing import materialize_views
from citehop.models.candidates import distinct_lists
from citehop.models.fusion import Fusion, Panel
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import RELATIONS, Block, Events, Graph
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import log

KEPT = "ranked"
"""The pair set that holds some of the ranked lists, for SQL."""

_BLOCK_KEYS = 1 << 15  # a block's features then stay in the processor's cache


@dataclass(frozen=True)
class EventFeatures:
    """A selection of columns, with the store that has their views and the events that every fold shares."""

    store: Store
    catalog: Catalog
    selection: Selection
    events: Events

    def of_kind(self, kind: str) -> list[str]:
        return [view for view in self.selection if self.catalog.settings.get(view, {}).get("kind") == kind]

    def without(self, kind: str) -> "EventFeatures":
        """Less the views of a kind, and those that depend on them."""
        gone = set(self.of_kind(kind))
        kept = (view for view in self.selection if gone.isdisjoint(self.catalog.with_dependencies([view])))
        return replace(self, selection={view: self.selection[view] for view in kept})

    def prepare(self, before: float, offered: Callable[[], Iterable[Queries]] = tuple) -> OnDemand:
        """Graph views see the events earlier than `before`, and `offers` sees the lists `offered`."""
        events = self.events

        class SharingEvents(ViewRunner):
            def graph(self, uses: Collection[str] = RELATIONS) -> Graph:
                return replace(super().graph(set(uses) - {"events"}), events=events)

        def keys() -> Iterator[Block]:
            """As a pair set holds them: a candidate that a list names twice is offered once."""
            return (block for queries in offered() for _, block, _ in blocks(queries))

        runner = SharingEvents(self.store, Snapshot(before=before), keys=keys)
        return OnDemand(runner, self.catalog, self.selection)

    def keep(self, pieces: Iterable[Queries], count: int, before: float) -> None:
        """Store the first `count` lists as the pair set `ranked`, with their features."""
        store, ids = self.store, self.store.ids
        if (held := store.manifest.pairs.get(KEPT)) and not held.drawn:
            log.info("Your own pair set is named %r, so no ranked lists are kept.", KEPT)
            return

        def rows() -> Iterator[pa.Table]:
            seen = 0
            for queries in pieces:
                source, time, lists, _ = queries.take(slice(count - seen))
                query, place = np.nonzero(lists * (source > 0)[:, None])  # without padding or unknown sources
                keys = {
                    "author": ids["author"].decode(source[query]),
                    "paper": ids["paper"].decode(lists[query, place]),
                }
                if len(query):
                    yield pa.table({**keys, "time": time[query], "query": query + seen})
                seen += len(source)
                if seen >= count:
                    break

        tables = rows()
        if count and (first := next(tables, None)) is not None:
            with store.editing() as draft:
                kept = write_pair_set(
                    store.files, draft.dataset, KEPT, chain([first], tables), ids, Snapshot(before=before)
                )
                draft.pairs[KEPT] = kept.model_copy(update={"origin": fingerprint(kept.parts), "drawn": True})
            materialize_views(store, self.catalog, self.selection, KEPT)


def blocks(queries: Queries) -> Iterator[tuple[np.ndarray, Block, np.ndarray]]:
    """Blocks of distinct keys, with the rows of `queries` that each holds, and each candidate's key in it.

    Padding has no key, and what stands in its place means nothing. A list of nothing but padding is left out.
    """
    by_source = np.argsort(queries.source, kind="stable")
    by_source = by_source[np.count_nonzero(queries.lists, 1)[by_source] > 0]
    size = max(_BLOCK_KEYS // queries.lists.shape[1], 1)
    for start in range(0, len(by_source), size):
        rows = by_source[start : start + size]
        source, time, lists, horizon = queries.take(rows)
        distinct, order = distinct_lists(lists)
        present = distinct > 0
        keys = np.empty(lists.shape, np.int32)
        np.put_along_axis(keys, order, present.cumsum(dtype=np.int32).reshape(lists.shape) - 1, 1)
        sizes = present.sum(1)
        source, time, query, horizon = (column.repeat(sizes) for column in (source, time, rows, horizon))
        yield rows, Block(source, distinct[present], time, query, horizon=horizon), keys


def score_lists(compute: OnDemand, model: Fusion | Panel, queries: Queries) -> dict[str, np.ndarray]:
    """Scores shaped as the lists are, by each part of the model; the last is the model's own."""
    scores: dict[str, np.ndarray] = {}
    for rows, block, keys in blocks(queries):
        for name, values in model.scores(compute(block), block.list_starts).items():
            if name not in scores:
                scores[name] = np.zeros(queries.lists.shape)
            scores[name][rows] = values[keys]
    return scores
