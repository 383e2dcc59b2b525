"""Columns of dates that have no usual name of a time. Such a date may be the row's, the author's or the paper's."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.cells import holds_dates, parse_numbers, parse_times
from citehop.featurestore.readers.delimited import plain_name

_SAMPLE_ROWS = 200
_ENDS_OF_NAMES = ("time", "timestamp", "date", "year")  # under which numbers are times too
_DAY_AND_MONTH = r"^\d{1,2}[-./]\d{1,2}[-./]\d{4}\b"  # a date, even if it is not known which is which
_SPANS = ((1800, 2100), (18_000_101, 21_001_231), (1e8, 1e19))  # years, days such as 20150601, and Unix times


def date_columns(columns: Mapping[str, pa.Array]) -> list[str]:
    """The names of those that hold dates, years or Unix times."""
    return [name for name, cells in columns.items() if _is_of_dates(name, cells[:_SAMPLE_ROWS].drop_null())]


def varies_within(cells: pa.Array, ids: pa.Array) -> bool:
    """Whether some id has two values, so that the column does not describe those ids."""
    rows = pa.table({"id": ids.cast(pa.string()), "cell": cells.dictionary_encode().indices})
    return len(rows.group_by(["id", "cell"]).aggregate([])) > len(rows["id"].unique())


def _is_of_dates(name: str, cells: pa.Array) -> bool:
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    is_text = pa.types.is_string(cells.type) or pa.types.is_large_string(cells.type)
    if is_text:
        cells = cells.filter(pc.not_equal(cells, ""))
    if not len(cells):
        return False
    if pa.types.is_timestamp(cells.type) or pa.types.is_date(cells.type):
        return True
    if is_text and holds_dates(cells):
        if pc.all(pc.match_substring_regex(cells, _DAY_AND_MONTH)).as_py():
            return True
        has_years = pc.all(pc.match_substring_regex(cells, r"\d{4}")).as_py()  # pandas reads `today` as a date
        return bool(has_years and np.isfinite(parse_times(cells)).all())
    is_number = is_text or pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)
    if not (is_number and (plain_name(name).endswith(_ENDS_OF_NAMES) or name.lower().endswith(("_at", "_ts")))):
        return False
    numbers = parse_numbers(cells)
    return any(((numbers >= least) & (numbers <= most)).all() for least, most in _SPANS)
