"""The dataset's edges in indices and on the time axis, from which snapshots are cut."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore.budgets import require_memory
from citehop.featurestore.files import Files
from citehop.featurestore.relations import Relations
from citehop.featurestore.timeaxis import TimeAxis
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset, given_table
from citehop.schemas.tables import ENDS

_BYTES_PER_EDGE = 80  # at the peak of loading


class Edges(NamedTuple):
    source: ndarray
    target: ndarray
    repeats: ndarray
    time: ndarray  # NaN where unknown

    def where(self, kept: ndarray) -> "Edges":
        return Edges(*(column[kept] for column in self))


KeptEdges = dict[tuple[str, str, TimeAxis], Edges]
"""Loaded edges, by their table, the ids and the axis, from which any number of snapshots can be cut."""


def load_edges(
    files: Files, dataset: Dataset, ids: Vocabularies, axis: TimeAxis, kept: KeptEdges | None = None
) -> dict[str, Edges]:
    """By relation, the edges that were given and not derived, with their times placed on the axis."""
    require_memory(_BYTES_PER_EDGE * sum(dataset.rows.get(name, 0) for name in RELATIONS), "Loading this graph")
    kept = {} if kept is None else kept

    def load(relation: str, file: str) -> Edges:
        if (key := (file, dataset.inputs["ids"], axis)) not in kept:
            some = encode_edges(relation, files.read_table(file), ids)
            kept[key] = some._replace(time=axis.of_edges(some.time))
        return kept[key]

    tables = {name: given_table(name) if name in dataset.derived else name for name in RELATIONS}
    return {name: load(name, dataset.tables[table]) for name, table in tables.items() if table in dataset.tables}


def encode_edges(relation: str, table: pa.Table, ids: Vocabularies) -> Edges:
    source, target = (ids[side].encode(table[column]) for column, side in ENDS[relation].items())
    return Edges(source, target, table["count"].to_numpy().astype(np.float32), table["time"].to_numpy())


def load_years(files: Files, dataset: Dataset) -> ndarray:
    years = files.read_table(dataset.tables["papers"], ["year"])["year"]
    return np.r_[np.nan, years.to_numpy()].astype(np.float32)


def are_dated(edges: Mapping[str, Edges], *relations: str) -> bool:
    return any(not np.isnan(edges[name].time).all() for name in relations if name in edges)


def placed(bound: float | None, axis: TimeAxis) -> float | None:
    return None if bound is None else axis.of_key(bound)


def edges_before(edges: Mapping[str, Edges], before: float | None, derived: Collection[str]) -> Mapping[str, Edges]:
    """A relation with no dates at all stays. An undated edge among dated ones may lie in the future, so it goes."""
    if before is None:
        return edges
    visible = {}
    for name, some in edges.items():
        is_dated = are_dated(edges, name) or (name in derived and are_dated(edges, "wrote", "cites"))
        visible[name] = some.where(some.time < before) if is_dated else some
    return visible


def relations_of(edges: Mapping[str, Edges], ids: Vocabularies, derived: Collection[str]) -> Relations:
    return Relations(**{name: _matrix(name, edges.get(name), ids) for name in RELATIONS}, derived=derived)


def _matrix(relation: str, edges: Edges | None, ids: Vocabularies) -> csr_array:
    source_side, target_side = ENDS[relation].values()
    shape = (len(ids[source_side]), len(ids[target_side]))
    if edges is None:
        return csr_array(shape, dtype=np.float32)
    if source_side == target_side:
        edges = edges.where(edges.source != edges.target)
    return csr_array((edges.repeats, (edges.source, edges.target)), shape=shape)
