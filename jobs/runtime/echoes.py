"""Refusing a relation that was made from the reads, or from the papers that make them."""

from collections.abc import Collection, Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.featurestore.relationgraphs import folded
from citehop.featurestore.vocabulary import Vocabularies
from citehop.models.echoes import is_echo
from citehop.schemas.errors import InputError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import StoredRelation


def refuse_echoes(
    graph: Graph, ids: Vocabularies, stored: Mapping[str, StoredRelation], changed: Collection[str]
) -> None:
    """Compare each relation with its nodes' neighbours and with their relations, where one of the two has `changed`."""
    # A relation that goes through papers is derived again in each snapshot, so it is neither suspect nor witness.
    relations = {symbol: own for symbol, own in graph.relations.items() if not stored[symbol].through}
    relations = {symbol: own for symbol, own in relations.items() if not stored[symbol].trusted}
    suspects = [symbol for symbol in relations if not stored[symbol].built_in]
    for symbol in sorted(suspects, key=lambda symbol: relations[symbol].source):
        own = relations[symbol]
        for path, neighbours, side in _neighbourhoods(graph, own.source):
            witnesses = {}
            if symbol in changed:
                witnesses[path] = _as_nodes(folded(ids[side].ids.cast(pa.string())), own.names)
            for other, theirs in relations.items():
                if theirs.source == side != own.source and {symbol, other} & set(changed):
                    witnesses[f"{path} {other}"] = theirs.edges @ _as_nodes(pa.array(theirs.names), own.names)
            for echoed, edges in witnesses.items():
                if edges.nnz and is_echo(own.edges, neighbours, edges):
                    raise InputError(
                        f"Relation {symbol} seems to be made from the graph: nearly all of its edges follow from the "
                        f"path {echoed}. No snapshot could hide a label from it. Write {echoed} in its place, which is "
                        f"derived anew in each snapshot. If it has another origin, give {symbol} `trusted = true`."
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
