"""Excel and OpenDocument workbooks, turned into the text of a table so that every table reader takes them."""

import csv
import io
from functools import lru_cache
from pathlib import Path

from citehop.schemas.errors import InputError
from citehop.schemas.progress import log

SIGNATURES = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits


def sheet_text(path: Path) -> str:
    """The visible sheet with the most cells, as CSV with a line for each row."""
    status = path.stat()
    return _sheet_text(path, status.st_mtime_ns, status.st_size)


@lru_cache(maxsize=1)  # a file is opened to recognise it, to sample it and to read it
def _sheet_text(path: Path, modified: int, size: int) -> str:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    try:
        with path.open("rb") as file, CalamineWorkbook.from_filelike(file) as book:
            names = [sheet.name for sheet in book.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in names)
            filled = [sheet for sheet in sheets if sheet.start is not None]
    except CalamineError as error:
        raise InputError(
            f"{path} is an archive, or a workbook that is damaged or locked ({error}). Unpack it."
        ) from None
    if not filled:
        return ""
    sheet, *others = sorted(filled, key=lambda sheet: -sheet.height * sheet.width)
    if others:
        left_out = ", ".join(repr(other.name) for other in others)
        log.info(
            "%s: the largest sheet, %r, is read. To read %s, save each as a file.", path.name, sheet.name, left_out
        )
    text = io.StringIO("\n" * (sheet.start or (0, 0))[0])
    text.seek(0, io.SEEK_END)
    rows = ([_cell_text(cell) for cell in row] for row in sheet.to_python(preserve_errors=True))
    csv.writer(text, lineterminator="\n", quoting=csv.QUOTE_ALL).writerows(rows)
    return text.getvalue()


def _cell_text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return f"{cell:.0f}" if abs(cell) < _EXACT_BELOW else f"{cell:.14E}"  # as an id, this is refused as rounded
    return " ".join(cell.split("\r")) if isinstance(cell, str) else str(getattr(cell, "value", cell))
