"""Declared relations as a snapshot sees them.

Only a node that the snapshot knows by other means shows its edges. Else a stranger who has tags would differ from a
made-up id, and a hidden or future paper would still count towards its venue.

## Relations in a snapshot

A snapshot shows a node's edges in a declared relation only if it knows the node by other means. What is not shown
counts in no degree, and a venue or tag with no edge left does not exist.

- A hidden or future paper has no edges, and its authors lose what they had `through` it. A stranger has none either.
- Before a time, an author shows their edges once they have one in a built-in relation. So does a paper with no year.
- An edge with a time shows if it is earlier than the snapshot. An edge list with no times stays visible at every time,
  so give times to one that describes today, such as current affiliations.

No snapshot can take a hidden read out of a list such as each author's favourite tags. So `define` refuses a relation
whose edges nearly all follow from the reads, authorship or citations, and names the path to write instead. The check
cannot see a list that is only partly derived, or whose nodes occur nowhere else, such as clusters of readers. Build
those without the labelled pairs, or compute them in a Python view.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees
from citehop.featurestore.files import Files
from citehop.featurestore.shown import shown_nodes
from citehop.featurestore.timeaxis import load_axis
from citehop.featurestore.vocabulary import Vocabularies
from citehop.schemas.graph import Graph, Relation
from citehop.schemas.manifest import Dataset, Snapshot, relation_table


class _Edges(NamedTuple):
    matrix: csr_array
    names: ndarray  # of its columns, sorted
    weighted: bool


@dataclass(frozen=True)
class SnapshotRelations:
    """Loads the relations that are asked for, each set of them once."""

    files: Files
    dataset: Dataset
    ids: Vocabularies
    snapshot: Snapshot
    graph: Graph  # the snapshot's built-in relations
    described: Callable[[], ndarray]  # gives a mask of the papers that have a title, a year or content
    _loaded: dict[frozenset[str], Mapping[str, Relation]] = field(default_factory=dict)

    def load(self, symbols: frozenset[str]) -> Mapping[str, Relation]:
        """Those of the symbols that the dataset has. No other relation has a say in their columns."""
        if symbols not in self._loaded:
            held = {symbol: self.dataset.relations[symbol] for symbol in sorted(symbols & self.dataset.inputs.keys())}
            edges = {symbol: self._visible(symbol) for symbol in held}
            relations = {}
            for symbol, stored in held.items():
                of_kind = [edges[other].names for other in held if held[other].kind == stored.kind]
                names = np.unique(np.concatenate(of_kind)) if len(of_kind) > 1 else of_kind[0]
                matrix, weighted = _with_columns(edges[symbol], names), edges[symbol].weighted
                relations[symbol] = Relation(matrix, stored.source, stored.kind, weighted, np.r_[[""], names])
            self._loaded[symbols] = relations
        return self._loaded[symbols]

    def _visible(self, symbol: str) -> _Edges:
        """One relation's edges, with a column for each node that one of them reaches."""
        stored, rows = self.dataset.relations[symbol], self._read(relation_table(symbol))
        side, weighted = stored.described, rows["weight"].null_count == 0
        source = self.ids[side].encode(rows[side])
        kept = self._shown[side][source]
        if self.snapshot.before is not None and stored.times:
            axis = load_axis(self.files, self.dataset).joined(stored.times)
            kept &= axis.of_edges(rows["time"].to_numpy()) < axis.of_key(self.snapshot.before)

        spellings = rows[stored.kind].combine_chunks().dictionary_encode()
        plain = node_keys(spellings.dictionary)
        names = pc.unique(plain).sort()
        node = pc.index_in(plain, names).to_numpy()[spellings.indices.to_numpy()]
        values = rows["weight"].to_numpy().astype(np.float32) if weighted else np.ones(len(rows), np.float32)
        matrix = csr_array((values[kept], (source[kept], node[kept])), shape=(len(self.ids[side]), len(names)))
        if stored.through:
            matrix = binary(getattr(self.graph, stored.through)) @ matrix
        is_reached = column_degrees(matrix) > 0
        matrix = matrix[:, is_reached].sorted_indices()
        return _Edges(matrix if weighted else binary(matrix), names.filter(is_reached).to_numpy(False), weighted)

    @cached_property
    def _shown(self) -> dict[str, ndarray]:
        """For authors and for papers, a mask of those whose edges the snapshot shows."""
        shown = shown_nodes(self.files, self.dataset, self.snapshot, self.graph, self.described)
        if not self.snapshot.hides_edges:
            return shown
        if "wrote" in self.dataset.tables:
            # A paper that has lost its authors is hidden, or is not written yet.
            written = self.ids["paper"].encode(pc.unique(self._read("wrote", "paper")["paper"]))
            shown["paper"][written] &= column_degrees(self.graph.wrote)[written] > 0
        return shown

    def _read(self, table: str, *columns: str) -> pa.Table:
        return self.files.read_table(self.dataset.tables[table], list(columns) or None)


def node_keys(nodes: pa.Array) -> pa.Array:
    """The spelling by which nodes are told apart: `EMNLP` and `emnlp` are one."""
    return pc.utf8_lower(pc.utf8_normalize(nodes, "NFKC"))


def _with_columns(edges: _Edges, names: ndarray) -> csr_array:
    """The same edges over the sorted `names`, which hold their own, after a column for `UNKNOWN`."""
    matrix = edges.matrix
    position = np.arange(len(names)) if names is edges.names else names.searchsorted(edges.names)
    columns = (position + 1).astype(matrix.indices.dtype)[matrix.indices]
    return csr_array((matrix.data, columns, matrix.indptr), shape=(matrix.shape[0], len(names) + 1))
