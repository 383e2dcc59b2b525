"""The graph that features may see: whole, less some labelled pairs, or before a time."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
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
from citehop.featurestore.periods import period_starts
from citehop.featurestore.relations import Relations
from citehop.featurestore.timeaxis import TimeAxis, load_axis
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary, encode_pairs
from citehop.schemas.errors import StoreError
from citehop.schemas.graph import RELATIONS, Block, Events, Graph
from citehop.schemas.manifest import Dataset, Manifest, PairSet, Snapshot, given_table
from citehop.schemas.tables import ENDS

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


@dataclass(frozen=True, kw_only=True)
class Periods(Groups):
    """The groups of a timed set that spans much history. The latest comes first, since its graph is the fullest."""

    starts: ndarray  # ascending, as places on the time axis
    time_of_row: ndarray
    fullness: ndarray  # by snapshot, its share of the dated edges that the first one has

    def of_keys(self, block: Block) -> ndarray:
        assert block.time is not None
        return self._of_times(block.time)

    def of_rows(self, rows: pa.Table, ids: Vocabularies) -> ndarray:
        return self._of_times(self.time_of_row[rows["row"].to_numpy()])

    def _of_times(self, times: ndarray) -> ndarray:
        return len(self.starts) - self.starts.searchsorted(times, side="right")


def load_graph(files: Files, manifest: Manifest, ids: Vocabularies, snapshot: Snapshot, uses: Collection[str]) -> Graph:
    """The relations of a snapshot, with content, years, events and `described` if `uses` names them."""
    dataset = manifest.dataset
    is_timed = snapshot.before is not None or ("events" in uses and "events" in dataset.inputs)
    axis = load_axis(files, dataset) if is_timed else TimeAxis()
    edges = _load_edges(files, dataset, ids, axis)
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
    if snapshot.before is not None and "years" in dataset.inputs and extras.keys() & _OF_NO_PAPER.keys():
        unborn = _unborn(_years(files, dataset), axis.year_at(snapshot.before), visible.get("reads"))
        for name in extras.keys() & _OF_NO_PAPER.keys():
            extras[name][unborn] = _OF_NO_PAPER[name]
    return replace(relations.graph(shared_ids=dataset.shared_ids), id_hashes=lambda side: ids[side].hashes, **extras)


def load_groups(files: Files, manifest: Manifest, ids: Vocabularies, name: str) -> Groups:
    """The groups follow from the set's pairs and the dataset, so they are dealt again when either changes."""
    pair_set, dataset = manifest.pair_set(name), manifest.dataset
    snapshot = pair_set.snapshot
    is_hidden, is_timed = name in snapshot.without, snapshot.before is not None
    if pair_set.drawn or not (is_hidden or is_timed):
        return Groups([snapshot])
    axis = load_axis(files, dataset) if is_timed else TimeAxis()
    edges = _load_edges(files, dataset, ids, axis)
    if is_timed and (periods := _periods(files, pair_set, axis, edges, dataset.derived)):
        return periods
    if not is_hidden:
        return Groups([snapshot])
    whole = _relations(_earlier(edges, _placed(snapshot.before, axis), dataset.derived), ids, dataset.derived)
    pairs, exposed = _labelled_pairs(files, pair_set, ids), _exposed(whole, edges, pair_set)
    count = crossfit.count_groups(exposed, pairs)
    if count == 1:
        return Groups([snapshot])
    group_of_pair = csr_array((crossfit.deal(exposed, pairs, count), pairs.indices, pairs.indptr), shape=pairs.shape)
    return Groups([snapshot.model_copy(update={"group": (group, count)}) for group in range(count)], group_of_pair)


def _periods(
    files: Files, pair_set: PairSet, axis: TimeAxis, edges: Mapping[str, _Edges], derived: Collection[str]
) -> Periods | None:
    """None if one snapshot serves the whole set."""
    making_reads = [name for name in (("reads", "cites") if "reads" in derived else ("reads",)) if name in edges]
    if not _are_dated(edges, *making_reads):
        return None
    given = np.empty(pair_set.rows)
    for part in pair_set.parts:
        rows = files.read_table(part, ["row", "time"])
        given[rows["row"].to_numpy()] = rows["time"].to_numpy()
    placed = axis.of_keys(given)
    edge_times = np.concatenate([edges[name].time for name in making_reads])
    starts = period_starts(placed, edge_times)
    if len(starts) == 1:
        return None
    # A snapshot's bound is a time as the user wrote it.
    bounds = [float(given[placed == start].min()) for start in starts[::-1]]
    snapshots = [pair_set.snapshot.model_copy(update={"before": bound}) for bound in bounds]
    sizes = np.array([np.count_nonzero(edge_times < start) for start in starts[::-1]])
    return Periods(snapshots, starts=starts, time_of_row=placed, fullness=sizes / sizes[0])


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


def _load_edges(files: Files, dataset: Dataset, ids: Vocabularies, axis: TimeAxis) -> dict[str, _Edges]:
    """By relation, the edges that were given and not derived, with their times placed on the axis."""
    require_memory(_BYTES_PER_EDGE * sum(dataset.rows.get(name, 0) for name in RELATIONS), "Loading this graph")
    tables = {name: given_table(name) if name in dataset.derived else name for name in RELATIONS}
    edges = {
        name: _encode(name, files.read_table(dataset.tables[table]), ids)
        for name, table in tables.items()
        if table in dataset.tables
    }
    return {name: some._replace(time=axis.of_edges(some.time)) for name, some in edges.items()}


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
