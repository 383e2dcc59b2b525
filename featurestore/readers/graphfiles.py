"""Edge lists that are no table: Matrix Market, KONECT, and LightGCN's line for each user.

## Files of graph collections

These need no options.

| form | read as |
|---|---|
| LightGCN | Lines of `user item item …`: whole numbers, in lines of three or more lengths, with no user twice |
| RecBole | A table whose header has types, as in `user_id:token` |
| MovieLens | User, item, rating and Unix time, separated by commas, tabs or `::` |
| JODIE, TGB | A table whose last column, `comma_separated_list_of_features`, has any number of cells |
| KONECT | Source, destination, and perhaps weight and time, under `%` comments |
| Matrix Market | An edge for each entry that is not 0, with ids from 1. A symmetric matrix gives both directions |
| OpenCitations | `citing` and `cited`, as citations. Of a cell's several ids, the DOI is taken, or else the OMID |
| ACL Anthology Network | Lines of `A ==> B`. Give the file with `--cites` |
"""

import io
import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.delimited import TextRows
from citehop.featurestore.readers.textfiles import open_text, text_chunks
from citehop.schemas.errors import InputError
from citehop.schemas.tables import Layout

_COLUMNS = ["source", "destination", "weight", "time"]
_SAMPLE_CHARACTERS = 1 << 18
_BANNER = re.compile(r"\s*%+ ?MatrixMarket", re.IGNORECASE)
_KONECT = re.compile(r"\s*(?:%.*\n\s*)+(\d+(?:[ \t]+[-+\d.eE]+){1,3})[ \t]*(?:\n|$)")


class GraphFile(NamedTuple):
    form: str
    header: list[str]
    rows: Iterator[TextRows]


def open_graph_file(path: Path, layout: Layout) -> GraphFile | None:
    """None if the file is in none of these forms. Its rows are not read until they are asked for."""
    with open_text(path, layout.encoding) as file:
        start = file.read(_SAMPLE_CHARACTERS)
    if _BANNER.match(start) or ".mtx" in map(str.lower, path.suffixes[-2:]):
        return GraphFile("a Matrix Market file, with ids from 1", _COLUMNS[:3], _matrix_market(path, layout))
    if found := _KONECT.match(start):
        width = len(found[1].split())
        return GraphFile("edges under % comments, as KONECT has them", _COLUMNS[:width], _konect(path, layout, width))
    if not layout.header and layout.separator in (None, " ", "\t") and not layout.columns.keys() & {"author", "citing"}:
        lines = start.splitlines()[: -1 if len(start) == _SAMPLE_CHARACTERS else None]
        if _are_lists([line.split() for line in lines if line.strip(" \t\x1a") and not line.startswith("#")]):
            return GraphFile("lines of `user item item …`, as LightGCN has them", _COLUMNS[:2], _lists(path, layout))
    return None


def _are_lists(rows: list[list[str]]) -> bool:
    """A table with a few broken lines has one usual width, and repeats the ids of its first column."""
    widths = Counter(map(len, rows))
    is_ragged = len(widths) > 2 and max(widths.values()) < 0.9 * len(rows)
    is_counted = all(row[0] == str(len(row) - 1) for row in rows)  # CiteULike's lines start with their length
    is_once = len({row[0] for row in rows}) == len(rows)
    return is_ragged and is_once and not is_counted and all("".join(row).isdecimal() for row in rows)


def _lists(path: Path, layout: Layout) -> Iterator[TextRows]:
    for cells, lines in _split_lines(path, layout, "#"):
        counts = pc.list_value_length(cells).to_numpy() - 1
        owners = pc.list_element(cells, 0).take(np.arange(len(cells)).repeat(counts))
        if len(owners):
            yield TextRows([owners, pc.list_slice(cells, 1).flatten()], lines.repeat(counts))


def _konect(path: Path, layout: Layout, width: int) -> Iterator[TextRows]:
    for cells, lines in _split_lines(path, layout, "%"):
        widths = pc.list_value_length(cells).to_numpy()
        if (widths != width).any():
            row = (widths != width).argmax()
            raise InputError(
                f"{path}, line {lines[row]}: expected {width} columns as on the other lines, found {widths[row]}. "
                "Mend or remove the line."
            )
        yield TextRows([pc.list_element(cells, column) for column in range(width)], lines)


def _split_lines(path: Path, layout: Layout, comment: str) -> Iterator[tuple[pa.Array, np.ndarray]]:
    """The words of the lines that hold data, and those lines' numbers."""
    seen = 0
    for text in text_chunks(path, layout.encoding):
        lines = pc.ascii_trim(pc.split_pattern(pa.array([text.removesuffix("\n")]), "\n").flatten(), " \t\x1a")
        kept = pc.and_not(pc.not_equal(lines, ""), pc.starts_with(lines, comment))
        if len(numbers := pc.indices_nonzero(kept).to_numpy()):
            yield pc.ascii_split_whitespace(lines.filter(kept)), seen + 1 + numbers.astype(np.int64)
        seen += len(lines)


def _matrix_market(path: Path, layout: Layout) -> Iterator[TextRows]:
    from scipy.io import mmread
    from scipy.sparse import coo_array

    with open_text(path, layout.encoding) as file:
        text = file.read().rstrip(" \t\n\x1a") + "\n"
    # Network Repository's files have one % in the banner, or no banner.
    banner = "%%MatrixMarket" if _BANNER.match(text) else "%%MatrixMarket matrix coordinate {} general\n"
    kind = "real" if len(text[-200:].splitlines()[-1].split()) > 2 else "pattern"
    try:
        matrix = coo_array(mmread(io.BytesIO((banner.format(kind) + _BANNER.sub("", text, 1)).encode())))
    except (ValueError, OverflowError) as error:
        raise InputError(f"{path} is not a whole Matrix Market file ({error}) Mend it, or download it again.") from None
    if matrix.nnz:
        rows, columns = (pa.array(side.astype(np.int64) + 1) for side in matrix.coords)
        yield TextRows([rows, columns, pa.array((matrix.data != 0).astype(np.int8))], np.arange(matrix.nnz) + 1)
