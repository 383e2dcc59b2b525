"""The reads and co-authors that follow from a bibliography, as tables for SQL."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import pairwise

import numpy as np
import pyarrow as pa
from scipy.sparse import csr_array, triu

from citehop.engine.threads import map_in_threads
from citehop.featurestore.budgets import require_room
from citehop.featurestore.edges import GivenEdges
from citehop.featurestore.files import PIECE_ROWS, Files
from citehop.featurestore.relations import Relations
from citehop.featurestore.timeaxis import TimeAxis
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Dataset, given_table
from citehop.schemas.tables import ENDS

_BYTES_PER_EDGE = 32  # of those that were given, at the peak of loading them


def derived_tables(files: Files, dataset: Dataset, tables: Mapping[str, pa.Table]) -> dict[str, Iterator[pa.Table]]:
    """The derived relations of the whole graph as SQL shows them, with their given edges, in pieces.

    Each author reads what each of their papers cites, so the whole of `reads` is several times the size of its sources.
    `tables` are the dataset's authors and papers.
    """
    derived = dataset.derived
    if not derived:
        return {}
    given_edges = sum(dataset.rows.get(table, 0) for table in ("wrote", "cites", *map(given_table, derived)))
    require_room(_BYTES_PER_EDGE * given_edges, "Deriving reads and co-authors from this many edges")
    ids = {side: Vocabulary(tables[f"{side}s"][side]) for side in ("author", "paper")}
    edges = GivenEdges(files, dataset, ids, TimeAxis())
    relations = Relations(**{name: edges.matrix(name) for name in RELATIONS}, derived=derived)
    given_rows = {}
    for name in derived:
        if given_table(name) in dataset.tables:
            table = files.read_table(dataset.tables[given_table(name)])
            # Rows are sorted, so those of author i start at position i.
            starts = np.searchsorted(ids["author"].encode(table["author"]), np.arange(len(ids["author"]) + 1))
            given_rows[name] = table, starts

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
        for authors in _slices(np.diff(together.indptr)):
            yield rows_of("coauthors", authors, together[authors], relations.coauthors[authors])

    reads_made = relations.wrote @ np.diff(relations.cites.indptr).astype(np.float64)
    pieces = {"reads": map_in_threads(reads_of, _slices(reads_made)), "coauthors": coauthors()}
    return {name: pieces[name] for name in derived}


def _slices(sizes: np.ndarray) -> list[slice]:
    """Runs of authors who have about a piece of rows together."""
    rows_before = np.r_[0, np.cumsum(sizes)]
    starts = np.unique(np.r_[0, np.flatnonzero(np.diff(rows_before // PIECE_ROWS)), len(sizes)]).tolist()
    return [slice(*ends) for ends in pairwise(starts)]
