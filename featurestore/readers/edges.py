"""Edge lists and tables of pairs: which column plays which role, and whether its cells are valid.

## Edge lists

| option | the roles of its two columns |
|---|---|
| `--reads`, `--wrote`, `--test` | author, paper |
| `--cites` | citing, cited |
| `--coauthors` | author, coauthor |

A column takes a role if it has one of the usual names, with or without `id` after it. Letter case and punctuation do
not count, so `user_id`, `event_timestamp` and `is_click` all fit. Two columns with other names, or with none, are taken
in order. `--author-column` and its like name another. Repeated rows are collapsed and counted.

| role | usual names |
|---|---|
| author | {_USUAL.author} |
| paper | {_USUAL.paper} |
| citing | {_USUAL.citing} |
| cited | {_USUAL.cited} |
| coauthor | {_USUAL.coauthor} |
| time | {_USUAL.time} |
| label | {_USUAL.label} |
| weight, of a pair | {_USUAL.weight} |
| query, of a pair | {_USUAL.query} |

**Times.** If no column has a usual name, the edges are dated by the one column of dates that describes neither end:
`created_at`, but not a user's `signup_date`. Without such a column, any other column of dates gets a warning.
`--time-column none` reads no times.

**Rows that are no edges.** A row is left out if its label says no: 0, `false`, `no`, `neg`, `negative`, or -1 in a
column of -1 and 1. The columns {_GRADES} count as labels here, and so does an unnamed third column of 0 and 1.
`--label-column none` reads every row as an edge.

`target` is the label in `user_id,movie_id,target`, where it holds labels, and the paper in `source,target`.
"""

import os
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from citehop.featurestore.readers.cells import (
    checked_cells,
    holds_dates,
    holds_labels,
    parse_numbers,
    parse_times,
    says_no,
)
from citehop.featurestore.readers.datecolumns import date_columns, varies_within
from citehop.featurestore.readers.delimited import TextRows, plain_name, read_delimited
from citehop.featurestore.readers.graphfiles import open_graph_file
from citehop.schemas.deferred import DataFrame, allow_nanoseconds
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.tables import DATES, Layout
from citehop.schemas.wording import worded

Tabular: TypeAlias = str | os.PathLike[str] | DataFrame | pa.Table
"""A file, or a table in memory."""

_FROM = ("src", "source", "from", "node1", "id1", "fromnodeid")
_TO = ("dst", "dest", "destination", "target", "to", "node2", "id2", "tonodeid")
_YES_OR_NO = ("positive", "clicked", "click", "relevant")
_USUAL = {
    "author": ("author", "user", "reader", "researcher", "customer", "author1", "authora", *_FROM),
    "paper": (
        "paper",
        "item",
        "work",
        "article",
        "doc",
        "document",
        "doi",
        "movie",
        "book",
        "product",
        "business",
        *_TO,
    ),
    "citing": ("citing", "citingpaper", "citer", "citedby", "paper1", "paper", *_FROM),
    "cited": ("cited", "citedpaper", "reference", "ref", "paper2", *_TO),
    "coauthor": ("coauthor", "author2", "authorb", *_TO),
    "time": ("time", "timestamp", "ts", "date", "datetime", "eventtimestamp", "eventtime", "eventdate", "asof"),
    "label": ("label", "y", "truth", "class", *_YES_OR_NO, *(f"is{name}" for name in (*_YES_OR_NO, "link", "edge"))),
    "weight": ("weight", "sampleweight"),
    "query": ("query", "qid"),
}
USUAL_NAMES = {role: [spelling for name in names for spelling in (name, name + "id")] for role, names in _USUAL.items()}
_ALL_USUAL_NAMES = frozenset(name for names in USUAL_NAMES.values() for name in names)
_NO_IDS = ("name", "year", "count", "score", "rating", "label", "weight", "affiliation")
_GRADES = ("label", "target", "clicked", "click", "weight", "rating")  # a 0 under these names is no edge
_MAX_GRADE = 10
NO_COLUMN = "none"  # as `--time-column` and its like: the table has none, whatever its columns are called
PARQUET_SUFFIXES = (".parquet", ".pq")
_BATCH_ROWS = 1 << 19
PAIR_ENDS, PAIR_EXTRAS = ("author", "paper"), ("time", "query", "label", "weight")


def source_name(source: Tabular) -> str:
    return "the table" if isinstance(source, DataFrame | pa.Table) else str(source)


def _with_index_columns(frame: DataFrame, known_names: Collection[str]) -> DataFrame:
    """`set_index("time")` or a `groupby` moves data into the index. Any other index only numbers the rows."""
    missing = set(known_names) - {plain_name(str(name)) for name in frame.columns}
    levels = [name for name in frame.index.names if isinstance(name, str) and plain_name(name) in missing]
    return frame.reset_index(levels) if levels else frame


def open_table(
    source: Tabular,
    layout: Layout,
    usual_names: Collection[str] = (),
    *,
    announce: bool = True,
    batch_rows: int = _BATCH_ROWS,
) -> tuple[list[str] | None, int, Iterator[TextRows], str]:
    """A table's column names if it has any, its width, its rows, and what a position in it is called."""
    known_names = {*_ALL_USUAL_NAMES, *usual_names, *map(plain_name, layout.columns.values())}
    if isinstance(source, DataFrame):
        source = _with_index_columns(source, known_names)
    if isinstance(source, DataFrame | pa.Table):
        try:
            table = source if isinstance(source, pa.Table) else pa.Table.from_pandas(source, preserve_index=False)
        except (pa.ArrowException, OverflowError, ValueError) as error:
            raise InputError(f"The table cannot be read ({error}). Give each column one type.") from None
        return table.column_names, table.num_columns, _numbered(iter(table.to_batches(batch_rows))), "row"
    path = Path(source)
    if not path.is_file():
        raise InputError(f"{path}: no such file.")
    if path.suffix.lower() in PARQUET_SUFFIXES:
        try:
            file = pq.ParquetFile(path, pre_buffer=False)  # or it keeps all that it has read
            allow_nanoseconds(file.schema_arrow)
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"{path} is not a Parquet file: {error}") from None
        names = [name for name in file.schema_arrow.names if not name.startswith("__index_level_")]
        return names, len(names), _numbered(file.iter_batches(batch_rows, columns=names)), "row"
    shape, rows = read_delimited(path, known_names, layout)
    if announce:
        titles = f"skipped {shape.titles} title line(s); " if shape.titles else ""
        header = "no header, so the first row is data (--header skips it)"
        if shape.header:
            header = f"the header is {', '.join(shape.header[:8])} (--no-header reads it as data)"
        log.info("%s: %s%s.", path.name, titles, header)
    return shape.header, shape.width, rows, "line"


def read_edges(
    source: Tabular,
    ends: Sequence[str],
    optional: Sequence[str] = (),
    layout: Layout | None = None,
    *,
    third: str | None = None,
    numbered: bool = False,
    only_edges: bool = False,
    check_others: Callable[[pa.Table, dict[str, pa.Array]], None] | None = None,
) -> Iterator[pa.Table]:
    """Stream the columns that play the roles `ends`, as text, and those of `optional` that the table has.

    `third` is the role of the last of three unnamed columns; without it such a file is ambiguous.
    Where ids are `numbered`, a few words among them are faults.
    With `only_edges`, rows whose label, weight or rating says that there is no edge are left out.
    `check_others` gets the first rows as they are yielded, and their named columns that play no role.
    """
    layout, name = layout or Layout(), source_name(source)
    header, chunks, unit = open_edges(source, layout)
    positions: dict[str, int] = {}
    verdicts: dict[int, bool] = {}
    seen = left_out = 0
    for rows in chunks:
        if not positions:
            where = f"{name}, {unit} {rows.lines[0]}"
            if header is None and not layout.columns.keys() & set(ends) and _is_movielens(rows):
                header = ["user", "item", "rating", "time"]
                log.info("%s: the columns are taken for MovieLens's: %s.", Path(name).name, ", ".join(header))
            if only_edges and not third and len(rows.columns) == 3 and holds_labels(rows.columns[2]):
                third = "label"
            positions = assign_roles(where, header, rows, ends, optional, layout, third)
            if only_edges and "time" not in positions and "time" not in layout.columns:
                positions |= _time_of_edges(name, header, rows, positions)
            if header or len(rows.columns) > len(ends):
                columns = "; ".join(f"{role} ← {header[i] if header else i + 1}" for role, i in positions.items())
                log.info("%s: %s.", Path(name).name, columns)
            if only_edges:
                verdicts = _verdict_columns(header, rows, positions.values(), layout)
        seen += len(rows.lines)
        if verdicts:
            denials = [says_no(rows.columns[position], binary=binary) for position, binary in verdicts.items()]
            kept = ~np.any(denials, axis=0)
            left_out += int((~kept).sum())
            rows = TextRows([column.filter(kept) for column in rows.columns], rows.lines[kept])
            if not kept.any():
                continue
        place = f"{name}, {unit}"
        table = pa.table(
            {role: checked_cells(role, rows.columns[i], rows.lines, place) for role, i in positions.items()}
        )
        for role in ends if numbered else ():
            is_number = pc.ascii_is_decimal(table[role]).to_numpy()
            if 0.5 < is_number.mean() < 1:
                row = is_number.argmin()
                raise InputError(
                    f"{place} {rows.lines[row]}: the {role} {table[role][row].as_py()[:60]!r} is not a whole number "
                    "as the others are. Mend or remove the line."
                )
        if check_others:
            check_others(table, _other_columns(header, rows, positions))
            check_others = None
        is_dated = "time" in positions and holds_dates(rows.columns[positions["time"]])
        yield table.replace_schema_metadata(DATES) if is_dated else table
    if left_out:
        columns = " or ".join(repr(header[position]) if header else str(position + 1) for position in verdicts)
        remedy = "--label-column none reads every row as an edge"
        if left_out == seen:
            raise InputError(f"{name} holds no edges: the column {columns} denies every row. {remedy}.")
        counts = f"{left_out:,} of {seen:,} rows"
        log.info(
            "%s: left out %s, which the column %s says are no edge (%s).", Path(name).name, counts, columns, remedy
        )


def is_text_file(source: Tabular) -> bool:
    if isinstance(source, DataFrame | pa.Table):
        return False
    return Path(source).is_file() and Path(source).suffix.lower() not in PARQUET_SUFFIXES


def open_edges(source: Tabular, layout: Layout) -> tuple[list[str] | None, Iterator[TextRows], str]:
    """As `open_table`, for the formats of graph tools too."""
    path = Path(source_name(source))
    if is_text_file(source) and (graph := open_graph_file(path, layout)):
        log.info("%s: %s.", path.name, graph.form)
        return graph.header, graph.rows, "line"
    header, _, chunks, unit = open_table(source, layout)
    return header, chunks, unit


def _other_columns(header: list[str] | None, rows: TextRows, positions: dict[str, int]) -> dict[str, pa.Array]:
    named = [] if _is_unnamed(header) else list(enumerate(header or ()))
    return {name: rows.columns[position] for position, name in named if position not in positions.values()}


def _time_of_edges(name: str, header: list[str] | None, rows: TextRows, positions: dict[str, int]) -> dict[str, int]:
    """The one column of dates that describes neither end, such as `created_at` and unlike `signup_date`."""
    others = _other_columns(header, rows, positions)
    dates, ends = date_columns(others), [rows.columns[position] for position in positions.values()]
    of_edges = [column for column in dates if all(varies_within(others[column], ids) for ids in ends)]
    if header and len(of_edges) == 1 and np.isfinite(parse_times(others[of_edges[0]])).all():
        return {"time": header.index(of_edges[0])}
    if dates:
        log.warning(
            "%s: the edges are read without times. If the column %r dates them, name it with --time-column.",
            Path(name).name,
            (of_edges or dates)[0],
        )
    return {}


def _is_movielens(rows: TextRows) -> bool:
    """Whether four unnamed columns end in a rating and a Unix time."""
    if len(rows.columns) != 4:
        return False
    ratings, times = (parse_numbers(cells) for cells in rows.columns[2:])
    return bool(((ratings >= 0) & (ratings <= _MAX_GRADE) & (times >= 1e8)).all())


def named_column(where: str, header: Sequence[str] | None, width: int, role: str, chosen: str) -> int:
    """The position of the column that `--ROLE-column` gives by name, or by number from 1."""
    for spell in (str, plain_name):
        if spell(chosen) in (names := [spell(name) for name in header or ()]):
            return names.index(spell(chosen))
    if chosen.isdecimal() and 1 <= int(chosen) <= width:
        return int(chosen) - 1
    have = ", ".join(header) if header else f"numbered 1 to {width}"
    raise InputError(f"{where}: --{role}-column names {chosen!r}, but the columns are {have}.")


def _numbered(batches: Iterator[pa.RecordBatch]) -> Iterator[TextRows]:
    seen = 0
    for batch in batches:
        if len(batch):
            yield TextRows(batch.columns, np.arange(len(batch)) + seen + 1)
        seen += len(batch)


def _is_unnamed(header: Sequence[str] | None) -> bool:
    """pandas numbers the columns that have no names."""
    return all(plain_name(name).isdecimal() for name in header or ())


def _verdict_columns(
    header: list[str] | None, rows: TextRows, taken: Collection[int], layout: Layout
) -> dict[int, bool]:
    """The columns that say whether a row is an edge, by position, and whether each holds only yes and no."""
    width, chosen = len(rows.columns), layout.columns.get("label")
    if chosen and chosen.lower() == NO_COLUMN:
        return {}
    if chosen:
        with suppress(InputError):  # the option may be meant for the pairs that come with these edges
            position = named_column("", header, width, "label", chosen)
            is_binary = holds_labels(rows.columns[position])
            if position not in taken and (is_binary or not chosen.isdecimal()):
                return {position: is_binary}
    if _is_unnamed(header):
        return {2: True} if width == 3 and 2 not in taken and holds_labels(rows.columns[2]) else {}
    verdicts = {}
    for position, name in enumerate(map(plain_name, header or ())):
        if position not in taken and name in (*_GRADES, *_USUAL["label"]):
            is_binary = holds_labels(rows.columns[position])
            if is_binary or name in _GRADES:
                verdicts[position] = is_binary or name == "label"
    return verdicts


def _is_target_a_label(names: list[str], rows: TextRows, ends: Sequence[str]) -> bool:
    """`target` is the far end of an edge in graph tools, and the label in machine learning."""
    other_roles = {name for role in ("time", "label", "weight", "query") for name in USUAL_NAMES[role]}
    not_ids = {"", "target", *_NO_IDS, *other_roles}
    others = [cells for name, cells in zip(names, rows.columns, strict=True) if name not in not_ids]
    target = rows.columns[names.index("target")]
    if len(others) < len(ends) or any(pa.types.is_nested(cells.type) for cells in (target, *others)):
        return False
    if holds_labels(target):
        return True
    # Stars, too, where the other columns have far more values than a scale has.
    varied = sum(len(cells.unique()) > 2 * _MAX_GRADE for cells in others)
    return varied >= len(ends) and bool((np.abs(parse_numbers(target)) <= _MAX_GRADE).all())


def assign_roles(
    where: str,
    header: list[str] | None,
    rows: TextRows,
    ends: Sequence[str],
    optional: Sequence[str],
    layout: Layout,
    third: str | None,
) -> dict[str, int]:
    """The position of the column that plays each role."""
    width = len(rows.columns)
    names = [plain_name(name) for name in header or ()]
    if "target" in names and _is_target_a_label(names, rows, ends):
        target = names.index("target")
        names[target] = "label" if holds_labels(rows.columns[target]) else "rating"
    unwanted = {role for role in optional if layout.columns.get(role, "").lower() == NO_COLUMN}
    chosen = {role: layout.columns[role] for role in (*ends, *optional) if role in layout.columns.keys() - unwanted}
    positions = {role: named_column(where, header, width, role, name) for role, name in chosen.items()}
    for role in (*ends, *optional):
        fits = (names.index(name) for name in USUAL_NAMES[role] if name in names)
        found = next((position for position in fits if position not in positions.values()), None)
        if role not in positions and found is not None:
            positions[role] = found

    def is_filler(position: int) -> bool:
        """A column of empty cells, or the unnamed row numbers that pandas and R write first."""
        cells = rows.columns[position]
        empty = pa.types.is_string(cells.type) and not pc.any(pc.not_equal(cells, "")).as_py()
        return width > len(ends) and (empty or (position == 0 and names[:1] == [""]))

    missing = [role for role in ends if role not in positions]
    spare = [position for position in range(width) if position not in positions.values() and not is_filler(position)]
    if names and len(spare) > len(missing):
        verdict_names = {*_GRADES, *_USUAL["label"]} - {"target"}
        spare = [position for position in spare if names[position] not in verdict_names]
    if _is_unnamed(header) and third and third not in positions and len(spare) == len(missing) + 1:
        missing.append(third)
    if missing and header and (odd := [header[i] for i in spare if names[i] in _NO_IDS]) and len(spare) == len(missing):
        raise InputError(
            f"{where}: the column {odd[0]!r} does not look like the {missing[-1]}. "
            f"If it is, say so with --{missing[-1]}-column."
        )
    if missing and len(spare) != len(missing):
        options = " and ".join(worded(f"--{role}-column") for role in ends)
        raise InputError(
            f"{where}: expected {len(ends)} columns ({', '.join(ends)}), found {width}"
            f"{' (' + ', '.join(header[:12]) + ')' if header else ''}.\n"
            f"Name the columns with {options}, by name or by number."
            + (" For a bibliography, use --paper-column, --names-column and --references-column." if width > 3 else "")
        )
    positions |= dict(zip(missing, spare, strict=False))
    if len(set(positions.values())) < len(positions):
        raise InputError(f"{where}: two options name the same column.")
    return {role: positions[role] for role in (*ends, *optional) if role in positions.keys() - unwanted}
