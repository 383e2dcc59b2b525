"""Content vectors: a matrix whose row i belongs to paper i, or a table that names each vector's paper.

## Content vectors

The first of these that the dataset has gives the papers' content. A paper without any has a vector of zeros.

1. **Your vectors**, of up to {MAX_DIMENSIONS} dimensions. In a matrix ({MATRIX_SUFFIXES}), row *i* belongs to the paper
   with the id *i*, and every paper needs a row. A table has a column `paper`, and one column of lists or a column for
   each dimension. Without such a column of ids, it is read as a matrix. A pickle must be one torch tensor or numpy
   array. It is read without torch, and one that asks for any other class or function is refused, so nothing in it is
   run. In Python, `content` may be a numpy array.
2. **Bags of words**, by TF-IDF and SVD.
3. **Titles and abstracts**, by the `--text-model`, which the store keeps for later ingests.

| `--text-model` | vectors |
|---|---|
| `tfidf`, the default | TF-IDF without English stop words, and SVD to 128 dimensions, from up to 50,000 papers |
| a sentence-transformers name or folder | That model's. It needs the extra `text`. Only new texts are encoded |
| `none` | None |

Once a store has a model, `tfidf` places new papers in the space that it has, and no other vector moves. New words are
ignored until the next training of a recommender, or of a stacker that uses content, fits the space again. An ingest
fits it at once with `--replace`, or if most texts are new.

A snapshot that hides papers has a TF-IDF space of its own, fitted without their text. So a view of yours should compare
vectors, and not return their coordinates.
"""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.readers.cells import checked_cells, parse_numbers
from citehop.featurestore.readers.columns import USUAL_NAMES, find_column
from citehop.featurestore.readers.delimited import plain_name
from citehop.featurestore.readers.inputs import BY_ROW, Batches, Input, origin_and_digest
from citehop.featurestore.readers.pickles import read_pickled_array
from citehop.featurestore.readers.tables import Tabular, open_table, source_name
from citehop.featurestore.readers.works import short_id
from citehop.schemas.errors import InputError, LimitError
from citehop.schemas.tables import Layout

Vectors: TypeAlias = Tabular | np.ndarray

MAX_DIMENSIONS = 16_384
MATRIX_SUFFIXES = (".npy", ".pkl", ".pickle", ".pt")
_BATCH_VALUES = 1 << 23
_ID_NAMES = (*USUAL_NAMES["paper"], "id")


def content_input(source: Vectors, layout: Layout) -> Input:
    origin, digest = origin_and_digest(source, layout.columns.get("paper"))
    if isinstance(source, str | os.PathLike):
        source = Path(source)
    if isinstance(source, np.ndarray) or (isinstance(source, Path) and source.suffix.lower() in MATRIX_SUFFIXES):
        return Input(origin, BY_ROW, digest, lambda: _read_matrix(source), sole=True)
    header = open_table(source, layout, _ID_NAMES, announce=False)[0] or []
    names = list(map(plain_name, header))
    wanted = (plain_name(layout.columns.get("paper", "")), *_ID_NAMES)
    key = find_column(names, filter(None, wanted))
    kind = BY_ROW if key is None else "content"
    return Input(origin, kind, digest, lambda: _read_table(source, layout, key), sole=key is None)


def _read_matrix(source: Path | np.ndarray) -> Batches:
    if isinstance(source, np.ndarray):
        return _batches("the array", source, None, 0)
    if source.suffix.lower() != ".npy":
        return _batches(str(source), read_pickled_array(source), None, 0)
    try:
        return _batches(str(source), np.lib.format.open_memmap(source, "r"), None, 0)
    except (ValueError, OSError) as error:
        raise InputError(f"{source} is not a .npy file of numbers ({error}). Save it with numpy.save.") from None


def _read_table(source: Tabular, layout: Layout, key: int | None) -> Batches:
    name, seen = source_name(source), 0
    header, _, chunks, unit = open_table(source, layout, _ID_NAMES, announce=False)
    for rows in chunks:
        papers = None
        if key is not None:
            ids = checked_cells("paper", rows.columns[key], rows.lines, f"{name}, {unit}")
            papers = pa.array(map(short_id, ids.to_pylist()), pa.string())
        # A column without a name is the row numbers that pandas and R write.
        values = [cells for i, cells in enumerate(rows.columns) if i != key and (not header or header[i])]
        yield from _batches(name, _matrix(name, values, seen), papers, seen)
        seen += len(rows.lines)


def _matrix(name: str, columns: list[pa.Array], seen: int) -> np.ndarray:
    """From one column of lists, or from a column per dimension."""
    lists = [cells for cells in columns if pa.types.is_nested(cells.type)]
    try:
        if len(lists) != 1:
            if lists or not columns:
                raise ValueError(f"it has {len(lists)} columns of lists")
            return np.column_stack([parse_numbers(cells) for cells in columns])
        widths = pc.list_value_length(lists[0]).fill_null(0).to_numpy()
        if (odd := widths != widths.max()).any():
            raise InputError(
                f"{name}, row {seen + odd.argmax() + 1}: the vector has {widths[odd.argmax()]} numbers, "
                f"and others have {widths.max()}. Mend or remove the row."
            )
        return lists[0].flatten().to_numpy(zero_copy_only=False).reshape(len(widths), widths.max())
    except (pa.ArrowException, ValueError) as error:
        raise InputError(
            f"{name} does not hold content vectors ({error}). "
            "Give a column `paper`, and one column of lists or a column of numbers per dimension."
        ) from None


def _batches(name: str, matrix: np.ndarray, papers: pa.Array | None, seen: int) -> Iterator[tuple[str, pa.Table]]:
    if matrix.ndim != 2 or not matrix.size or matrix.dtype.kind not in "fiub":
        raise InputError(f"{name} holds {matrix.dtype} of shape {matrix.shape}. Give a row of numbers per paper.")
    width = matrix.shape[1]
    if width > MAX_DIMENSIONS:
        raise LimitError(f"{name} has {width:,} dimensions; the limit is {MAX_DIMENSIONS:,}. Is it transposed?")
    step = _BATCH_VALUES // width
    for start in range(0, len(matrix), step):
        with np.errstate(over="ignore"):
            block = np.ascontiguousarray(matrix[start : start + step], np.float32)
        if not (finite := np.isfinite(block).all(axis=1)).all():
            raise InputError(
                f"{name}, row {seen + start + finite.argmin() + 1}: the vector holds a gap, text, NaN or infinity. "
                "Write zeros for a paper without content."
            )
        ids = seen + start + np.arange(len(block)) if papers is None else papers[start : start + step]
        yield "content", pa.table({"paper": ids, "vector": pa.FixedSizeListArray.from_arrays(block.ravel(), width)})
