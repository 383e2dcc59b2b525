"""Delimited text as people save it, streamed as cells of text that know their line."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.schemas.errors import InputError, LimitError
from citehop.schemas.tables import Layout

_SEPARATORS = ("\t", ",", ";", "|", " ")
_CHUNK_CHARACTERS = 1 << 22
_MAX_LINE_CHARACTERS = 1 << 24
_SAMPLE_LINES = 200
_MAX_TITLE_LINES = 10
_NUMBER = re.compile(r"[-+]?\d[\d.:eE+-]*")


@dataclass(frozen=True)
class Rows:
    """Some rows of a table, and the line (or row number) that each came from."""

    columns: list[pa.Array]
    lines: np.ndarray


@dataclass(frozen=True)
class Shape:
    """How a file is laid out."""

    separator: str
    width: int
    header: list[str] | None
    skipped: int  # the title and header lines


def plain_name(name: str) -> str:
    """A column name without case, spaces or punctuation."""
    return re.sub(r"[\W_]+", "", name).lower()


def read_delimited(path: Path, usual_names: Collection[str], layout: Layout) -> tuple[Shape, Iterator[Rows]]:
    """Work out the file's shape from its first lines, and stream the rest."""
    chunks = _lines(path, layout.encoding)
    first = next(chunks, None)
    if first is None:
        return Shape(",", 0, None, 0), iter(())
    lines, numbers = first
    shape = _find_shape(lines[:_SAMPLE_LINES].to_pylist(), usual_names, layout)
    body = chain([(lines[shape.skipped :], numbers[shape.skipped :])], chunks)
    return shape, (_split(path, shape, *chunk) for chunk in body if len(chunk[0]))


def text_chunks(path: Path, encoding: str) -> Iterator[str]:
    """A text file, compressed or not, in pieces that end where a line ends."""
    try:
        with io.TextIOWrapper(pa.input_stream(path), "utf-8-sig" if encoding == "utf-8" else encoding) as file:
            while text := file.read(_CHUNK_CHARACTERS):
                rest = file.readline(_MAX_LINE_CHARACTERS)
                if len(rest) == _MAX_LINE_CHARACTERS:
                    raise LimitError(f"{path}: a line is longer than {_MAX_LINE_CHARACTERS:,} characters.")
                yield text + rest
    except (UnicodeError, LookupError) as error:
        raise InputError(
            f"{path} is not {encoding} text ({error}). Save it as UTF-8, or name its encoding with --encoding."
        ) from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error}") from None


def _lines(path: Path, encoding: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """Lines and their numbers, without blank lines, empty rows and comments."""
    seen = 0
    for text in text_chunks(path, encoding):
        lines = pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten()
        bare = pc.ascii_ltrim(lines, ' \t,;|"\x1a')
        comments = pc.starts_with(pc.ascii_ltrim_whitespace(lines), "#")
        kept = pc.and_not(pc.greater(pc.binary_length(bare), 0), comments)
        numbers = np.flatnonzero(kept.to_numpy(zero_copy_only=False)) + seen + 1
        seen += len(lines)
        if len(numbers):
            yield lines.filter(kept), numbers


def _cells(line: str, separator: str) -> list[str]:
    if separator == " ":
        line = line.replace("\t", " ").strip()
    return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]


def _find_shape(lines: list[str], usual_names: Collection[str], layout: Layout) -> Shape:
    lines = [line[: csv.field_size_limit()] for line in lines]

    def agreement(separator: str) -> float:
        widths = Counter(len(_cells(line, separator)) for line in lines)
        share = max((count for width, count in widths.items() if width > 1), default=0) / len(lines)
        return 1 if share >= 0.6 else share  # above that, the order of preference decides: names hold spaces

    separator = layout.separator or max(_SEPARATORS, key=agreement)
    rows = [_cells(line, separator) for line in lines]
    skipped, header = _find_header(rows, usual_names, layout.header)
    if header is None and skipped >= len(rows):
        skipped = 0
    body = rows[skipped:]
    width = len(header) if header else Counter(map(len, body)).most_common(1)[0][0]
    return Shape(separator, width, header, skipped)


def _find_header(
    rows: list[list[str]], usual_names: Collection[str], forced: bool | None
) -> tuple[int, list[str] | None]:
    """How many lines come before the data, and the header among them if there is one."""
    width = Counter(map(len, reversed(rows))).most_common(1)[0][0]

    def is_title(row: list[str]) -> bool:
        return not _NUMBER.fullmatch(row[0]) and (len(row) != width or not any(row[1:]))

    def is_text(row: list[str]) -> bool:
        return not any(_NUMBER.fullmatch(cell) for cell in row)

    def over_numbers(position: int) -> bool:
        below = [row for row in rows[position + 1 :] if len(row) == width]
        return any(all(map(_NUMBER.fullmatch, column)) for column in zip(*below, strict=True))

    if forced is False:
        return 0, None
    top = rows[:_MAX_TITLE_LINES]
    for position, row in enumerate(top):
        named = sum(plain_name(cell) in usual_names for cell in row)
        # One usual name is not enough: `W1,paper` could be an edge.
        if named >= min(2, width) and is_text(row) and (len(row) == width or position == 0 == over_numbers(0)):
            return position + 1, row
        if _NUMBER.fullmatch(row[0]) or not (is_title(row) or is_text(row)):
            break
    titles = next((position for position, row in enumerate(top) if not is_title(row)), 0)
    if forced or (len(rows) > titles + 1 and is_text(rows[titles]) and over_numbers(titles)):
        return titles + 1, rows[titles]
    # With no header, a line of words is a title only above numbers; among text ids it may be a broken edge.
    return (titles if titles and all(map(_NUMBER.fullmatch, rows[titles])) else 0), None


def _split(path: Path, shape: Shape, lines: pa.Array, numbers: np.ndarray) -> Rows:
    if pc.any(pc.match_substring(lines, '"')).as_py():
        cells, numbers = _split_quoted(path, shape.separator, lines, numbers)
    elif shape.separator == " ":
        cells = pc.ascii_split_whitespace(pc.ascii_trim_whitespace(lines))
    else:
        cells = pc.split_pattern(lines, shape.separator)
    flat = pc.utf8_trim_whitespace(cells.flatten())
    starts = cells.offsets.to_numpy()
    widths = np.diff(starts)
    for row in np.flatnonzero(widths != shape.width):
        # Separators after the last cell add nothing.
        if widths[row] < shape.width or any(flat[starts[row] + shape.width : starts[row + 1]].to_pylist()):
            raise InputError(
                f"{path}, line {numbers[row]}: expected {shape.width} columns as on the other lines, found "
                f"{widths[row]}. Mend or remove the line."
            )
    return Rows([flat.take(starts[:-1] + column) for column in range(shape.width)], numbers)


def _split_quoted(path: Path, separator: str, lines: pa.Array, numbers: np.ndarray) -> tuple[pa.Array, np.ndarray]:
    if separator == " ":
        lines = pc.ascii_trim_whitespace(pc.replace_substring(lines, "\t", " "))
    reader = csv.reader((f"{line}\n" for line in lines.to_pylist()), delimiter=separator, skipinitialspace=True)
    rows, firsts = [], [0]
    try:
        for row in reader:
            rows.append(row)
            firsts.append(reader.line_num)
    except csv.Error:
        raise InputError(f"{path}, line {numbers[firsts[-1]]}: a quote is never closed. Mend the line.") from None
    return pa.array(rows, pa.list_(pa.string())), numbers[firsts[:-1]]
