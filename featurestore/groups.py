"""Which snapshot each row of a pair set sees: by cross-fitted group, by period of time, or both."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore import crossfit
from citehop.featurestore.edges import GivenEdges, load_years, placed
from citehop.featurestore.files import Files
from citehop.featurestore.matrices import given_relations
from citehop.featurestore.periods import Timeline
from citehop.featurestore.relations import Relations
from citehop.featurestore.snapshots import exposed_relations, labelled_pairs
from citehop.featurestore.timeaxis import PLAIN, TimeAxis, load_axis
from citehop.featurestore.vocabulary import Vocabularies, encode_pairs, load_vocabularies
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.manifest import Dataset, Manifest, PairSet, Snapshot, relation_table

_TYPICAL_SHARE = 0.1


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
        return self.of_keys(Block(*encode_pairs(ids, rows)))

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


def load_groups(files: Files, manifest: Manifest, ids: Vocabularies, name: str) -> Groups:
    """The groups follow from the set's rows and the dataset, so they are dealt again when either changes."""
    pair_set, dataset = manifest.pair_set(name), manifest.dataset
    snapshot = pair_set.snapshot
    is_hidden, is_timed = name in snapshot.without, snapshot.before is not None
    if pair_set.drawn or not (is_hidden or is_timed):
        return Groups([snapshot])
    axis = load_axis(files, dataset) if is_timed else TimeAxis()
    edges = GivenEdges(files, dataset, ids, axis)
    groups = Groups([snapshot])
    if is_hidden:
        whole = given_relations(files, manifest, ids, edges, placed(snapshot.before, axis))
        groups = _cross_fitted(
            snapshot, exposed_relations(whole, edges, pair_set), labelled_pairs(files, pair_set, ids)
        )
    return _by_period(files, manifest, name, groups, axis, edges) if is_timed else groups


def _cross_fitted(snapshot: Snapshot, exposed: Relations, pairs: csr_array) -> Groups:
    count = crossfit.count_groups(exposed, pairs)
    if count == 1:
        return Groups([snapshot])
    group_of_pair = csr_array((crossfit.deal(exposed, pairs, count), pairs.indices, pairs.indptr), shape=pairs.shape)
    return Groups([snapshot.model_copy(update={"group": (group, count)}) for group in range(count)], group_of_pair)


def _by_period(
    files: Files, manifest: Manifest, name: str, groups: Groups, axis: TimeAxis, edges: GivenEdges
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
    read_times = np.sort(np.concatenate([edges.of(own).time for own in making_reads]))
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
    edges = GivenEdges(files, dataset, load_vocabularies(files, dataset), axis)
    timeline = _timeline(files, dataset, axis, edges)
    axis, as_of = timeline.axis, timeline.as_of(timeline.axis.of_keys(times), pair_set.period)
    dates = pa.nulls(len(times), pa.timestamp("us"))
    if axis.unit != PLAIN:
        dates = pa.array(np.round(axis.as_seconds(as_of) * 1e6).astype("datetime64[us]"))
    return pa.table({"time": times, "as_of": as_of, "date": dates})


def _timeline(files: Files, dataset: Dataset, axis: TimeAxis, edges: GivenEdges) -> Timeline:
    def distinct(arrays: list[ndarray]) -> ndarray:
        values = np.unique(np.concatenate([np.zeros(0), *arrays]))
        return values[~np.isnan(values)]

    years = distinct([load_years(files, dataset)] if "years" in dataset.inputs else [])
    edge_times = distinct([edges.of(name).time for name in RELATIONS if edges.are_dated(name)])
    dated = {symbol: own.times for symbol, own in dataset.relations.items() if own.times and symbol in dataset.inputs}

    def times_of(symbol: str, own_axis: TimeAxis) -> ndarray:
        return own_axis.of_edges(files.read_table(dataset.tables[relation_table(symbol)], ["time"])["time"].to_numpy())

    if dated and not len(edge_times):  # then these alone give the times a meaning
        axis = axis.joined(trait for traits in dated.values() for trait in traits)
        return Timeline(axis, distinct([times_of(symbol, axis) for symbol in dated]), years)
    axes = {symbol: axis.joined(traits) for symbol, traits in dated.items()}
    declared = [Timeline(own, distinct([times_of(symbol, own)]), years) for symbol, own in axes.items()]
    return Timeline(axis, edge_times, years, declared)
