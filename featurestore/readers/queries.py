"""Wide tables of queries: a source, a time, and a column per candidate.

## Events and queries

| file | form |
|---|---|
| events | `src,dst,time`, with or without a header. Times may be in any order, and may be equal |
| queries | `src,time,c1,c2,…`, with 2 to 10,000 candidates in every row. They need not occur in the events |

In the store a source is an author, a destination is a paper, and the events are the timed reads. They take the place of
an earlier `rank`'s events. A store that holds other reads is refused.

Sources and destinations are one kind of node if over a quarter of the smaller side's ids occur on the other. Ids that
are both numbered from 1 overlap by chance, so they need one more sign: nodes avoid themselves, pairs often come back
the other way, or busy sources are busy destinations too.
"""

import re
from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.engine.threads import map_in_threads
from citehop.featurestore.readers.cells import checked_cells, holds_dates
from citehop.featurestore.readers.columns import USUAL_NAMES, find_column, is_unnamed
from citehop.featurestore.readers.delimited import TextRows, plain_name
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.schemas.errors import InputError, LimitError
from citehop.schemas.tables import DATES, Layout

MAX_CANDIDATES = 10_000
_SHARD_CELLS = 1 << 20
_NUMBERED = re.compile(r"(c|cand|candidate|dst|dest|destination|target|item|paper)(id)?\d+")
_NOT_CANDIDATES = {"", "id", "index", "row", "unnamed0", *USUAL_NAMES["query"], *USUAL_NAMES["label"]}


def read_queries(source: Tabular, layout: Layout) -> Iterator[pa.Table]:
    """Stream tables of `source, time, c1, c2, …` in the input's order. Ids are integers where that loses nothing."""
    name = source_name(source)
    header, width, chunks, unit = open_table(source, layout)
    place = f"{name}, {unit}"

    def pieces() -> Iterator[tuple[TextRows, list[int]]]:
        size = max(_SHARD_CELLS // max(width, 1), 1)
        positions: list[int] = []
        for rows in chunks:
            positions = positions or _positions(name, header, rows, layout)
            for start in range(0, len(rows.lines), size):
                some = slice(start, start + size)
                yield TextRows([column[some] for column in rows.columns], rows.lines[some]), positions
        if not positions:
            raise InputError(f"{name} holds no queries.")

    def convert(piece: tuple[TextRows, list[int]]) -> pa.Table:
        rows, positions = piece
        asker, time, *offered = (rows.columns[position] for position in positions)
        if len({column.type for column in offered}) > 1:
            offered = [checked_cells("candidate", column, rows.lines, place) for column in offered]
        cells = _ids("candidate", pa.concat_arrays(offered), np.tile(rows.lines, len(offered)), place)
        return pa.table(
            {
                "source": _ids("source", asker, rows.lines, place),
                "time": checked_cells("time", time, rows.lines, place),
                **{f"c{number + 1}": cells.slice(number * len(time), len(time)) for number in range(len(offered))},
            },
            metadata=DATES if holds_dates(time) else None,
        )

    return map_in_threads(convert, pieces())


def _positions(name: str, header: list[str] | None, rows: TextRows, layout: Layout) -> list[int]:
    """The columns of the source, the time and the candidates."""
    names = [plain_name(column) for column in header or ()]
    if is_unnamed(header):
        spare = [at for at, cells in enumerate(rows.columns) if set(cells[:200].to_pylist()) != {""}]
    else:
        spare = [at for at, column in enumerate(names) if column not in _NOT_CANDIDATES]
    found: dict[str, int] = {}
    for role in ("author", "time"):
        chosen = plain_name(layout.columns.get(role, ""))
        if (position := find_column(names, filter(None, [chosen, *USUAL_NAMES[role]]))) is not None:
            found[role] = position
    spare = [at for at in spare if at not in found.values()]
    if len(spare) + len(found) < 4:
        raise InputError(
            f"{name} has {len(rows.columns)} columns, but a query is a source, a time and at least two candidates. "
            "Write a row per query, as src,time,c1,c2,…"
        )
    keys = [found[role] if role in found else spare.pop(0) for role in ("author", "time")]
    numbered = [at for at in spare if names and _NUMBERED.fullmatch(names[at])]
    candidates = numbered or spare
    if len(candidates) > MAX_CANDIDATES:
        raise LimitError(f"{name} has {len(candidates):,} candidates a query; the limit is {MAX_CANDIDATES:,}.")
    return keys + candidates


def _ids(role: str, cells: pa.Array, lines: np.ndarray, place: str) -> pa.Array:
    if not pa.types.is_signed_integer(cells.type) or cells.null_count:
        cells = checked_cells(role, cells, lines, place)
        lengths = pc.binary_length(cells)
        padded = pc.and_(pc.starts_with(cells, "0"), pc.greater(lengths, 1))
        if pc.max(lengths).as_py() > 18 or pc.any(padded).as_py() or not pc.all(pc.ascii_is_decimal(cells)).as_py():
            return cells
        cells = cells.cast(pa.int64())
    bounds = pc.min_max(cells).as_py()
    return cells.cast(pa.int32() if max(-bounds["min"], bounds["max"]) < 2**31 else pa.int64())
