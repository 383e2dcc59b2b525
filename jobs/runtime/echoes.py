"""Refusing a relation that was made from the reads, or from the papers that make them."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array, eye_array

from citehop.featurestore.relationgraphs import node_keys
from citehop.featurestore.vocabulary import Vocabularies
from citehop.models.echoes import is_echo
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import StoredRelation


def refuse_echoes(
    graph: Graph, ids: Vocabularies, stored: Mapping[str, StoredRelation], changed: Collection[str]
) -> None:
    """Compare each relation with what the graph gives its nodes, where it or the other relation has `changed`."""
    relations = {symbol: own for symbol, own in graph.relations.items() if not stored[symbol].trusted}
    # One that goes through papers is derived again in each snapshot.
    derived = {symbol for symbol in relations if stored[symbol].through}
    suspects = [symbol for symbol in relations if symbol not in derived and not stored[symbol].built_in]
    for symbol in sorted(suspects, key=lambda symbol: relations[symbol].source):
        own = relations[symbol]
        others = {
            other: theirs.edges @ _as_nodes(pa.array(theirs.names), own.names)
            for other, theirs in relations.items()
            if other != symbol and {symbol, other} & set(changed)
        }
        # By path, its first step and the rest.
        witnesses: dict[str, tuple[csr_array, csr_array]] = {}
        if own.source == "author":
            staying = eye_array(graph.n_authors, format="csr")
            witnesses |= {other: (staying, edges) for other, edges in others.items() if other in derived}
        for step, neighbours, side in _neighbourhoods(graph, own.source):
            if symbol in changed:
                witnesses[step] = neighbours, _as_nodes(node_keys(ids[side].ids.cast(pa.string())), own.names)
            for other, edges in others.items():
                if other not in derived and relations[other].source == side != own.source:
                    witnesses[f"{step} {other}"] = neighbours, edges
        for path, (neighbours, edges) in witnesses.items():
            if edges.nnz and is_echo(own.edges, neighbours, edges):
                raise InputError(
                    f"Relation {symbol} seems to be made from the graph: nearly all of its edges follow from the path "
                    f"{path}. No snapshot could hide a label from it. Write {path} in its place, which is derived "
                    f"anew in each snapshot. If it has another origin, give {symbol} `trusted = true`."
                )


def _neighbourhoods(graph: Graph, source: str) -> Iterator[tuple[str, csr_array, str]]:
    """The edges that a snapshot may hide, from this side: their symbol, their matrix, and the side that they reach."""
    if source == "author":
        yield from (("W", graph.wrote, "paper"), ("R", graph.reads, "paper"))
    else:
        yield "R.T", graph.reads.T.tocsr(), "author"
        yield from (("C", graph.cites, "paper"), ("C.T", graph.cites.T.tocsr(), "paper"))


def _as_nodes(names: pa.Array, nodes: ndarray) -> csr_array:
    """The matrix that leads from each of the `names` to the node of that name, if there is one."""
    found = pc.index_in(names, pa.array(nodes)).fill_null(0).to_numpy()
    rows = np.flatnonzero(found)
    return csr_array((np.ones(len(rows), np.float32), (rows, found[rows])), shape=(len(names), len(nodes)))
