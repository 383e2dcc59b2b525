"""Delimited text as people save it, streamed as cells of text that know their line.

## Tables

These rules hold for every table that citehop reads.

- **Formats.** Parquet, the largest sheet of a workbook (`.xlsx`, `.xls`, `.ods`), or text. Text may be compressed as
  `.gz`, `.bz2` or `.zst`.
- **Cells** are separated by tabs, `;`, `|`, commas or spaces. R's escaped quotes and row numbers are understood.
- **Encoding.** UTF-8, or UTF-16 with a byte order mark. Name any other with `--encoding`.
- **Header.** A row is the header if it holds two usual names, or if it is text above a column of numbers. Letter case
  and punctuation in names do not matter.
- **Passed over** are a title above the header, blank lines, empty rows, `# comments` and repeats of the header.
- **Ids** are text, so `0010` and integers above 2⁵³ survive.
- **Refused** are a row of another width, an open quote, an empty id, `#N/A`, and an id that was rounded to `1.2E+15`.
  So are `NaN`, `Total` or `1,234` among whole numbers, and a row that could be a comment, such as `#tag,5`.
"""

import csv
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.textfiles import MAX_LINE_CHARACTERS, text_chunks
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

_SEPARATORS = ("\t", ";", "|", ",", " ")  # of two that fit, the earlier: names hold commas and spaces
_SAMPLE_ROWS = 200
_MAX_TITLE_ROWS = 10
_QUOTED_CHARACTERS = 1 << 23
_LONG_SEPARATOR = re.compile(r"[\w.-]+(::| ==> )[\w.-]+(?:::[\w.-]+)*")  # of MovieLens and of the ACL Anthology Network
# Rows may have more or fewer of these cells than the header has: Scopus's funding texts, and JODIE's features.
_ELASTIC = re.compile(r"fundingtext\d+|commaseparatedlistoffeatures")
_NUMBER = re.compile(r"[-+]?\d[\d.:eE+-]*")


@dataclass(frozen=True)
class TextRows:
    """Some rows of a table, and the line (or row number) that each came from."""

    columns: list[pa.Array]
    lines: np.ndarray

    def where(self, kept: np.ndarray) -> "TextRows":
        return TextRows([column.filter(kept) for column in self.columns], self.lines[kept])


@dataclass(frozen=True)
class Shape:
    """How a file is laid out."""

    separator: str
    width: int
    header: list[str] | None
    titles: int  # rows above the header or the data
    skipped: int  # lines up to the end of the titles and the header


class _Record(NamedTuple):
    first: int
    last: int  # a quoted cell may span lines
    cells: list[str]
    is_comment: bool


def plain_name(name: str) -> str:
    """A column name without case, spaces or punctuation, or the type that RecBole puts after it."""
    return re.sub(r"(?i):(?:token|float)(?:_seq)?\s*$|[\W_]", "", name).lower()


def read_delimited(path: Path, usual_names: Collection[str], layout: Layout) -> tuple[Shape, Iterator[TextRows]]:
    """Work out the file's shape from its first lines, and stream the rest."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_LINE_CHARACTERS))  # thousands of authors fill one cell
    chunks = text_chunks(path, layout.encoding)
    first = next(chunks, "")
    if long_separator := _long_separator(first, layout):
        chunks = (text.replace(long_separator, "\t") for text in chain([first], chunks))
        first, layout = next(chunks), layout.model_copy(update={"separator": "\t"})
    shape = _find_shape(path, first.split("\n", 20 * _SAMPLE_ROWS)[: 20 * _SAMPLE_ROWS], usual_names, layout)
    body = chain(first.split("\n", shape.skipped)[shape.skipped :], chunks)
    return shape, (rows for rows in _read_body(path, shape, body) if len(rows.lines))


def _long_separator(text: str, layout: Layout) -> str | None:
    if layout.separator:
        return layout.separator if len(layout.separator) > 1 else None
    lines = [line.strip() for line in text[:2000].split("\n") if line.strip() and not line.startswith("#")]
    found = [match[1] for match in map(_LONG_SEPARATOR.fullmatch, lines) if match]
    return found[0] if 2 * len(found) > len(lines) else None


def _records(path: Path, lines: Iterable[str], separator: str, seen: int = 0) -> Iterator[_Record]:
    """Rows that are not empty, and comments. Within quotes, neither a blank line nor a # is special."""
    taken: list[str] = []
    # R writes a quote in a quoted cell as \". In other CSV, only a separator or a second quote could follow that.
    escaped_quote = re.compile(rf'\\"[^"{re.escape(separator)}]')

    def split(texts: Iterable[str], strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(texts, delimiter=separator, skipinitialspace=True, strict=strict)

    def feed() -> Iterator[str]:
        for line in chain(lines, [""]):  # a quote that is open at the end takes the added line too
            if not taken and line.lstrip().startswith("#"):
                line = line.replace('"', "")
            if '\\"' in line and (taken or line.startswith('"')) and escaped_quote.search(line.rstrip()):
                line = line.replace('\\"', '""')
            taken.append(f"{line.expandtabs(1).strip() if separator == ' ' else line}\n")
            yield taken[-1]

    try:
        for cells in split(feed()):
            if len(taken) > 1:
                list(split(taken, strict=True))  # or a stray quote would swallow the rows up to the next
            cells = [cell.strip() for cell in cells]
            if "".join(cells).strip(",;|\x1a"):
                yield _Record(seen + 1, seen + len(taken), cells, taken[0].lstrip().startswith("#"))
            seen += len(taken)
            taken.clear()
    except csv.Error:
        raise InputError(f"{path}, line {seen + 1}: a quote is never closed. Mend the line.") from None


def _find_shape(path: Path, lines: list[str], usual_names: Collection[str], layout: Layout) -> Shape:
    samples: dict[str, list[_Record]] = {}
    for separator in layout.separator or _SEPARATORS:
        sample = samples[separator] = []
        with suppress(InputError):  # the wrong separator, or a fault that reading will report
            rows = 0
            for record in _records(path, lines, separator):
                sample.append(record)
                rows += not record.is_comment
                if rows == _SAMPLE_ROWS:
                    break

    def fit(separator: str) -> tuple[bool, float]:
        rows = [record.cells for record in samples[separator] if not record.is_comment]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        agreeing = max(widths.values(), default=0) / max(len(rows), 1)
        if separator == " " and not all(_NUMBER.fullmatch(cell) for row in rows for cell in row):
            return False, min(agreeing, 0.5)
        headers = [row for row in rows[:_MAX_TITLE_ROWS] if _names_in(row, usual_names) > 1]
        return bool(headers) and (agreeing > 0.2 or bool(_elastic(headers[0]))), agreeing

    separator = max(samples, key=fit)
    return _find_header(samples[separator], separator, usual_names, layout.header)


def _names_in(cells: list[str], usual_names: Collection[str]) -> int:
    return sum(len(cell) < 80 and plain_name(cell) in usual_names for cell in cells)


def _find_header(sample: list[_Record], separator: str, usual_names: Collection[str], forced: bool | None) -> Shape:
    records = [record for record in sample if not record.is_comment]
    rows = [record.cells for record in records]
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0] if rows else 0
    if forced is False or not rows:
        return Shape(separator, width, None, 0, 0)

    def is_text(row: list[str]) -> bool:
        return len(row) == width and not any(cell[:1].isdecimal() or _NUMBER.fullmatch(cell) for cell in row)

    def is_title(row: list[str]) -> bool:
        has_words = any(re.search(r"[^\W\d_]{3}", cell) for cell in row)
        return has_words and not _NUMBER.fullmatch(row[0]) and (len(row) != width or not any(row[1:]))

    def is_over_numbers(position: int) -> bool:
        below = [row for row in rows[position + 1 :] if len(row) == width]
        return any(all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=True))

    def headed_by(record: _Record, titles: int) -> Shape:
        cells = record.cells
        while (len(cells) > width or _elastic(cells)) and not cells[-1]:
            cells = cells[:-1]
        has_row_names = len(cells) == width - 1 and all(row[0] == str(n) for n, row in enumerate(rows[titles + 1 :], 1))
        if has_row_names and width > 2 and not _elastic(cells):  # R's write.table names no column for them
            cells = ["", *cells]
        return Shape(separator, len(cells), cells, titles, record.last)

    top = rows[:_MAX_TITLE_ROWS]
    for position, row in enumerate(top):
        # One usual name is not enough: `W1,paper` could be an edge.
        named = _names_in(row, usual_names)
        if named >= min(2, width) and (len(row) == width or 2 * named > len(row) or separator != " "):
            return headed_by(records[position], position)
        if all(map(_NUMBER.fullmatch, row)):
            break
    for comment in reversed(sample[: sample.index(records[0])]):  # numpy and SNAP write the header as a comment
        has_lone_mark = separator == " " and comment.cells[0] == "#"
        cells = comment.cells[1:] if has_lone_mark else comment.cells
        if len(cells) == width and _names_in(cells, usual_names) > 1:
            return headed_by(comment._replace(cells=[cells[0].lstrip("# "), *cells[1:]]), 0)
    titles = next((position for position, row in enumerate(top) if not is_title(row)), 0)
    if forced or (is_text(rows[titles]) and is_over_numbers(titles)):
        return headed_by(records[titles], titles)
    # With no header, a line of words is a title only above numbers; among text ids it may be a broken edge.
    is_hint = titles == 1 and rows[0][0].lower().startswith("sep=")  # for spreadsheets
    if is_hint or (titles and all(map(_NUMBER.fullmatch, filter(None, rows[titles])))):
        return Shape(separator, width, None, titles, records[titles - 1].last)
    return Shape(separator, width, None, 0, 0)


def _read_body(path: Path, shape: Shape, chunks: Iterator[str]) -> Iterator[TextRows]:
    seen = shape.skipped
    for text in filter(None, chunks):
        if '"' in text:
            lines = (line for rest in chain([text], chunks) for line in rest.removesuffix("\n").split("\n"))
            yield from _read_quoted(path, shape, _records(path, lines, shape.separator, seen))
            return
        # Arrow splits plain lines many times as fast as `csv` does.
        plain = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
        comments = pc.starts_with(pc.ascii_ltrim_whitespace(plain), "#")
        for row in pc.indices_nonzero(comments).to_pylist():
            _check_comment(path, shape, plain[row].as_py().split(shape.separator), seen + row + 1)
        kept = pc.and_not(pc.not_equal(pc.utf8_ltrim(plain, " \t\xa0,;|\x1a"), ""), comments)
        numbers = pc.indices_nonzero(kept).to_numpy().astype(np.int64) + seen + 1
        seen += len(plain)
        if shape.separator == " ":
            cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(plain.filter(kept)))
        else:
            cells = pc.split_pattern(plain.filter(kept), shape.separator)
        yield _columns(path, shape, cells, numbers)


def _read_quoted(path: Path, shape: Shape, records: Iterator[_Record]) -> Iterator[TextRows]:
    while True:
        batch: list[_Record] = []
        characters = 0
        while characters < _QUOTED_CHARACTERS and (more := list(islice(records, 100))):
            batch += more
            characters += sum(len(cell) + 16 for record in more for cell in record.cells)
        if not batch:
            return
        for record in batch:
            if record.is_comment:
                _check_comment(path, shape, record.cells, record.first)
        batch = [record for record in batch if not record.is_comment]
        cells = pa.array([record.cells for record in batch], pa.list_(pa.string()))
        yield _columns(path, shape, cells, np.array([record.first for record in batch], np.int64))


def _check_comment(path: Path, shape: Shape, cells: list[str], line: int) -> None:
    """A row may start with a hashtag, or with a spreadsheet's #N/A."""
    is_row = shape.separator != " " and len(cells) >= max(shape.width, 2) and any(cell.strip() for cell in cells[1:])
    if is_row and re.match(r"\s*#[^\W\d]", cells[0]):
        raise InputError(
            f"{path}, line {line}: {cells[0][:40]!r} could start a comment or a row. "
            "Put a space after the # of a comment, or quotes around the cell of a row."
        )


def _elastic(header: list[str]) -> list[int]:
    return [position for position, name in enumerate(header) if _ELASTIC.fullmatch(plain_name(name[:80]))]


def _realigned(header: list[str], flat: pa.Array, starts: np.ndarray) -> tuple[list[Any], np.ndarray]:
    """How far each column is shifted in each row, and a mask of the rows that cannot be lined up."""
    elastic, names, widths = _elastic(header), list(map(plain_name, header)), np.diff(starts)
    extra, is_lost = widths - len(header), np.zeros(len(widths), bool)
    if "eid" in names[elastic[-1] :]:
        # Scopus's id shows where a row stands, even after a spreadsheet has padded it.
        found = pc.indices_nonzero(pc.match_substring_regex(flat, r"^(2-s2\.0-\d+|EID)$")).to_numpy().astype(np.int64)
        rows = np.searchsorted(starts, found, "right") - 1
        is_lost = extra != 0
        is_lost[rows], extra[rows] = False, found - starts[rows] - names.index("eid")
    # The elastic columns mean nothing, so they repeat each row's first cell. Those after them move with the row.
    shifts: list[Any] = [0] * elastic[0] + [-column for column in range(elastic[0], elastic[-1] + 1)]
    shifts += [extra] * (len(header) - len(shifts))
    return shifts, is_lost | (extra < -len(elastic)) | (extra + len(header) > widths)


def _columns(path: Path, shape: Shape, cells: pa.Array, lines: np.ndarray) -> TextRows:
    flat = pc.utf8_trim_whitespace(cells.flatten())
    starts = cells.offsets.to_numpy()
    widths = np.diff(starts)
    wrong = widths < shape.width
    shifts: list[Any] = [0] * shape.width
    if elastic := _elastic(shape.header or []):
        shifts, wrong = _realigned(shape.header or [], flat, starts)
    elif (widths > shape.width).any():  # separators after the last cell add nothing
        filled = np.r_[0, np.cumsum(pc.binary_length(flat).to_numpy())]
        wrong |= filled[starts[1:]] > filled[np.minimum(starts[:-1] + shape.width, starts[1:])]
    if wrong.any():
        row, model = wrong.argmax(), "in the header" if shape.header else "on the other lines"
        raise InputError(
            f"{path}, line {lines[row]}: expected {shape.width} columns as {model}, found {widths[row]}. "
            "Mend or remove the line."
        )
    columns = [flat.take(starts[:-1] + column + shift) for column, shift in enumerate(shifts)]
    rows = TextRows(columns, lines)
    if not (shape.header and len(lines)):
        return rows
    return _without_repeated_header(rows, shape.header[: elastic[0]] if elastic else shape.header)


def _without_repeated_header(rows: TextRows, first_names: list[str]) -> TextRows:
    """Files that were joined end to end repeat it."""
    is_header = np.ones(len(rows.lines), bool)
    for name, column in zip(first_names, rows.columns, strict=False):
        is_header &= pc.equal(pc.utf8_ltrim(column, "\ufeff"), name).to_numpy(zero_copy_only=False)
        if not is_header.any():
            return rows
    return rows.where(~is_header)
