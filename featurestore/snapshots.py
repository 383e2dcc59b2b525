"""The graph that features may see: whole, less some labelled pairs, or before a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array, triu

from citehop.engine.threads import map_in_threads
from citehop.featurestore import crossfit
from citehop.featurestore.budgets import require_memory
from citehop.featurestore.files import Files
from citehop.featurestore.periods import Timeline
from citehop.featurestore.relationgraphs import SnapshotRelations
from citehop.featurestore.relations import Relations
from citehop.featurestore.shown import not_yet_arrived
from citehop.featurestore.timeaxis import PLAIN, TimeAxis, load_axis
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary, encode_pairs, load_vocabularies
from citehop.schemas.errors import StoreError
from citehop.schemas.graph import RELATIONS, Block, Events, Graph, is_symbol
from citehop.schemas.manifest import Dataset, Manifest, PairSet, Snapshot, given_table, relation_table
from citehop.schemas.tables import ENDS

_TYPICAL_SHARE = 0.1
_PIECE_ROWS = 1 << 21
_BYTES_PER_EDGE = 80  # at the peak of loading
_OF_NO_PAPER = {"content": 0, "years": np.nan, "described": False}  # what a graph says of a paper that it lacks


class _Edges(NamedTuple):
    source: ndarray
    target: ndarray
    repeats: ndarray
    time: ndarray  # NaN where unknown

    def where(self, kept: ndarray) -> "_Edges":
        return _Edges(*(column[kept] for column in self))


@dataclass(frozen=True)
class Groups:
    """The snapshots that the rows of a pair set see. A large labelled set is dealt by its pairs into several."""

    snapshots: list[Snapshot]
    _group_of_pair: csr_array | None = None

    def of_keys(self, block: Block) -> ndarray:
        """For each of these keys of the set, the number of its snapshot."""
        if self._group_of_pair is None or not len(block):
            return np.zeros(len(block), np.int8)
        return self._group_of_pair[block.author, block.paper]

    def of_rows(self, rows: pa.Table, ids: Vocabularies) -> ndarray:
        """Likewise for rows of the set, given as `row`, `author` and `paper`."""
        return self.of_keys(Block(ids["author"].encode(rows["author"]), ids["paper"].encode(rows["paper"])))

    @property
    def typical(self) -> int:
        """The number of the snapshot that stands for the set where only one can."""
        return 0

    def may_see_typical(self, rows: pa.Table, ids: Vocabularies) -> ndarray:
        """A mask of the rows whose labels that snapshot does not give away."""
        return self.of_rows(rows, ids) == 0


@dataclass(frozen=True, kw_only=True)
class Periods(Groups):
    """The groups of a timed set whose rows see the graph at several times. The latest, and so fullest, comes first.

    If the set's pairs must also leave reads that have no dates, each period may be cross-fitted in turn.
    """

    starts: ndarray  # ascending, as places on the time axis: the earliest time of a row in each period
    time_of_row: ndarray
    fullness: ndarray  # by snapshot, its share of the dated reads that the first one has

    def of_keys(self, block: Block) -> ndarray:
        assert block.time is not None
        period = len(self.starts) - self.starts.searchsorted(block.time, side="right")
        return period * self._groups_in_period + super().of_keys(block)

    def of_rows(self, rows: pa.Table, ids: Vocabularies) -> ndarray:
        author, paper = encode_pairs(ids, rows)
        return self.of_keys(Block(author, paper, self.time_of_row[rows["row"].to_numpy()]))

    @cached_property
    def typical(self) -> int:
        """The latest snapshot may serve very few rows, so it is the latest that a tenth of them could see."""
        time = np.quantile(self.time_of_row, 1 - _TYPICAL_SHARE, method="lower")
        return int(len(self.starts) - self.starts.searchsorted(time, side="right")) * self._groups_in_period

    def may_see_typical(self, rows: pa.Table, ids: Vocabularies) -> ndarray:
        group = self.of_rows(rows, ids)
        return (group <= self.typical) & (group % self._groups_in_period == 0)

    @property
    def _groups_in_period(self) -> int:
        return len(self.snapshots) // len(self.starts)


KeptEdges = dict[tuple[str, str, TimeAxis], _Edges]
"""Loaded edges, by their table, the ids and the axis, from which any number of snapshots can be cut."""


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
    is_timed = snapshot.before is not None or ("events" in uses and "events" in dataset.inputs)
    axis = load_axis(files, dataset) if is_timed else TimeAxis()
    edges = _load_edges(files, dataset, ids, axis, kept)
    visible = _earlier(edges, _placed(snapshot.before, axis), dataset.derived)
    whole = _relations(visible, ids, dataset.derived)
    relations, events = whole, edges.get("reads")
    for name in snapshot.without:
        if name not in manifest.pairs:
            raise StoreError(f"This snapshot hides the pair set {name!r}, which was dropped. Add it again.")
        pair_set = manifest.pairs[name]
        pairs, exposed = _labelled_pairs(files, pair_set, ids), _exposed(whole, edges, pair_set)
        is_one_group = snapshot.group is not None and name == snapshot.without[-1]
        if snapshot.group is not None and is_one_group:
            pairs = crossfit.pairs_of_group(exposed, pairs, *snapshot.group)
        if exposed.reads.nnz:
            relations = relations.without_given(pairs, by_row=snapshot.by_row)
            if events is not None and "events" in uses and len(events.time):
                events = events.where(pairs[events.source, events.target] == 0)
        if exposed.wrote.nnz:
            # An outer holdout cannot be cut into groups, so a large one hides as little as it can.
            is_sparing = not (is_one_group or pair_set.drawn) and crossfit.is_large(exposed, pairs)
            relations = relations.without_citations(pairs) if is_sparing else relations.without_citing_papers(pairs)
    extras: dict[str, Any] = {}
    if "content" in uses and "content" in dataset.tables:
        extras["content"] = _content(files.read_table(dataset.tables["content"]), ids["paper"])
    if "years" in uses and "years" in dataset.inputs:
        extras["years"] = _years(files, dataset)
    if "events" in uses and events is not None and "events" in dataset.inputs:
        extras["events"] = _events(events, _placed(snapshot.events_before, axis))
    if "described" in uses:
        extras["described"] = _described(files, dataset, ids["paper"])
    graph = relations.graph(shared_ids=dataset.shared_ids)
    if of_papers := extras.keys() & _OF_NO_PAPER.keys():
        is_absent = not_yet_arrived(files, dataset, snapshot, graph)
        if snapshot.before is not None and "years" in dataset.inputs:
            is_absent |= _unborn(_years(files, dataset), axis.year_at(snapshot.before), visible.get("reads"))
        for name in of_papers:
            extras[name][is_absent] = _OF_NO_PAPER[name]
    graph = replace(graph, id_hashes=lambda side: ids[side].hashes, **extras)
    if not dataset.relations:
        return graph
    described = partial(_described, files, dataset, ids["paper"])
    load = SnapshotRelations(files, dataset, ids, snapshot, graph, described).load
    return replace(graph, relations=load(frozenset(filter(is_symbol, uses))), load_relations=load)


def load_groups(files: Files, manifest: Manifest, ids: Vocabularies, name: str) -> Groups:
    """The groups follow from the set's rows and the dataset, so they are dealt again when either changes."""
    pair_set, dataset = manifest.pair_set(name), manifest.dataset
    snapshot = pair_set.snapshot
    is_hidden, is_timed = name in snapshot.without, snapshot.before is not None
    if pair_set.drawn or not (is_hidden or is_timed):
        return Groups([snapshot])
    axis = load_axis(files, dataset) if is_timed else TimeAxis()
    edges = _load_edges(files, dataset, ids, axis)
    groups = Groups([snapshot])
    if is_hidden:
        whole = _relations(_earlier(edges, _placed(snapshot.before, axis), dataset.derived), ids, dataset.derived)
        groups = _cross_fitted(snapshot, _exposed(whole, edges, pair_set), _labelled_pairs(files, pair_set, ids))
    return _by_period(files, manifest, name, groups, axis, edges) if is_timed else groups


def _cross_fitted(snapshot: Snapshot, exposed: Relations, pairs: csr_array) -> Groups:
    count = crossfit.count_groups(exposed, pairs)
    if count == 1:
        return Groups([snapshot])
    group_of_pair = csr_array((crossfit.deal(exposed, pairs, count), pairs.indices, pairs.indptr), shape=pairs.shape)
    return Groups([snapshot.model_copy(update={"group": (group, count)}) for group in range(count)], group_of_pair)


def _by_period(
    files: Files, manifest: Manifest, name: str, groups: Groups, axis: TimeAxis, edges: Mapping[str, _Edges]
) -> Groups:
    """Each of a timed set's `groups`, as of each time at which some of its rows see the graph."""
    pair_set, dataset = manifest.pairs[name], manifest.dataset
    timeline, time_of_row = _timeline(files, dataset, axis, edges), axis.of_keys(times_of_rows(files, pair_set))
    times = np.unique(time_of_row)
    as_of = timeline.as_of(timeline.axis.of_keys(times), pair_set.period)
    bounds = timeline.snapshot_bounds(np.unique(as_of), name)
    snapshots = [
        snapshot.model_copy(update={"before": float(bound)}) for bound in bounds[::-1] for snapshot in groups.snapshots
    ]
    if len(bounds) == 1:
        return replace(groups, snapshots=snapshots)
    making_reads = ("reads", "cites") if "reads" in dataset.derived else ("reads",)
    read_times = np.sort(np.concatenate([np.zeros(0), *(edges[own].time for own in making_reads if own in edges)]))
    sizes = read_times.searchsorted([snapshot.before or 0 for snapshot in snapshots])
    fullness = sizes / sizes[0] if sizes[0] else np.ones(len(sizes))
    starts = times[as_of.searchsorted(bounds)]
    return Periods(snapshots, groups._group_of_pair, starts=starts, time_of_row=time_of_row, fullness=fullness)


def times_of_rows(files: Files, pair_set: PairSet) -> ndarray:
    """A timed set's times as they were given, in the input's order."""
    given = np.empty(pair_set.rows)
    for part in pair_set.parts:
        rows = files.read_table(part, ["row", "time"])
        given[rows["row"].to_numpy()] = rows["time"].to_numpy()
    return given


def snapshots_table(files: Files, manifest: Manifest, name: str) -> pa.Table:
    """For SQL: each `time` of a timed set, and the bound of the graph that its rows see, as a number and a date."""
    pair_set, dataset = manifest.pairs[name], manifest.dataset
    axis, times = load_axis(files, dataset), np.unique(times_of_rows(files, pair_set))
    edges = _load_edges(files, dataset, load_vocabularies(files, dataset), axis)
    timeline = _timeline(files, dataset, axis, edges)
    axis, as_of = timeline.axis, timeline.as_of(timeline.axis.of_keys(times), pair_set.period)
    dates = pa.nulls(len(times), pa.timestamp("us"))
    if axis.unit != PLAIN:
        dates = pa.array(np.round(axis.as_seconds(as_of) * 1e6).astype("datetime64[us]"))
    return pa.table({"time": times, "as_of": as_of, "date": dates})


def _timeline(files: Files, dataset: Dataset, axis: TimeAxis, edges: Mapping[str, _Edges]) -> Timeline:
    def distinct(arrays: list[ndarray]) -> ndarray:
        values = np.unique(np.concatenate([np.zeros(0), *arrays]))
        return values[~np.isnan(values)]

    years = distinct([_years(files, dataset)] if "years" in dataset.inputs else [])
    edge_times = distinct([some.time for some in edges.values()])
    dated = {symbol: own.times for symbol, own in dataset.relations.items() if own.times and symbol in dataset.inputs}

    def times_of(symbol: str, own_axis: TimeAxis) -> ndarray:
        return own_axis.of_edges(files.read_table(dataset.tables[relation_table(symbol)], ["time"])["time"].to_numpy())

    if dated and not len(edge_times):  # then these alone give the times a meaning
        axis = axis.joined(trait for traits in dated.values() for trait in traits)
        return Timeline(axis, distinct([times_of(symbol, axis) for symbol in dated]), years)
    axes = {symbol: axis.joined(traits) for symbol, traits in dated.items()}
    declared = [Timeline(own, distinct([times_of(symbol, own)]), years) for symbol, own in axes.items()]
    return Timeline(axis, edge_times, years, declared)


def derived_tables(tables: Mapping[str, pa.Table], derived: Collection[str]) -> dict[str, Iterator[pa.Table]]:
    """The derived relations of the whole graph as SQL shows them, with their given edges, in pieces.

    Each author reads what each of their papers cites, so the whole of `reads` is several times the size of its sources.
    """
    if not derived:
        return {}
    ids = {side: Vocabulary(tables[f"{side}s"][side]) for side in ("author", "paper")}
    edges = {name: _encode(name, tables[name], ids) for name in RELATIONS if name in tables}
    relations = _relations(edges, ids, derived)
    # Rows are sorted, so those of author i start at position i.
    everyone = np.arange(len(ids["author"]) + 1)
    given_rows = {
        name: (tables[name], np.searchsorted(edges[name].source, everyone)) for name in derived if name in tables
    }

    def rows_of(name: str, authors: slice, matrix: csr_array, given: csr_array) -> pa.Table:
        entries = (matrix - matrix.multiply(given != 0)) if given.nnz else matrix
        entries.sort_indices()
        first, second = entries.tocoo().coords
        ends = zip(ENDS[name].items(), (first + authors.start, second), strict=True)
        columns = {column: ids[side].decode(indices) for (column, side), indices in ends}
        counts, times = entries.data.astype(np.int64), pa.nulls(entries.nnz, pa.float64())
        rows = pa.table({**columns, "count": counts, "time": times})
        if name not in given_rows:
            return rows
        table, starts = given_rows[name]
        in_order = [(column, "ascending") for column in (*ENDS[name], "time")]
        own = table[starts[authors.start] : starts[authors.stop]]
        return pa.concat_tables([own, rows.cast(table.schema)]).sort_by(in_order)

    def reads_of(authors: slice) -> pa.Table:
        some = replace(relations, reads=relations.reads[authors], wrote=relations.wrote[authors])
        return rows_of("reads", authors, some.all_reads(), some.reads)

    def coauthors() -> Iterator[pa.Table]:
        together = triu(replace(relations, derived=["coauthors"]).graph().coauthors, format="csr")
        given = relations.coauthors + relations.coauthors.T
        yield rows_of("coauthors", slice(0, len(ids["author"])), together, given)

    reads_before = np.r_[0, np.cumsum(relations.wrote @ np.diff(relations.cites.indptr).astype(np.float64))]
    starts = np.unique(np.r_[0, np.flatnonzero(np.diff(reads_before // _PIECE_ROWS)), len(ids["author"])]).tolist()
    pieces = {"reads": map_in_threads(reads_of, [slice(*ends) for ends in pairwise(starts)]), "coauthors": coauthors()}
    return {name: pieces[name] for name in derived}


def _load_edges(
    files: Files, dataset: Dataset, ids: Vocabularies, axis: TimeAxis, kept: KeptEdges | None = None
) -> dict[str, _Edges]:
    """By relation, the edges that were given and not derived, with their times placed on the axis."""
    require_memory(_BYTES_PER_EDGE * sum(dataset.rows.get(name, 0) for name in RELATIONS), "Loading this graph")
    kept = {} if kept is None else kept

    def load(relation: str, file: str) -> _Edges:
        if (key := (file, dataset.inputs["ids"], axis)) not in kept:
            some = _encode(relation, files.read_table(file), ids)
            kept[key] = some._replace(time=axis.of_edges(some.time))
        return kept[key]

    tables = {name: given_table(name) if name in dataset.derived else name for name in RELATIONS}
    return {name: load(name, dataset.tables[table]) for name, table in tables.items() if table in dataset.tables}


def _encode(relation: str, table: pa.Table, ids: Vocabularies) -> _Edges:
    source, target = (ids[side].encode(table[column]) for column, side in ENDS[relation].items())
    return _Edges(source, target, table["count"].to_numpy().astype(np.float32), table["time"].to_numpy())


def _are_dated(edges: Mapping[str, _Edges], *relations: str) -> bool:
    return any(not np.isnan(edges[name].time).all() for name in relations if name in edges)


def _placed(bound: float | None, axis: TimeAxis) -> float | None:
    return None if bound is None else axis.of_key(bound)


def _years(files: Files, dataset: Dataset) -> ndarray:
    years = files.read_table(dataset.tables["papers"], ["year"])["year"]
    return np.r_[np.nan, years.to_numpy()].astype(np.float32)


def _unborn(years: ndarray, this_year: float | None, reads: _Edges | None) -> ndarray:
    """A mask of the papers that may not exist yet. One of this year does if somebody has read it by now."""
    if this_year is None:
        return np.zeros(len(years), bool)
    was_read = np.zeros(len(years), bool)
    if reads is not None:
        was_read[reads.target[~np.isnan(reads.time)]] = True
    return (years > this_year) | ((years == this_year) & ~was_read)


def _earlier(edges: Mapping[str, _Edges], before: float | None, derived: Collection[str]) -> Mapping[str, _Edges]:
    """A relation with no dates at all stays. An undated edge among dated ones may lie in the future, so it goes."""
    if before is None:
        return edges
    visible = {}
    for name, some in edges.items():
        is_dated = _are_dated(edges, name) or (name in derived and _are_dated(edges, "wrote", "cites"))
        visible[name] = some.where(some.time < before) if is_dated else some
    return visible


def _exposed(relations: Relations, edges: Mapping[str, _Edges], pair_set: PairSet) -> Relations:
    """The relations that would give the set's labels away. From a timed set, time alone hides whatever has a date."""
    if "time" not in pair_set.key_columns:
        return relations
    nothing = csr_array(relations.reads.shape, dtype=np.float32)
    return replace(
        relations,
        reads=nothing if _are_dated(edges, "reads") else relations.reads,
        wrote=nothing if _are_dated(edges, "wrote", "cites") else relations.wrote,
    )


def _labelled_pairs(files: Files, pair_set: PairSet, ids: Vocabularies) -> csr_array:
    """How many rows each pair has, whatever their labels."""
    rows = (files.read_table(part, ["author", "paper"]) for part in pair_set.parts)
    encoded = [encode_pairs(ids, some) for some in rows]
    author, paper = (np.concatenate(side) for side in zip(*encoded, strict=True))
    shape = (len(ids["author"]), len(ids["paper"]))
    return csr_array((np.ones(len(author), np.float32), (author, paper)), shape=shape)


def _relations(edges: Mapping[str, _Edges], ids: Vocabularies, derived: Collection[str]) -> Relations:
    return Relations(**{name: _matrix(name, edges.get(name), ids) for name in RELATIONS}, derived=derived)


def _matrix(relation: str, edges: _Edges | None, ids: Vocabularies) -> csr_array:
    source_side, target_side = ENDS[relation].values()
    shape = (len(ids[source_side]), len(ids[target_side]))
    if edges is None:
        return csr_array(shape, dtype=np.float32)
    if source_side == target_side:
        edges = edges.where(edges.source != edges.target)
    return csr_array((edges.repeats, (edges.source, edges.target)), shape=shape)


def _content(table: pa.Table, papers: Vocabulary) -> ndarray:
    vectors = pc.list_flatten(table["vector"]).to_numpy().reshape(len(table), -1)
    content = np.zeros((len(papers), vectors.shape[1]), np.float32)
    content[papers.encode(table["paper"])] = vectors
    return content


def _described(files: Files, dataset: Dataset, papers: Vocabulary) -> ndarray:
    records = files.read_table(dataset.tables["papers"], ["title", "year"])
    described = np.r_[False, pc.or_(records["title"].is_valid(), records["year"].is_valid()).to_numpy()]
    if "content" in dataset.tables:
        described[papers.encode(files.read_table(dataset.tables["content"], ["paper"])["paper"])] = True
    return described


def _events(reads: _Edges, before: float | None) -> Events:
    chosen = np.flatnonzero(reads.time < (np.inf if before is None else before))
    order = chosen[np.argsort(reads.time[chosen], kind="stable")]
    return Events(reads.source[order], reads.target[order], reads.time[order], reads.repeats[order])
