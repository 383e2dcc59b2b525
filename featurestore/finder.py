"""Finding whole columns of authors or papers as the directory finds one, at the speed of plain ids."""

import re
from functools import cached_property
from typing import TypeAlias

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore.directory import Directory
from citehop.featurestore.store import Store
from citehop.featurestore.unsaved import UnsavedVersion
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset

Ids: TypeAlias = pa.Array | pa.ChunkedArray

_INTEGER = r"^(0|-?[1-9][0-9]*)$"
_CODE = r"^[A-Za-z]*[-_:]?0*(?P<number>[0-9]+)$"  # such as W123 or user_17
_LAST_NUMBER = r"(?:^|[^0-9])0*(?P<number>[0-9]+)[^0-9]*$"
_WHOLE_FLOAT = re.compile(r"(?<=[0-9])\.0$")


def directory_of(store: Store, dataset: Dataset, side: str, vocabulary: Vocabulary) -> Directory:
    """Of the store's dataset or of a draft of it. It uses the store's index of names where that fits, and adds none."""
    table = f"{side}s"
    if store.manifest.dataset.tables.get(table) == dataset.tables[table]:
        return Directory.of(UnsavedVersion(store, store.manifest), side)
    return Directory(store.files, dataset, side, vocabulary)


class Finder:
    """The authors or the papers of a dataset. Only what is no id as it stands is looked up in the directory."""

    def __init__(self, store: Store, dataset: Dataset, side: str, vocabulary: Vocabulary) -> None:
        self._store, self._dataset, self._side, self._vocabulary = store, dataset, side, vocabulary
        self._has_integer_ids = pa.types.is_integer(vocabulary.ids.type)
        self.has_met_names = False  # whether any answer so far could change with the dataset's ids or names

    def encode(self, texts: Ids) -> np.ndarray:
        """The index of each, or `UNKNOWN`. A name that fits several is an error."""
        return self._find(texts)[0]

    def respell(self, texts: Ids) -> tuple[Ids, np.ndarray]:
        """The texts with the dataset's own id for each other spelling, and their indices."""
        indices, is_respelt = self._find(texts)
        if is_respelt.any():
            texts = pc.if_else(is_respelt, self._vocabulary.decode(indices).cast(texts.type), texts)
        return texts, indices

    def _find(self, texts: Ids) -> tuple[np.ndarray, np.ndarray]:
        indices = self._vocabulary.encode(texts)
        is_missing = indices == UNKNOWN
        if is_missing.any():
            missing = texts.filter(is_missing)
            names = self._possible_names(missing.unique())
            if len(names):
                found = np.r_[UNKNOWN, self._directory.find_all(self._as_typed(names), allow_unknown=True)]
                indices[is_missing] = found[pc.index_in(missing, names).fill_null(-1).to_numpy() + 1]
        return indices, is_missing & (indices != UNKNOWN)

    def _possible_names(self, texts: pa.Array) -> pa.Array:
        """The directory takes one text at a time, so it is spared those that are plainly the ids of strangers."""
        if self._has_integer_ids:
            texts = texts.filter(pc.invert(pc.match_substring_regex(texts, _INTEGER)))
        if not len(texts):
            return texts
        self.has_met_names = True
        numbers = _extracted(texts, _CODE)
        if numbers.null_count == len(numbers):
            return texts
        # However a code is spelt, its number stays.
        return texts.filter(pc.or_(numbers.is_null(), self._known_numbers.encode(numbers) != UNKNOWN))

    def _as_typed(self, names: pa.Array) -> list[str]:
        """pandas turns a column of integers into floats when it lacks one, and SQL spells those as 17.0."""
        return [_WHOLE_FLOAT.sub("", name) if self._has_integer_ids else name for name in names.to_pylist()]

    @cached_property
    def _directory(self) -> Directory:
        return directory_of(self._store, self._dataset, self._side, self._vocabulary)

    @cached_property
    def _known_numbers(self) -> Vocabulary:
        """The last number of each id, name, title and DOI."""
        columns = [pa.chunked_array([self._vocabulary.ids.cast(pa.string())]), *self._directory.details.columns]
        labels = [chunk for column in columns if pa.types.is_string(column.type) for chunk in column.chunks]
        numbers = _extracted(pa.chunked_array(labels, pa.string()), _LAST_NUMBER).drop_null().unique()
        return Vocabulary(pa.chunked_array([numbers.sort()]))  # `is_in` would index them again for every batch


def _extracted(texts: Ids, pattern: str) -> Ids:
    """The pattern's group `number`, or null."""
    return pc.struct_field(pc.extract_regex(texts, pattern), "number")
