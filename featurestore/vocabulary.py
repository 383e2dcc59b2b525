"""Users' ids, and the dense indices that stand for them inside the package."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from citehop.featurestore.files import Files
from citehop.schemas.manifest import Dataset


class Vocabulary:
    """Index i stands for `ids[i]`. Index 0 is null: it stands for every id that the dataset lacks."""

    def __init__(self, known: pa.ChunkedArray) -> None:
        self.ids = pa.concat_arrays([pa.nulls(1, known.type), *known.chunks])
        values = known.to_numpy()
        self._index = pd.Index(values, dtype=values.dtype)
        self._index.get_indexer(self._index[:1])  # builds the hash table now, not in racing threads

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_integer(self.ids.type) and not pa.types.is_integer(ids.type):
            numbers = _as_integers(ids)
            if not numbers.null_count:
                return self.encode(numbers)
            return self.encode(numbers.fill_null(0)) * numbers.is_valid().to_numpy(zero_copy_only=False)
        if len(ids) >= len(self) and pa.types.is_string(self.ids.type):  # enough to pay for a hash table of Arrow's
            return pc.index_in(ids.cast(self.ids.type), self.ids).fill_null(0).to_numpy().copy()
        if len(ids) == 1 and ids.type == self.ids.type and not ids.null_count:  # a request's; an Index is slow to make
            only = ids[0].as_py()
            return np.array([self._index.get_loc(only) + 1 if only in self._index else 0], np.int32)
        values = ids.cast(self.ids.type).to_numpy(zero_copy_only=False)
        return self._index.get_indexer(pd.Index(values, dtype=values.dtype)).astype(np.int32) + 1

    def decode(self, indices: np.ndarray) -> pa.Array:
        return self.ids.take(indices)

    @cached_property
    def objects(self) -> np.ndarray:
        """By index, the id as a Python object, so that large integers stay exact beside None."""
        return np.array(self.ids.to_pylist(), object)

    @cached_property
    def hashes(self) -> np.ndarray:
        """By index, a hash of the id as text, which stays when other ids come and go."""
        texts = self.ids.cast(pa.string()).fill_null("").cast(pa.binary()).to_pylist()
        return np.fromiter(map(xxhash.xxh3_64_intdigest, texts), np.uint64, len(texts))


def _as_integers(texts: pa.Array | pa.ChunkedArray) -> pa.Array | pa.ChunkedArray:
    """As int64 each text that survives the round trip, and null for any other."""
    with suppress(pa.ArrowInvalid):  # usually all of them do, and this is quicker than a pattern
        numbers = texts.cast(pa.int64())
        if numbers.cast(texts.type).equals(texts):
            return numbers
    fits = pc.match_substring_regex(texts, r"^(0|-?[1-9][0-9]{0,18})$")
    if (pc.max(pc.binary_length(texts)).as_py() or 0) < 19:
        return pc.if_else(fits, texts, None).cast(pa.int64())
    wide = pc.if_else(fits, texts, None).cast(pa.decimal128(19))
    low, high = (pa.scalar(bound, wide.type) for bound in (-(2**63), 2**63 - 1))
    return pc.if_else(pc.and_(pc.greater_equal(wide, low), pc.less_equal(wide, high)), wide, None).cast(pa.int64())


Vocabularies = Mapping[str, Vocabulary]
"""By side: `author` and `paper`."""


def encode_pairs(ids: Vocabularies, rows: pa.Table) -> tuple[np.ndarray, np.ndarray]:
    """The indices of a table's columns `author` and `paper`."""
    return ids["author"].encode(rows["author"]), ids["paper"].encode(rows["paper"])


def load_vocabularies(files: Files, dataset: Dataset) -> Vocabularies:
    sides = ("author", "paper")
    return {side: Vocabulary(files.read_table(dataset.tables[f"{side}s"], [side])[side]) for side in sides}
