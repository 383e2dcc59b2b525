"""Whether candidates lie in the graph as the training pairs do. Their scores alone may not show it."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.pairs.baselines import BASELINES
from citehop.models.drift import beyond_chance, feature_drift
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


def graph_misfit(store: Store, catalog: Catalog, model: Model, pairs: str, eligible: ndarray, share: float) -> float:
    """How far those rows' popularity or common neighbours are from the training pairs' at that share, from 0 to 1.

    Negatives that were picked for looking plausible score like positives, but are more popular than either kind.
    """
    manifest, source = store.manifest, next(iter(model.trained_on))
    if source not in manifest.pairs or manifest.snapshot_inputs(manifest.pairs[source].snapshot, ()) is None:
        return 0.0
    trained = store.files.read_table(model.files["oof"]).filter(pc.field("pairs") == source)
    trained = trained.filter(sample_rows(np.ones(len(trained), bool)))
    labels, chosen = trained["label"].to_numpy(), sample_rows(eligible)
    if labels.all() or not labels.any():
        return 0.0

    def chosen_of(part: str) -> pa.Table:
        rows = store.files.read_table(part, ["row", "author", "paper"])
        return rows.filter(chosen[rows["row"].to_numpy()])

    scored = pa.concat_tables(map_in_threads(chosen_of, manifest.pairs[pairs].parts))
    before, now = (
        _describe(store, catalog, manifest.pairs[name].snapshot, rows)
        for name, rows in ((source, trained), (pairs, scored))
    )
    distance = feature_drift(before, labels, now, share).max()
    return beyond_chance(distance, len(now), int(labels.sum()), int((labels == 0).sum()), share)


def _describe(store: Store, catalog: Catalog, snapshot: Snapshot, rows: pa.Table) -> ndarray:
    keys = np.stack([store.ids[side].encode(rows[side]) for side in ("author", "paper")])
    distinct, key_of_row = np.unique(keys, axis=1, return_inverse=True)
    describe = OnDemand(ViewRunner(store, snapshot), catalog, {BASELINES: ["popularity", "common_neighbours"]})
    return describe(Block(*np.ascontiguousarray(distinct))).T[key_of_row.ravel()]
