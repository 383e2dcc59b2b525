"""When two titles, two surnames or two places in a journal are the same."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from rapidfuzz import process
from rapidfuzz.distance import OSA

NONE = -1
UNDATED = 0
TELLING_TITLE = 20  # letters that identify a work without its author
_TYPO_LENGTHS = (8, 16, 48, 80)  # from these lengths on, a title may have one more typo
_NOT_DIGITS = bytes(code for code in range(256) if not 48 <= code < 58)


def allowed_typos(length: ndarray) -> ndarray:
    return np.searchsorted(_TYPO_LENGTHS, length, "right")


def count_typos(first: pa.Array, second: pa.Array) -> ndarray:
    """How many edits part each pair of titles. `NONE` for too many, or for other numbers, as of parts 1 and 2."""
    lengths = [pc.binary_length(side).to_numpy() for side in (first, second)]
    allowed = allowed_typos(lengths[1])
    edits = np.where(as_mask(pc.equal(first, second)), 0, NONE)
    rows = np.flatnonzero((edits != 0) & (np.abs(lengths[0] - lengths[1]) <= allowed))
    firsts, seconds = first.take(rows).to_pylist(), second.take(rows).to_pylist()
    distances = process.cpdist(firsts, seconds, scorer=OSA.distance, score_cutoff=len(_TYPO_LENGTHS))
    for at in np.flatnonzero(distances <= allowed[rows]).tolist():
        if firsts[at].translate(None, _NOT_DIGITS) == seconds[at].translate(None, _NOT_DIGITS):
            edits[rows[at]] = distances[at]
    return edits


def is_misspelt(first: pa.ChunkedArray, second: pa.ChunkedArray) -> ndarray:
    """Whether two surnames differ by a typo at most, or by two if they are long."""
    names = [side.fill_null("").to_pylist() for side in (first, second)]
    lengths = np.fromiter(map(len, names[1]), np.int64, len(second))
    return process.cpdist(*names, scorer=OSA.distance) < np.minimum(lengths, 2 + (lengths > 4))


def agreement(first: pa.Array, second: pa.Array) -> ndarray:
    """1 where they are equal, -1 where they differ, and 0 where either is unknown."""
    return pc.if_else(pc.equal(first, second), 1, -1).fill_null(0).to_numpy()


def column_of(table: pa.Table, name: str) -> pa.Array:
    return table[name].combine_chunks()


def as_mask(flags: pa.Array | pa.ChunkedArray) -> ndarray:
    return np.asarray(flags.fill_null(False), bool)
