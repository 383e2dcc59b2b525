"""Whether candidates lie in the graph as the training pairs do. Their scores alone may not show it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.engine.sparse.csr import row_degrees
from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.groups import Groups, Periods
from citehop.featurestore.vocabulary import encode_pairs
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.pairs.baselines import BASELINES
from citehop.models.calibration import matching_factors
from citehop.models.drift import beyond_chance, effective_rows, feature_drift, label_weights
from citehop.models.non_edges import octaves
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.training import DEFAULT_SEED

MAX_GRAPH_MISFIT = 0.07
SAMPLE_ROWS = 20_000


def sample_rows(eligible: ndarray) -> ndarray:
    """A mask of at most `SAMPLE_ROWS` of the rows that are `eligible`."""
    rows, chosen = np.flatnonzero(eligible), np.zeros(len(eligible), bool)
    chosen[np.random.default_rng(DEFAULT_SEED).choice(rows, min(len(rows), SAMPLE_ROWS), replace=False)] = True
    return chosen


def sample_pairs(store: Store, pairs: str, eligible: ndarray) -> pa.Table:
    """The author and paper of such a sample of a pair set's rows."""
    chosen = sample_rows(eligible)

    def chosen_of(part: str) -> pa.Table:
        rows = store.files.read_table(part, ["row", "author", "paper"])
        return rows.filter(chosen[rows["row"].to_numpy()])

    return pa.concat_tables(map_in_threads(chosen_of, store.manifest.pairs[pairs].parts))


def graph_misfit(store: Store, catalog: Catalog, model: Model, pairs: str, sample: pa.Table, share: float) -> float:
    """How far the sample's popularity or common neighbours are from the training pairs' at that share, from 0 to 1.

    Negatives that were picked for looking plausible score like positives, but are more popular than either kind.
    """
    manifest, source = store.manifest, next(iter(model.trained_on))
    if source not in manifest.pairs or manifest.snapshot_inputs(manifest.pairs[source].snapshot, ()) is None:
        return 0.0
    groups = {name: store.groups(name) for name in (source, pairs)}
    if (snapshot := _hiding_both([own.snapshots[own.typical] for own in groups.values()])) is None:
        return 0.0
    trained = store.files.read_table(model.files["oof"]).filter(pc.field("pairs") == source)
    if isinstance(groups[source], Periods) and len(trained) != manifest.pairs[source].rows:
        return 0.0  # the set was replaced, so the times of the rows that were trained on are gone
    trained = _of_typical_group(store, groups[source], trained)
    trained = trained.filter(sample_rows(np.ones(len(trained), bool)))
    scored = _of_typical_group(store, groups[pairs], sample)

    described, kinds = _describe(store, catalog, snapshot, trained, scored)
    is_trained = np.arange(len(kinds)) < len(trained)
    # Many people draw their negatives among the papers that have a reader, and that does no harm.
    has_reader = described[:, 0] > 0
    before, now = is_trained & has_reader, ~is_trained & has_reader
    labels = trained["label"].to_numpy()[has_reader[is_trained]]
    if labels.all() or not labels.any() or not now.any():
        return 0.0
    # Nor does asking about other kinds of author, for which the calibration allows.
    weights = label_weights(trained["label"].to_numpy(), share)[has_reader[is_trained]]
    weights *= matching_factors(kinds[before], weights, kinds[now])[kinds[before]]
    distance = feature_drift(described[before], weights, described[now]).max()
    return beyond_chance(distance, now.sum(), effective_rows(weights))


def _hiding_both(snapshots: list[Snapshot]) -> Snapshot | None:
    """One graph for both samples, since a tenth fewer edges alone would look like drift. None if there is none."""
    grouped = [snapshot for snapshot in snapshots if snapshot.group is not None]
    if len(grouped) > 1:
        return None
    last = grouped[0].without if grouped else ()
    others = dict.fromkeys(name for snapshot in snapshots for name in snapshot.without if name not in last)
    times = [snapshot.before for snapshot in snapshots if snapshot.before is not None]
    return Snapshot(
        without=(*others, *last),
        group=grouped[0].group if grouped else None,
        before=min(times, default=None),
        by_row=any(snapshot.by_row for snapshot in snapshots),
    )


def _of_typical_group(store: Store, groups: Groups, rows: pa.Table) -> pa.Table:
    return rows.filter(groups.may_see_typical(rows, store.ids))


def _describe(store: Store, catalog: Catalog, snapshot: Snapshot, *tables: pa.Table) -> tuple[ndarray, ndarray]:
    """For the tables' rows in turn: popularity and common neighbours, and the octave of the author's reads."""
    keys, runner = np.hstack([np.stack(encode_pairs(store.ids, rows)) for rows in tables]), ViewRunner(store, snapshot)
    distinct, key_of_row = np.unique(keys, axis=1, return_inverse=True)
    describe = OnDemand(runner, catalog, {BASELINES: ["popularity", "common_neighbours"]})
    described = describe(Block(*np.ascontiguousarray(distinct))).T[key_of_row.ravel()]
    return described, octaves(row_degrees(runner.graph().reads))[keys[0]]
