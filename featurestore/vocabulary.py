"""Users' ids, and the dense indices that stand for them inside the package."""

from collections.abc import Mapping
from contextlib import suppress
from functools import cached_property
from itertools import chain, repeat

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import xxhash

from citehop.featurestore.files import ROW_GROUP_ROWS, Files
from citehop.schemas.manifest import Dataset

_SLOTS_PER_ID = 8  # integer ids that lie no farther apart than this, on average, are looked up in an array
_MOST_IN_A_DICT = 1 << 18  # texts, at over 100 bytes each


class Vocabulary:
    """Index i stands for `ids[i]`. Index 0 is null: it stands for every id that the dataset lacks."""

    def __init__(self, known: pa.ChunkedArray) -> None:
        """Integer ids must come sorted."""
        self.ids = pa.concat_arrays([pa.nulls(1, known.type), *known.chunks])

    def __len__(self) -> int:
        return len(self.ids)

    def encode(self, ids: pa.Array | pa.ChunkedArray) -> np.ndarray:
        if pa.types.is_integer(self.ids.type) and not pa.types.is_integer(ids.type):
            numbers = _as_integers(ids)
            if not numbers.null_count:
                return self.encode(numbers)
            return self.encode(numbers.fill_null(0)) * numbers.is_valid().to_numpy(zero_copy_only=False)
        ids = ids.cast(self.ids.type)
        if len(self) == 1:
            return np.zeros(len(ids), np.int32)
        if pa.types.is_integer(ids.type) and not ids.null_count:
            return self._encode_numbers(ids.to_numpy())
        if 4 * len(ids) >= len(self):  # enough to pay for a hash table of Arrow's
            return pc.index_in(ids, self.ids).fill_null(0).to_numpy().copy()
        if len(self) > _MOST_IN_A_DICT and self._are_sorted:
            return self._search(ids)
        return np.fromiter(map(self._index_of.get, ids.to_pylist(), repeat(0)), np.int32, len(ids))

    def _search(self, texts: pa.Array | pa.ChunkedArray) -> np.ndarray:
        """A binary search for all the texts at once, which needs no table of the ids."""
        distinct = texts.unique().drop_null().sort()  # in order, each search finds the last one's path in the cache
        found = np.ones(len(distinct), np.int32)  # the last id so far that does not come after the text
        for power in reversed(range(len(self).bit_length())):
            tried = np.minimum(found.astype(np.int64) + (1 << power), len(self) - 1)
            is_reached = pc.less_equal(self.ids.take(tried), distinct).to_numpy(zero_copy_only=False)
            found[is_reached] = tried[is_reached]
        found *= pc.equal(self.ids.take(found), distinct).to_numpy(zero_copy_only=False)
        return np.r_[found, np.int32(0)][pc.index_in(texts, distinct).fill_null(-1).to_numpy()]

    def _encode_numbers(self, numbers: np.ndarray) -> np.ndarray:
        known = self._numbers
        if self._index_by_offset is None:
            positions = known.searchsorted(numbers).clip(max=len(known) - 1)
            return (positions + 1).astype(np.int32) * (known[positions] == numbers)
        inside = numbers.clip(known[0], known[-1])
        return self._index_by_offset[inside - known[0]] * (inside == numbers)

    @cached_property
    def _are_sorted(self) -> bool:
        return bool(pc.all(pc.less(self.ids[1:-1], self.ids[2:])).as_py())

    @cached_property
    def _numbers(self) -> np.ndarray:
        return self.ids[1:].to_numpy()

    @cached_property
    def _index_by_offset(self) -> np.ndarray | None:
        """The index of each number from the least id on. None if the ids lie too far apart."""
        known = self._numbers
        span = int(known[-1]) - int(known[0]) + 1
        if span > _SLOTS_PER_ID * len(known):
            return None
        indices = np.zeros(span, np.int32)
        indices[known - known[0]] = np.arange(1, len(self))
        return indices

    @cached_property
    def _index_of(self) -> dict[object, int]:
        return dict(zip(self.ids.to_pylist(), range(len(self)), strict=True))

    def decode(self, indices: np.ndarray) -> pa.Array:
        return self.ids.take(indices)

    @cached_property
    def objects(self) -> np.ndarray:
        """By index, the id as a Python object, so that large integers stay exact beside None."""
        objects = np.array(self.ids.to_pylist(), object)
        objects.flags.writeable = False  # users' views share it
        return objects

    @cached_property
    def hashes(self) -> np.ndarray:
        """By index, a hash of the id as text, which stays when other ids come and go."""
        pieces = (self.ids[start : start + ROW_GROUP_ROWS] for start in range(0, len(self), ROW_GROUP_ROWS))
        texts = (piece.cast(pa.string()).fill_null("").cast(pa.binary()).to_pylist() for piece in pieces)
        return np.fromiter(map(xxhash.xxh3_64_intdigest, chain.from_iterable(texts)), np.uint64, len(self))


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
