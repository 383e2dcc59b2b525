"""The graph that features may see: whole, less some positives, or before a time."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array, diags_array, triu

from citehop.featurestore.budgets import require_memory
from citehop.featurestore.files import Files
from citehop.featurestore.vocabulary import Vocabularies, Vocabulary
from citehop.schemas.errors import StoreError
from citehop.schemas.graph import RELATIONS, UNKNOWN, Events, Graph, binary, column_degrees
from citehop.schemas.manifest import Manifest, Snapshot
from citehop.schemas.tables import ENDS

MAX_TEAM = 50
"""A paper with more authors than this makes no co-authors: its pairs would be many and mean little."""

_BYTES_PER_EDGE = 80  # at the peak of loading


class _Edges(NamedTuple):
    source: ndarray
    target: ndarray
    repeats: ndarray
    time: ndarray  # NaN where unknown

    def where(self, kept: ndarray) -> "_Edges":
        return _Edges(*(column[kept] for column in self))


def load_graph(files: Files, manifest: Manifest, ids: Vocabularies, snapshot: Snapshot, uses: Collection[str]) -> Graph:
    """The relations of a snapshot, with content, years and events if `uses` names them."""
    dataset = manifest.dataset
    require_memory(_BYTES_PER_EDGE * sum(dataset.rows.get(name, 0) for name in RELATIONS), "Loading this graph")
    stored = (name for name in RELATIONS if name in dataset.tables and name not in dataset.derived)
    edges = {name: _encode(name, files.read_table(dataset.tables[name]), ids) for name in stored}
    hidden = _hidden_pairs(files, manifest, ids, snapshot)
    visible = {name: _earlier(some, snapshot.before, name) for name, some in edges.items()}
    graph = _assemble(visible, ids, dataset.derived, hidden, by_row=snapshot.by_row, shared_ids=dataset.shared_ids)
    extras: dict[str, Any] = {}
    if "content" in uses and "content" in dataset.tables:
        extras["content"] = _content(files.read_table(dataset.tables["content"]), ids["paper"])
    if "years" in uses and "years" in dataset.inputs:
        years = files.read_table(dataset.tables["papers"], ["year"])["year"]
        extras["years"] = np.r_[np.nan, years.to_numpy()].astype(np.float32)
    if "events" in uses and "reads" in edges and "events" in dataset.inputs:
        extras["events"] = _events(edges["reads"], hidden, snapshot.events_before)
    return replace(graph, **extras)


def derived_tables(tables: Mapping[str, pa.Table], derived: Collection[str]) -> dict[str, pa.Table]:
    """The derived relations of the whole graph, as SQL shows them."""
    if not derived:
        return {}
    ids = {side: Vocabulary(tables[f"{side}s"][side]) for side in ("author", "paper")}
    edges = {name: _encode(name, tables[name], ids) for name in RELATIONS if name in tables}
    graph = _assemble(edges, ids, derived, None)
    shown = {}
    for name in derived:
        matrix = getattr(graph, name)
        entries = (triu(matrix, format="csr") if name == "coauthors" else matrix).tocoo()
        ends = zip(ENDS[name].items(), entries.coords, strict=True)
        columns = {column: ids[side].decode(indices) for (column, side), indices in ends}
        counts, times = entries.data.astype(np.int64), pa.nulls(entries.nnz, pa.float64())
        shown[name] = pa.table({**columns, "count": counts, "time": times})
    return shown


def derive_reads(wrote: csr_array, cites: csr_array) -> csr_array:
    """An author has read the papers that their papers cite."""
    reads = binary(wrote) @ binary(cites)
    reads.sort_indices()
    return reads


def _encode(relation: str, table: pa.Table, ids: Vocabularies) -> _Edges:
    source, target = (ids[side].encode(table[column]) for column, side in ENDS[relation].items())
    return _Edges(source, target, table["count"].to_numpy().astype(np.float32), table["time"].to_numpy())


def _earlier(edges: _Edges, before: float | None, relation: str) -> _Edges:
    if before is None:
        return edges
    undated = np.isnan(edges.time)
    # An undated edge may lie in the future. Side relations that are given with no times at all are timeless.
    return edges if undated.all() and relation != "reads" else edges.where(edges.time < before)


def _hidden_pairs(files: Files, manifest: Manifest, ids: Vocabularies, snapshot: Snapshot) -> csr_array | None:
    if not snapshot.without:
        return None
    if gone := set(snapshot.without) - manifest.pairs.keys():
        raise StoreError(f"This snapshot hides the pair set {min(gone)!r}, which was dropped. Add it again.")
    parts = (part for name in snapshot.without for part in manifest.pairs[name].parts)
    rows = (files.read_table(part, ["author", "paper", "label"]).filter(pc.field("label") == 1) for part in parts)
    encoded = [(ids["author"].encode(some["author"]), ids["paper"].encode(some["paper"])) for some in rows]
    author, paper = (np.concatenate(side) for side in zip(*encoded, strict=True))
    known = (author != UNKNOWN) & (paper != UNKNOWN)
    shape = (len(ids["author"]), len(ids["paper"]))
    return csr_array((np.ones(known.sum(), np.float32), (author[known], paper[known])), shape=shape)


def _assemble(
    edges: Mapping[str, _Edges],
    ids: Vocabularies,
    derived: Collection[str],
    hidden: csr_array | None,
    *,
    by_row: bool = False,
    shared_ids: bool = False,
) -> Graph:
    reads, cites, coauthors, wrote = (_matrix(name, edges.get(name), ids) for name in RELATIONS)
    coauthors = coauthors + coauthors.T
    if hidden is not None:
        # Who wrote what · C would give a hidden pair back, so the papers that make it go, with all their edges.
        citing = _papers_behind(hidden, wrote, cites)
        kept = diags_array(1 - np.isin(np.arange(cites.shape[0]), citing).astype(np.float32))
        wrote, cites = wrote @ kept, kept @ cites
        reads = (reads - hidden).maximum(0) if by_row else reads - reads.multiply(binary(hidden))
    if "reads" in derived:
        reads = derive_reads(wrote, cites)
    if "coauthors" in derived:
        teams = binary(wrote) @ diags_array((column_degrees(wrote) <= MAX_TEAM).astype(np.float32))
        together = teams @ teams.T
        coauthors = together - diags_array(together.diagonal())
    return Graph(_canonical(reads), _canonical(cites), _canonical(coauthors), _canonical(wrote), shared_ids=shared_ids)


def _papers_behind(hidden: csr_array, wrote: csr_array, cites: csr_array) -> ndarray:
    """Papers that cite a hidden pair's paper and were written by its author."""
    if not wrote.nnz or not cites.nnz:
        return np.zeros(0, np.int64)
    author, paper = wrote.tocoo().coords
    references = cites[paper].tocoo()
    if not references.nnz:
        return np.zeros(0, np.int64)
    authorship, cited = references.coords
    return np.unique(paper[authorship[hidden[author[authorship], cited] != 0]])


def _matrix(relation: str, edges: _Edges | None, ids: Vocabularies) -> csr_array:
    source_side, target_side = ENDS[relation].values()
    shape = (len(ids[source_side]), len(ids[target_side]))
    if edges is None:
        return csr_array(shape, dtype=np.float32)
    if source_side == target_side:
        edges = edges.where(edges.source != edges.target)
    return csr_array((edges.repeats, (edges.source, edges.target)), shape=shape)


def _canonical(matrix: csr_array) -> csr_array:
    """Sorted, with no stored zeros, so that a hidden edge leaves no trace in the layout."""
    matrix = csr_array(matrix, dtype=np.float32)
    matrix.eliminate_zeros()
    matrix.sort_indices()
    return matrix


def _content(table: pa.Table, papers: Vocabulary) -> ndarray:
    vectors = pc.list_flatten(table["vector"]).to_numpy().reshape(len(table), -1)
    content = np.zeros((len(papers), vectors.shape[1]), np.float32)
    content[papers.encode(table["paper"])] = vectors
    return content


def _events(reads: _Edges, hidden: csr_array | None, before: float | None) -> Events:
    kept = reads.time < (np.inf if before is None else before)
    if hidden is not None:
        kept &= hidden[reads.source, reads.target] == 0
    chosen = np.flatnonzero(kept)
    order = chosen[np.argsort(reads.time[chosen], kind="stable")]
    return Events(reads.source[order], reads.target[order], reads.time[order], reads.repeats[order])
