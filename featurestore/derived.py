"""The reads and co-authors that follow from a bibliography, as tables for SQL."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, triu

from citehop.engine.threads import map_in_threads
from citehop.featurestore.edges import encode_edges, matrix_of_edges
from citehop.featurestore.relations import Relations
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.graph import RELATIONS
from citehop.schemas.tables import ENDS

_PIECE_ROWS = 1 << 21


def derived_tables(tables: Mapping[str, pa.Table], derived: Collection[str]) -> dict[str, Iterator[pa.Table]]:
    """The derived relations of the whole graph as SQL shows them, with their given edges, in pieces.

    Each author reads what each of their papers cites, so the whole of `reads` is several times the size of its sources.
    """
    if not derived:
        return {}
    ids = {side: Vocabulary(tables[f"{side}s"][side]) for side in ("author", "paper")}
    edges = {name: encode_edges(name, tables[name], ids) for name in RELATIONS if name in tables}
    relations = Relations(**{name: matrix_of_edges(name, edges.get(name), ids) for name in RELATIONS}, derived=derived)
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
        together = triu(relations.all_coauthors(), format="csr")
        yield rows_of("coauthors", slice(0, len(ids["author"])), together, relations.coauthors)

    reads_before = np.r_[0, np.cumsum(relations.wrote @ np.diff(relations.cites.indptr).astype(np.float64))]
    starts = np.unique(np.r_[0, np.flatnonzero(np.diff(reads_before // _PIECE_ROWS)), len(ids["author"])]).tolist()
    pieces = {"reads": map_in_threads(reads_of, [slice(*ends) for ends in pairwise(starts)]), "coauthors": coauthors()}
    return {name: pieces[name] for name in derived}
