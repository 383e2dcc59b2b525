"""What a column's cells mean in their role, and whether they are valid."""

import unicodedata
from collections.abc import Callable
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.schemas.deferred import Series, pd
from citehop.schemas.errors import InputError

ROUNDED_ID = r"^\d([.,]\d+)?E\+\d+$"

_LABELS = {"1": 1, "+1": 1, "0": 0, "-1": 0, "true": 1, "false": 0, "yes": 1, "no": 0}
_LABELS |= {"positive": 1, "negative": 0, "pos": 1, "neg": 0}
_WORDS_FOR_NO = [spelling for spelling, label in _LABELS.items() if spelling.isalpha() and not label]
_WHOLE = r"^-?(\d+|\d{1,15}\.0+)$"  # pandas writes 12.0 once a column has held a missing value
_NOT_AN_ID = (
    r"(?i)^(n/?a|nan|-?inf|null|none|<na>|\\N|[-?]|(grand |sub)?total:?|sum"
    r"|\d{1,3}([,.' \x{a0}\x{202f}]\d{3})+|[０-９]+)$"
)
_SAVETXT = r"^-?\d\.\d{16,}e\+\d\d$"  # how numpy writes whole numbers by default
_ERROR_VALUE = r"^#(N/A|NAME\?|(REF|VALUE|NUM|NULL|DIV/0)!|#+)$"
_DATES = ("%Y/%m/%d", "%d.%m.%Y", "%d/%m/%Y", "%m/%d/%Y", "%d-%m-%Y", "%m-%d-%Y", "%d %b %Y", "%d-%b-%Y", "%b %d, %Y")
_CLOCKS = ("", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p")


class _BadCell(Exception):
    def __init__(self, invalid: Any, problem: str) -> None:
        self.row, self.problem = int(np.argmax(np.asarray(invalid))), problem


def checked_cells(role: str, cells: pa.Array, lines: np.ndarray, place: str) -> pa.Array:
    """A column as its role needs it. A bad cell is reported at `place` and its line."""
    try:
        return _CONVERTERS.get(role, _ids)(cells)
    except _BadCell as bad:
        value = cells[bad.row].as_py()
        shown = "" if value in ("", None) else f" {str(value)[:60]!r}"
        raise InputError(f"{place} {lines[bad.row]}: the {role}{shown} {bad.problem}") from None


def _text(cells: pa.Array) -> pa.Array:
    try:
        return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")
    except pa.ArrowException:
        raise _BadCell([True], f"is of type {cells.type}, not a number or text.") from None


def _refuse(invalid: Any, problem: str) -> None:
    if np.asarray(invalid).any():
        raise _BadCell(invalid, problem)


def _ids(cells: pa.Array) -> pa.Array:
    if pa.types.is_string(cells.type) and pc.all(pc.match_substring_regex(cells[:100], _SAVETXT)).as_py():
        cells = pa.array(parse_numbers(cells))
    if pa.types.is_floating(cells.type):
        values = cells.to_numpy(zero_copy_only=False)
        exact = 2.0 ** (np.finfo(values.dtype).nmant + 1)
        _refuse(
            (values != np.round(values)) | (np.abs(values) >= exact),
            "is not a whole number that a float holds exactly. Store ids as integers or text.",
        )
        cells = cells.cast(pa.int64())
    text = _text(cells)
    _refuse(pc.equal(text, ""), "is empty. Fill it in or remove the line.")
    if pc.all(pc.ascii_is_decimal(text)).as_py():
        return text
    # Ids repeat, so each is checked and tidied once.
    encoded = text.dictionary_encode()
    try:
        return _text_ids(encoded.dictionary).take(encoded.indices)
    except _BadCell as bad:
        raise _BadCell(pc.equal(encoded.indices, bad.row), bad.problem) from None


def _text_ids(text: pa.Array) -> pa.Array:
    _refuse(
        pc.match_substring_regex(text, r"[\x00-\x08\n]"),
        "holds a line break or a control character. "
        "Look for an unclosed quote, or name the file's encoding with --encoding.",
    )
    _refuse(
        pc.match_substring_regex(text, ROUNDED_ID),
        "was rounded by a spreadsheet. Export the column as text.",
    )
    _refuse(pc.match_substring_regex(text, _ERROR_VALUE), "is a spreadsheet's error value. Mend or remove the line.")
    if pc.any(pc.match_substring(text, "omid:")).as_py():  # OpenCitations lists several ids; the DOI joins best
        text = pc.replace_substring_regex(text, r"^(?:\S+ )*?doi:(10\.\S+)(?: \w+:\S+)*$", r"\1")
        text = pc.replace_substring_regex(text, r"^(?:\S+ )*(omid:\S+)(?: \w+:\S+)*$", r"\1")
    is_whole = pc.match_substring_regex(text, _WHOLE).to_numpy(zero_copy_only=False)
    if is_whole.all():
        return pc.replace_substring_regex(text, r"\.0+$", "")
    # Ids may be any text, but these among whole numbers are not ids.
    is_odd = pc.match_substring_regex(text, _NOT_AN_ID).to_numpy(zero_copy_only=False)
    if (is_whole | is_odd).all() and (is_whole.any() or pc.any(pc.match_substring(text, ",")).as_py()):
        _refuse(is_odd, "is a missing value, a total or a formatted number, not an id. Mend or remove the line.")
    if pc.all(pc.string_is_ascii(text)).as_py():
        return text
    # Names that look the same are the same, however their accents and spaces are encoded.
    return pa.array([unicodedata.normalize("NFC", cell.replace("\xa0", " ")) for cell in text.to_pylist()])


def parse_numbers(cells: pa.Array) -> np.ndarray:
    """NaN where a cell is not a number."""
    try:
        return cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowException:
        # A comma before three digits may be a decimal mark or part thousands, so it stays and is refused.
        text = pc.replace_substring_regex(_text(cells), r"^(-?\d+),(\d{1,2}|\d{4,})$|^(-?0),(\d{3})$", r"\1\3.\2\4")
        return pd.to_numeric(text.to_pandas(), errors="coerce").to_numpy(np.float64, na_value=np.nan)


def holds_dates(cells: pa.Array) -> bool:
    """Whether a column of times is written as dates, not as numbers."""
    return pa.types.is_temporal(cells.type) or not np.isfinite(parse_numbers(cells[:1])).all()


def parse_times(cells: pa.Array) -> np.ndarray:
    """Numbers as they are, and dates as seconds since 1970 (UTC unless they name a zone).

    NaN where a cell is neither, and throughout if the day and the month cannot be told apart.
    """
    if not holds_dates(cells):
        return parse_numbers(cells)
    if pa.types.is_duration(cells.type):
        return np.full(len(cells), np.nan)
    dates = cells.to_pandas()
    forms = ["ISO8601", *(date + clock for date in _DATES for clock in _CLOCKS)]
    readings = [_seconds(dates, form) for form in forms if not np.isnan(_seconds(dates[:1], form)).any()]
    readings.sort(key=lambda times: np.isnan(times).sum())
    is_ambiguous = len(readings) > 1 and np.isfinite(readings[1]).all() and not (readings[0] == readings[1]).all()
    return readings[0] if readings and not is_ambiguous else np.full(len(cells), np.nan)


def _seconds(cells: Series, form: str) -> np.ndarray:
    dates = pd.to_datetime(cells, errors="coerce", format=form, utc=True)
    return (dates - pd.Timestamp(0, tz="UTC").as_unit("s")).dt.total_seconds().to_numpy(np.float64, na_value=np.nan)


def _times(cells: pa.Array) -> pa.Array:
    is_empty = pc.equal(cells, "").fill_null(True) if pa.types.is_string(cells.type) else cells.is_null()
    _refuse(is_empty, "is empty. Fill it in, or read the rows without times by giving --time-column none.")
    times = parse_times(cells)
    _refuse(
        ~np.isfinite(times),
        "is not like the others, or is neither a number nor an unambiguous date. "
        "Write dates as 2024-01-31 or 2024-01-31T09:30:00.",
    )
    return pa.array(times)


def _label_spellings(cells: pa.Array) -> pa.Array:
    """Each cell's position in `_LABELS`; null where it is no label."""
    spellings = _text(cells).dictionary_encode()
    as_floats_are_saved = r"[.,]0{1,2}$|(\.0+)?e\+00$"
    plain = pc.replace_substring_regex(pc.utf8_lower(spellings.dictionary), as_floats_are_saved, "")
    return pc.index_in(plain, pa.array(list(_LABELS))).take(spellings.indices)


def holds_labels(cells: pa.Array) -> bool:
    """Whether the cells are yes or no: 1 and 0, 1 and -1, true and false. A few may be blank or words, such as NA."""
    if pa.types.is_nested(cells.type):
        return False
    others = cells.filter(_label_spellings(cells).is_null())
    return 2 * len(others) < len(cells) and not np.isfinite(parse_numbers(_text(others).unique())).any()


def says_no(cells: pa.Array, *, binary: bool) -> np.ndarray:
    """A mask of the cells that deny their row's edge: 0 or a word for no, and in a `binary` column -1 too."""
    if pa.types.is_nested(cells.type):
        return np.zeros(len(cells), bool)
    spellings = _text(cells).dictionary_encode()
    numbers = parse_numbers(spellings.dictionary)
    is_word = np.isin(pc.utf8_lower(spellings.dictionary).to_numpy(zero_copy_only=False), _WORDS_FOR_NO)
    is_no = is_word | (numbers == 0) | (binary & (numbers == -1))
    return is_no[spellings.indices.to_numpy()]


def _labels(cells: pa.Array) -> pa.Array:
    found = _label_spellings(cells)
    _refuse(
        found.is_null(),
        "is neither 0 nor 1. "
        "If this column is not a label, give --label-column none, "
        "or name the ones to read with --author-column and --paper-column.",
    )
    is_zero, is_minus = (found.to_numpy() == list(_LABELS).index(spelling) for spelling in ("0", "-1"))
    _refuse(is_minus & is_zero.any(), "stands beside labels of 0, so it may mean unknown. Write each as 0 or 1.")
    return pa.array(list(_LABELS.values()), pa.int8()).take(found)


def _weights(cells: pa.Array) -> pa.Array:
    weights = parse_numbers(cells)
    _refuse(~(np.isfinite(weights) & (weights >= 0)), "is not a number of 0 or more. Write it as 1.5 or 1500.")
    return pa.array(weights)


_CONVERTERS: dict[str, Callable[[pa.Array], pa.Array]] = {
    "time": _times,
    "label": _labels,
    "weight": _weights,
}
