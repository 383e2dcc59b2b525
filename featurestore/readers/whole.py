"""A table of pairs with all its columns, row for row as `read_edges` reads it."""

from collections.abc import Iterable, Iterator
from itertools import chain

import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.edges import PAIR_ENDS, PAIR_EXTRAS, assign_roles, open_edges
from citehop.featurestore.readers.tables import Tabular, is_text_file
from citehop.featurestore.spools import Spool
from citehop.schemas.progress import as_details
from citehop.schemas.tables import Layout

_LOOKS_LIKE_AN_ID = r"^-?(0[0-9]|[0-9]{16,}$)|^\+"  # as a float, it would lose its zeros, its sign or its last digits


def read_whole(source: Tabular, layout: Layout) -> Iterator[pa.Table] | None:
    """In pieces, or None if the columns have no names. A text file's columns are numbers where every cell is one."""
    with as_details():  # the user has been told how the file is read
        header, chunks, _ = open_edges(source, layout)
    if header is None:
        return None
    first = next(chunks)
    pieces: Iterable[pa.Table] = (pa.table(rows.columns, header) for rows in chain([first], chunks))
    if is_text_file(source):
        roles = assign_roles("", header, first, PAIR_ENDS, PAIR_EXTRAS, layout, "label")
        ends = [roles[end] for end in PAIR_ENDS]
        # arXiv's 2101.00010 and the article 12E3 only look like numbers.
        are_ids = [position in ends or plain_name(name).endswith("id") for position, name in enumerate(header)]
        pieces = _typed(pieces, [[pa.int64()] if is_id else [pa.int64(), pa.float64()] for is_id in are_ids])
    named = [position for position, name in enumerate(header) if name]  # pandas's row numbers have no name
    return (piece.select(named) for piece in pieces)


def _typed(pieces: Iterable[pa.Table], types: list[list[pa.DataType]]) -> Iterator[pa.Table]:
    """Each column of text in the first of its `types` that fits all its cells, if any does."""
    spool = Spool()
    for piece in pieces:
        columns = list(map(_with_nulls, piece.columns))
        types = [[kind for kind in own if _fits(cells, kind)] for cells, own in zip(columns, types, strict=True)]
        spool.add(pa.table(columns, piece.column_names))
    for piece in spool:
        columns = [cells.cast(own[0]) if own else cells for cells, own in zip(piece.columns, types, strict=True)]
        yield pa.table(columns, piece.column_names)


def _with_nulls(cells: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.if_else(pc.equal(cells, ""), None, cells) if pa.types.is_string(cells.type) else cells


def _fits(cells: pa.ChunkedArray, kind: pa.DataType) -> bool:
    if not pa.types.is_string(cells.type):
        return False
    try:
        numbers = cells.cast(kind)
    except pa.ArrowInvalid:
        return False
    if pa.types.is_integer(kind):
        return bool(numbers.cast(pa.string()).equals(cells))
    return not pc.any(pc.match_substring_regex(cells, _LOOKS_LIKE_AN_ID)).as_py()
