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
| author | {ROLE_NAMES.author} |
| paper | {ROLE_NAMES.paper} |
| citing | {ROLE_NAMES.citing} |
| cited | {ROLE_NAMES.cited} |
| coauthor | {ROLE_NAMES.coauthor} |
| time | {ROLE_NAMES.time} |
| label | {ROLE_NAMES.label} |
| weight, of a pair | {ROLE_NAMES.weight} |
| query, of a pair | {ROLE_NAMES.query} |

**Times.** If no column has a usual name, the edges are dated by the one column of dates that describes neither end:
`created_at`, but not a user's `signup_date`. Without such a column, any other column of dates gets a warning.
`--time-column none` reads no times.

**Rows that are no edges.** A row is left out if its label says no: 0, `false`, `no`, `neg`, `negative`, or -1 in a
column of -1 and 1. The columns {_GRADES} count as labels here, and so does an unnamed third column of 0 and 1.
`--label-column none` reads every row as an edge.

`target` is the label in `user_id,movie_id,target`, where it holds labels, and the paper in `source,target`.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.cells import (
    checked_cells,
    holds_dates,
    holds_labels,
    parse_numbers,
    parse_times,
    says_no,
)
from citehop.featurestore.readers.columns import (
    ROLE_NAMES,
    USUAL_NAMES,
    describe_roles,
    is_filler,
    is_unnamed,
    named_column,
)
from citehop.featurestore.readers.datecolumns import date_columns, varies_within
from citehop.featurestore.readers.delimited import TextRows, plain_name
from citehop.featurestore.readers.graphfiles import open_graph_file
from citehop.featurestore.readers.tables import Tabular, is_text_file, open_table, source_name
from citehop.schemas.errors import InputError
from citehop.schemas.progress import log
from citehop.schemas.tables import DATES, Layout
from citehop.schemas.wording import worded

_NO_IDS = ("name", "year", "count", "score", "rating", "label", "weight", "affiliation")
_GRADES = ("label", "target", "clicked", "click", "weight", "rating")  # a 0 under these names is no edge
_MAX_GRADE = 10
NO_COLUMN = "none"  # as `--time-column` and its like: the table has none, whatever its columns are called
PAIR_ENDS, PAIR_EXTRAS = ("author", "paper"), ("time", "query", "label", "weight")


class _Columns(NamedTuple):
    """How the columns of an edge list are read, as its first rows have shown."""

    header: list[str] | None
    positions: dict[str, int]  # by role
    verdicts: dict[int, bool]  # as `_verdict_columns` gives them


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
    place = f"{name}, {unit}"
    columns = None
    seen = left_out = 0
    for rows in chunks:
        if columns is None:
            columns = _choose_columns(name, unit, header, rows, ends, optional, layout, third, only_edges)
        header, positions, verdicts = columns
        seen += len(rows.lines)
        if verdicts:
            denials = [says_no(rows.columns[position], binary=binary) for position, binary in verdicts.items()]
            kept = ~np.any(denials, axis=0)
            left_out += int((~kept).sum())
            rows = rows.where(kept)
            if not kept.any():
                continue
        cells = {role: checked_cells(role, rows.columns[at], rows.lines, place) for role, at in positions.items()}
        table = pa.table(cells)
        if numbered:
            for role in ends:
                _refuse_words_among_numbers(role, table[role], rows.lines, place)
        if check_others:
            check_others(table, _other_columns(header, rows, positions))
            check_others = None
        is_dated = "time" in positions and holds_dates(rows.columns[positions["time"]])
        yield table.replace_schema_metadata(DATES) if is_dated else table
    if columns is not None and left_out:
        _report_denied_rows(name, columns, left_out, seen)


def _choose_columns(
    name: str,
    unit: str,
    header: list[str] | None,
    rows: TextRows,
    ends: Sequence[str],
    optional: Sequence[str],
    layout: Layout,
    third: str | None,
    only_edges: bool,
) -> _Columns:
    """Decide by the first `rows`, and tell the user."""
    if header is None and not layout.columns.keys() & set(ends) and _is_movielens(rows):
        header = ["user", "item", "rating", "time"]
        log.info("%s: the columns are taken for MovieLens's: %s.", Path(name).name, ", ".join(header))
    if only_edges and not third and len(rows.columns) == 3 and holds_labels(rows.columns[2]):
        third = "label"
    positions = assign_roles(f"{name}, {unit} {rows.lines[0]}", header, rows, ends, optional, layout, third)
    if only_edges and "time" not in positions and "time" not in layout.columns:
        positions |= _time_of_edges(name, header, rows, positions)
    if header or len(rows.columns) > len(ends):
        log.info("%s: %s.", Path(name).name, describe_roles(positions, header))
    verdicts = _verdict_columns(header, rows, positions.values(), layout) if only_edges else {}
    return _Columns(header, positions, verdicts)


def _refuse_words_among_numbers(role: str, ids: pa.ChunkedArray, lines: np.ndarray, place: str) -> None:
    is_number = pc.ascii_is_decimal(ids).to_numpy()
    if 0.5 < is_number.mean() < 1:
        row = is_number.argmin()
        raise InputError(
            f"{place} {lines[row]}: the {role} {ids[row].as_py()[:60]!r} is not a whole number "
            "as the others are. Mend or remove the line."
        )


def _report_denied_rows(name: str, columns: _Columns, left_out: int, seen: int) -> None:
    header = columns.header
    named = " or ".join(repr(header[position]) if header else str(position + 1) for position in columns.verdicts)
    remedy = "--label-column none reads every row as an edge"
    if left_out == seen:
        raise InputError(f"{name} holds no edges: the column {named} denies every row. {remedy}.")
    counts = f"{left_out:,} of {seen:,} rows"
    log.info("%s: left out %s, which the column %s says are no edge (%s).", Path(name).name, counts, named, remedy)


def open_edges(source: Tabular, layout: Layout) -> tuple[list[str] | None, Iterator[TextRows], str]:
    """As `open_table`, for the formats of graph tools too."""
    path = Path(source_name(source))
    if is_text_file(source) and (graph := open_graph_file(path, layout)):
        log.info("%s: %s.", path.name, graph.form)
        return graph.header, graph.rows, "line"
    header, _, chunks, unit = open_table(source, layout)
    return header, chunks, unit


def _other_columns(header: list[str] | None, rows: TextRows, positions: dict[str, int]) -> dict[str, pa.Array]:
    named = [] if is_unnamed(header) else list(enumerate(header or ()))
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
    if is_unnamed(header):
        return {2: True} if width == 3 and 2 not in taken and holds_labels(rows.columns[2]) else {}
    verdicts = {}
    for position, name in enumerate(map(plain_name, header or ())):
        if position not in taken and name in (*_GRADES, *ROLE_NAMES["label"]):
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

    # The ends that no name has found are the spare columns, in order.
    missing = [role for role in ends if role not in positions]
    spare = [position for position in range(width) if position not in positions.values()]
    if width > len(ends):
        spare = [position for position in spare if not is_filler(rows, names, position)]
    if names and len(spare) > len(missing):
        verdict_names = {*_GRADES, *ROLE_NAMES["label"]} - {"target"}
        spare = [position for position in spare if names[position] not in verdict_names]
    if is_unnamed(header) and third and third not in positions and len(spare) == len(missing) + 1:
        missing.append(third)
    if missing and len(spare) != len(missing):
        raise _wrong_width(where, header, width, ends, [role for role in ends if role not in positions] or list(ends))
    if missing and header and (odd := [header[position] for position in spare if names[position] in _NO_IDS]):
        raise InputError(
            f"{where}: the column {odd[0]!r} does not look like the {missing[-1]}. "
            f"If it is, say so with --{missing[-1]}-column."
        )
    positions |= dict(zip(missing, spare, strict=False))
    if len(set(positions.values())) < len(positions):
        raise InputError(f"{where}: two options name the same column.")
    return {role: positions[role] for role in (*ends, *optional) if role in positions.keys() - unwanted}


def _wrong_width(
    where: str, header: list[str] | None, width: int, ends: Sequence[str], missing: list[str]
) -> InputError:
    listed = f" ({', '.join(header[:12])})" if header else ""
    problem = f"expected {len(ends)} columns ({', '.join(ends)}), found {width}{listed}"
    if header and width > len(ends):
        problem = f"it is not clear which of the columns{listed} holds the {' or the '.join(missing)}"
    options = " and ".join(worded(f"--{role}-column") for role in missing)
    advice = " For a bibliography, use --paper-column, --names-column and --references-column." if width > 3 else ""
    return InputError(f"{where}: {problem}.\nName the columns with {options}, by name or by number.{advice}")
