"""A table of pairs with all its columns, row for row as `read_edges` reads it."""

from contextlib import suppress

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.edges import PAIR_ENDS, PAIR_EXTRAS, Tabular, assign_roles, is_text_file, open_edges
from citehop.schemas.progress import as_details
from citehop.schemas.tables import Layout

_LOOKS_LIKE_AN_ID = r"^-?(0[0-9]|[0-9]{16,}$)|^\+"  # as a float, it would lose its zeros, its sign or its last digits


def read_whole(source: Tabular, layout: Layout) -> pa.Table | None:
    """None if the columns have no names. A text file's columns are numbers where every cell is one."""
    with as_details():  # the user has been told how the file is read
        header, chunks, _ = open_edges(source, layout)
    if header is None:
        return None
    pieces = list(chunks)
    table = pa.concat_tables(pa.table(rows.columns, header) for rows in pieces)
    if is_text_file(source):
        roles = assign_roles("", header, pieces[0], PAIR_ENDS, PAIR_EXTRAS, layout, "label")
        ends = [roles[end] for end in PAIR_ENDS]
        are_ids = [position in ends or plain_name(name).endswith("id") for position, name in enumerate(header)]
        table = pa.table(list(map(_typed, table.columns, are_ids)), header)
    return table.select([position for position, name in enumerate(header) if name])  # pandas's row numbers have none


def _typed(cells: pa.ChunkedArray, are_ids: bool) -> pa.ChunkedArray:
    if not pa.types.is_string(cells.type):
        return cells
    cells = pc.if_else(pc.equal(cells, ""), None, cells)
    with suppress(pa.ArrowInvalid):
        integers = cells.cast(pa.int64())
        if integers.cast(pa.string()).equals(cells):
            return integers
    if are_ids:  # arXiv's 2101.00010 and the article 12E3 only look like numbers
        return cells
    with suppress(pa.ArrowInvalid):
        numbers = cells.cast(pa.float64())
        if not pc.any(pc.match_substring_regex(cells, _LOOKS_LIKE_AN_ID)).as_py():
            return numbers
    return cells
