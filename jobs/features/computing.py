"""Running views on a snapshot. The store is one consumer of their blocks; scoring on demand is another."""

from collections.abc import Callable, Collection, Iterable, Iterator
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pyarrow as pa

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names
from citehop.featurestore.pairsets import read_part
from citehop.featurestore.shown import load_attributes
from citehop.jobs.features.catalog import Catalog
from citehop.models.strangers import Nodes, known_nodes
from citehop.schemas.errors import ViewError, require_extra
from citehop.schemas.graph import GRAPH_INPUTS, RELATIONS, Block, Graph, is_attribute, is_symbol
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import progress
from citehop.schemas.view import Columns, Producer, View

_FEW_KEYS = 0.05  # for each paper


@dataclass(frozen=True)
class SnapshotContext:
    """The `Context` of a view on a stored snapshot."""

    store: Store
    snapshot: Snapshot
    uses: tuple[str, ...]
    graph: Graph
    device: str
    blocks: Callable[[], Iterable[Block]]
    version: str  # the view's, so that new code does not get arrays that old code fitted
    few_keys: bool

    @property
    def is_whole(self) -> bool:
        return self.snapshot == Snapshot()

    def words(self) -> tuple[Any, np.ndarray]:
        from citehop.jobs.features.words import visible_words  # few jobs need the text model

        return visible_words(self.store.pinned(), self.snapshot, self.graph)

    def keys(self) -> Iterable[Block]:
        return self.blocks()

    def ids(self, side: str) -> pa.Array:
        return self.store.ids[side].ids

    def fitted(self, name: str, params: Any, fit: Callable[[], Columns]) -> Columns:
        return self.store.pinned().fitted(name, params, self.version, self.snapshot, self.uses, fit)


class ViewRunner:
    """Prepares views on one snapshot, loading its graph when the first one needs it."""

    def __init__(
        self,
        store: Store,
        snapshot: Snapshot,
        device: str = "cpu",
        keys: Callable[[], Iterable[Block]] = tuple,
        *,
        few_keys: bool = False,
    ) -> None:
        self._store, self._snapshot, self._device, self._keys = store.pinned(), snapshot, device, keys
        self._few_keys = few_keys
        self._loaded: tuple[set[str], Graph] | None = None
        self._own_content: np.ndarray | None = None

    @classmethod
    def for_pairs(cls, store: Store, pairs: str, device: str = "cpu", snapshot: Snapshot | None = None) -> Self:
        """On a pair set's snapshot, or on that of one of its groups.

        Only a timed set shows its keys, since its candidates are part of the question.
        """
        pair_set = store.manifest.pair_set(pairs)

        def keys() -> Iterator[Block]:
            for number in range(len(pair_set.parts) if "time" in pair_set.key_columns else 0):
                yield read_part(store.files, pair_set, number).block(store.ids, store.time_axis)

        if snapshot is None and pair_set.has_periods:
            snapshot = pair_set.snapshot.model_copy(update={"before": store.groups(pairs).snapshots[0].before})
        few_keys = pair_set.distinct < _FEW_KEYS * store.manifest.dataset.rows.get("papers", 0)
        return cls(store, snapshot or pair_set.snapshot, device, keys, few_keys=few_keys)

    def graph(self, uses: Collection[str] = RELATIONS) -> Graph:
        uses = [name for name in uses if not (is_symbol(name) or is_attribute(name))]  # `context` loads those
        if self._loaded is None or not set(uses) <= self._loaded[0]:
            wanted = {*RELATIONS, *uses, "described"} if self._snapshot.without else {*RELATIONS, *uses}
            self._loaded = (wanted, self._with_own_text_space(self._store.graph(self._snapshot, wanted)))
        return self._loaded[1]

    def _with_own_text_space(self, graph: Graph) -> Graph:
        if graph.content is None or not self._store.manifest.dataset.has_own_text_space(self._snapshot):
            return graph
        if self._own_content is None:
            from citehop.jobs.features.words import content_of_seen_text  # few jobs need the text model

            self._own_content = content_of_seen_text(self._store, graph)
        return replace(graph, content=self._own_content)

    def context(self, uses: tuple[str, ...], version: str = "1") -> SnapshotContext:
        # A view sees only what it declares, so its fingerprint covers all that it can see.
        store, whole = self._store, self.graph(uses)
        named = list(filter(is_attribute, uses))
        attributes = load_attributes(store.files, store.manifest.dataset, self._snapshot, whole, named)
        ids = store.ids
        graph = replace(
            whole.only(uses), described=None, attributes=attributes, users_ids=lambda side: ids[side].objects
        )
        return SnapshotContext(
            self._store, self._snapshot, uses, graph, self._device, self._keys, version, self._few_keys
        )

    def prepare(self, view: View, wanted: Collection[str]) -> Producer:
        """The view's producer, held to its declaration: `view.columns_for(wanted)`, in order, as float32."""
        if view.extra:
            require_extra(view.extra, f"View {view.name!r}")
        context, name, declared = self.context(view.uses, view.version), view.name, view.columns_for(wanted)
        if view.may_edit:
            context = replace(context, graph=_copied(context.graph))
        produce = view.prepare_some(context, declared) if view.prepare_some else view.prepare(context)
        known = self._known_nodes if self._snapshot.without and self._snapshot.before is None else None
        may_edit = view.may_edit

        def checked(block: Block) -> Columns:
            given = _as_known(deepcopy(block) if may_edit else block, known)
            return _checked(name, declared, produce(given), len(block))

        return checked

    @cached_property
    def _known_nodes(self) -> Nodes:
        return known_nodes(self.graph())


class OnDemand:
    """The features of any keys, computed in memory. They equal the materialized ones."""

    def __init__(self, runner: ViewRunner, catalog: Catalog, selection: Selection) -> None:
        self.names = column_names(selection)
        self._selection = selection
        views = [(catalog.view(name), wanted) for name, wanted in catalog.needed(selection).items()]
        self._producers = [(view.name, view.depends, runner.prepare(view, wanted)) for view, wanted in views]

    def __call__(self, block: Block) -> np.ndarray:
        """Shaped (columns, keys)."""
        done: dict[str, Columns] = {}
        for name, depends, produce in self._producers:
            done[name] = produce(_given(block, depends, done))
        return _stacked(self._selection, done)


class SideKeys:
    """A few keys whose features are gathered with one view in memory at a time, and are not stored.

    Preparing a view costs more than computing so few values. So a job that is about to prepare the views for a pair
    set passes these keys along, and they are computed on the side.
    """

    def __init__(self, runner: ViewRunner, catalog: Catalog, make_blocks: Callable[[], list[Block]]) -> None:
        self.runner, self._catalog, self._make_blocks = runner, catalog, make_blocks
        self.done: dict[str, list[Columns]] = {}  # view → the columns computed so far, for each block

    @cached_property
    def blocks(self) -> list[Block]:
        return self._make_blocks()

    def compute(self, name: str, wanted: Collection[str], produce: Producer | None = None) -> None:
        """Compute these columns of one view, with their producer on `runner` if that is at hand."""
        earlier = self.done.get(name, [{} for _ in self.blocks])
        missing = [column for column in wanted if any(column not in columns for columns in earlier)]
        if not missing:
            return
        view = self._catalog.view(name)
        for dependency in view.depends:
            self.compute(dependency, self._catalog.record(dependency).columns)
        given = [_given(block, view.depends, self._of_block(number)) for number, block in enumerate(self.blocks)]
        computed = map_in_threads(produce or self.runner.prepare(view, missing), given)
        self.done[name] = [{**old, **new} for old, new in zip(earlier, computed, strict=True)]

    def features(self, selection: Selection) -> np.ndarray:
        """What `OnDemand` would give for the blocks in turn, shaped (columns, keys)."""
        for name, wanted in progress(list(self._catalog.needed(selection).items()), "features", unit="views"):
            self.compute(name, wanted)
        return np.hstack([_stacked(selection, self._of_block(number)) for number in range(len(self.blocks))])

    def _of_block(self, number: int) -> dict[str, Columns]:
        return {name: by_block[number] for name, by_block in self.done.items()}


def stored_inputs(store: Store, pairs: str, view: View) -> Callable[[int], Columns]:
    """From the number of a pair set's part to the stored columns of the views that this one depends on."""
    files, manifest = store.files, store.manifest
    given = [(manifest.features[pairs][other].parts, list(manifest.views[other].columns)) for other in view.depends]

    def read(number: int) -> Columns:
        tables = [files.read_table(parts[number], columns) for parts, columns in given]
        return {column: table[column].to_numpy() for table in tables for column in table.column_names}

    return read


def _copied(graph: Graph) -> Graph:
    return replace(graph, **{name: deepcopy(getattr(graph, name)) for name in (*GRAPH_INPUTS, "relations")})


def _as_known(block: Block, known: Nodes | None) -> Block:
    """A node that is known only through hidden edges becomes an unknown id, so that no view can tell the two apart."""
    if known is None:
        return block
    return replace(
        block, author=block.author * known.authors[block.author], paper=block.paper * known.papers[block.paper]
    )


def _given(block: Block, depends: tuple[str, ...], done: dict[str, Columns]) -> Block:
    features = {column: values for view in depends for column, values in done[view].items()}
    return replace(block, features=features) if features else block


def _stacked(selection: Selection, done: dict[str, Columns]) -> np.ndarray:
    values = [done[view][column] for view, columns in selection.items() for column in columns]
    return np.concatenate(values).reshape(len(values), len(values[0]))  # much quicker than `np.stack`


def _checked(view: str, declared: list[str], given: Columns, length: int) -> Columns:
    if not hasattr(given, "keys"):
        raise ViewError(f"View {view!r} must return a dict of columns, not {type(given).__name__}.")
    if set(given.keys()) != set(declared):
        odd = sorted(map(str, set(given.keys()) ^ set(declared)))
        raise ViewError(f"View {view!r} does not return the columns that it declares; these differ: {', '.join(odd)}.")
    columns = {}
    for name in declared:
        try:
            columns[name] = np.ascontiguousarray(given[name], np.float32)
        except (TypeError, ValueError) as error:
            raise ViewError(f"Column {name!r} of view {view!r} is not numeric: {error}") from None
        if columns[name].shape != (length,):
            raise ViewError(f"Column {name!r} of view {view!r} has shape {columns[name].shape} for {length} keys.")
    return columns
