"""Files of yes-or-no answers: predictions, or the labels to judge them by.

## Predictions and labels

| the labels have | they are matched to the predictions |
|---|---|
| `author, paper, label` | By pair, in any order. `Index,Predicted` takes its pairs from the store's `--pairs` |
| `Index, label` | By row number, from 0 |
| `label` alone | By position. Both files must be as long |

Predictions without a label are left out. A label without a prediction is an error. So is one with
several predictions that differ, unless both files have the same rows in the same order.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import chain

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.cells import checked_cells, parse_numbers
from citehop.featurestore.readers.columns import USUAL_NAMES, find_column, is_unnamed, named_column
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

PREDICTION_NAMES = ("predicted", "prediction", "expected")
LABEL_NAMES = tuple(USUAL_NAMES["label"])
_OTHER_NAMES = {
    "author": USUAL_NAMES["author"],
    "paper": USUAL_NAMES["paper"],
    "index": ("index", "row", "id"),
    "score": ("score", "probability"),
    "known": ("known",),
}
_UNNAMED = {1: ("label",), 2: ("index", "label"), 3: ("author", "paper", "label")}


def read_answers(source: Tabular, answer_names: Sequence[str], layout: Layout) -> Iterator[pa.Table]:
    """In pieces: `label`, from the first of `answer_names`, and any of author, paper, index, score and known."""
    wanted = {"label": answer_names, **_OTHER_NAMES}
    header, width, chunks, unit = open_table(source, layout, [name for names in wanted.values() for name in names])
    place = f"{source_name(source)}, {unit}"
    positions = _positions(source_name(source), header, width, wanted, layout)
    if (first := next(chunks, None)) is None:
        raise InputError(f"{source_name(source)} has no rows.")
    for rows in chain([first], chunks):
        yield pa.table({role: _cells(role, rows.columns[i], rows.lines, place) for role, i in positions.items()})


def _positions(
    where: str, header: list[str] | None, width: int, wanted: Mapping[str, Sequence[str]], layout: Layout
) -> dict[str, int]:
    """The column of each role that the table has. `wanted` gives the roles' usual names."""
    names = [plain_name(name) for name in header or ()]
    positions = {role: at for role, usual in wanted.items() if (at := find_column(names, usual)) is not None}
    for role, chosen in layout.columns.items():
        positions[role] = named_column(where, header, width, role, chosen)
    if is_unnamed(header) and not layout.columns and width in _UNNAMED:
        positions = {role: position for position, role in enumerate(_UNNAMED[width])}
    nameless = {position for position, name in enumerate(names) if not name}  # as the row numbers of pandas are
    spare = [position for position in range(width) if position not in {*positions.values(), *nameless}]
    if "label" not in positions and len(spare) == 1:
        positions["label"] = spare.pop()
    # Columns that might be the keys must not be passed over, or rows would be matched by position in silence.
    has_keys = {"author", "paper"} <= positions.keys() or "index" in positions
    has_one_column = len(positions) + len(spare) == 1
    if width and not ("label" in positions and (has_keys or has_one_column)):
        raise InputError(
            f"{where}: cannot tell what its columns are ({', '.join(header or [f'{width} unnamed'])}). "
            "It needs answers alone, or `Index,Predicted`, or `author,paper,label`."
        )
    return positions


def _cells(role: str, cells: pa.Array, lines: np.ndarray, place: str) -> pa.Array:
    if role in ("label", "known"):
        return checked_cells("label", cells, lines, place)
    if role in ("author", "paper"):
        return checked_cells(role, cells, lines, place)
    if role == "score" and pa.types.is_string(cells.type):  # a score has no thousands, so a comma is its decimal mark
        cells = pc.replace_substring(cells, ",", ".")
    numbers = parse_numbers(cells)
    if not np.isfinite(numbers).all():
        row = int(np.isfinite(numbers).argmin())
        raise InputError(f"{place} {lines[row]}: the {role} {str(cells[row])[:60]!r} is not a number. Mend the line.")
    return pa.array(numbers)
