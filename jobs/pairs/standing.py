"""How the rows of a pair set stand in their own snapshots, with one of those in memory at a time."""

from collections.abc import Callable, Collection

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore import Store
from citehop.featurestore.spools import Spool
from citehop.featurestore.vocabulary import encode_pairs
from citehop.models.strangers import known_nodes
from citehop.schemas.graph import Graph

PairTest = Callable[[ndarray, ndarray], ndarray]
"""From the indices of authors and of papers to a mask of those pairs."""


def known_rows(store: Store, pairs: str) -> ndarray:
    """Whether each row is a read."""
    return _test_rows(store, pairs, (), lambda graph: graph.has_read)


def stranger_rows(store: Store, pairs: str) -> ndarray:
    """Whether nothing is known of each row's author or of its paper."""
    return ~_test_rows(store, pairs, ["described"], lambda graph: known_nodes(graph).hold)


def _test_rows(store: Store, pairs: str, uses: Collection[str], test_on: Callable[[Graph], PairTest]) -> ndarray:
    pair_set, groups = store.manifest.pairs[pairs], store.groups(pairs)
    spool = Spool()
    for part in pair_set.parts:
        rows = store.files.read_table(part, ["row", "author", "paper"])
        columns = [rows["row"], *encode_pairs(store.ids, rows), groups.of_rows(rows, store.ids)]
        spool.add(pa.table(columns, ["row", "author", "paper", "group"]))
    passed = np.zeros(pair_set.rows, bool)
    for number, snapshot in enumerate(groups.snapshots):
        test = test_on(store.graph(snapshot, uses))
        for rows in spool:
            row, author, paper, group = (column.to_numpy() for column in rows.columns)
            own = group == number
            passed[row[own]] = test(author[own], paper[own])
    return passed
