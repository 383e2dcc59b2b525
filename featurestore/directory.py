"""Finding authors and papers by what people call them: an id, a name, a DOI or a title."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cached_property

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.featurestore.files import Files
from citehop.featurestore.readers.works import short_id
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.errors import InputError, UnknownNodeError
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset

_DETAILS = {"author": ["name"], "paper": ["title", "year", "doi"]}
_SUGGESTIONS = 5
_LEAST_LIKENESS, _BEHIND_BEST = 70, 12  # of a suggestion, out of 100


class Directory:
    """The authors or the papers of a dataset. Row i of `details` describes index i."""

    def __init__(self, files: Files, dataset: Dataset, side: str, vocabulary: Vocabulary) -> None:
        details = files.read_table(dataset.tables[f"{side}s"], _DETAILS[side])
        self.details = pa.concat_tables([pa.Table.from_pylist([{}], details.schema), details]).combine_chunks()
        self._side, self._vocabulary = side, vocabulary

    def find(self, given: object, *, allow_unknown: bool = False) -> int:
        """The index of what is called so. An id wins; else case, accents, spacing and punctuation are ignored."""
        return int(self.find_all([given], allow_unknown=allow_unknown)[0])

    def find_all(self, given: Iterable[object], *, allow_unknown: bool = False) -> ndarray:
        """`find` for each, with the ids looked up together."""
        # pandas turns a column of integers into floats when it lacks one.
        texts = [str(int(name) if isinstance(name, float) and name.is_integer() else name).strip() for name in given]
        indices = self._by_id(texts)
        for position in np.flatnonzero(indices == UNKNOWN):
            indices[position] = self._by_name(texts[position], allow_unknown)
        return indices

    def matches(self, text: str, limit: int) -> ndarray:
        """The indices of what someone who types this may mean.

        First comes what has that id, then what has all its words, the shortest label first. Failing those, near misses.
        """
        words = _plain(text).split()
        labels = list(self._by_label) if words else []
        for word in words:
            labels = [label for label in labels if word in label]
        labels.sort(key=lambda label: (not set(words) <= set(label.split()), len(label)))
        found = [index for index in self._by_id([text]) if index != UNKNOWN]
        found += [index for label in labels[:limit] for index in self._by_label[label]]
        return np.array(list(dict.fromkeys(found or self._near(text)))[:limit], np.int32)

    def index_labels(self) -> None:
        """Build the index of names now, and not at the first lookup that needs it."""
        self._near("")

    def _by_name(self, text: str, allow_unknown: bool) -> int:
        matches = self._by_label.get(_plain(text), [])
        if len(matches) > 1:
            # Spelt exactly as one of them, it means that one.
            matches = [index for index in matches if text == self._labels[index]] or matches
        if len(matches) == 1:
            return matches[0]
        if matches:
            listed = "; ".join(map(self._shown, matches[:10]))
            raise InputError(f"{text!r} fits {len(matches):,} {self._side}s: {listed}. Give the id of one.")
        if allow_unknown:
            return UNKNOWN
        close = "; ".join(map(self._shown, self._near(text)))
        advice = f"Did you mean {close}?" if close else f'`citehop sql "FROM {self._side}s"` lists them.'
        guests = " --like PAPER... serves someone who is not in the data." if self._side == "author" else ""
        raise UnknownNodeError(f"No {self._side} is known as {text[:200]!r}. {advice}{guests}")

    def _by_id(self, texts: list[str]) -> ndarray:
        if pa.types.is_integer(self._vocabulary.ids.type):  # 007 is then typed for 7
            texts = [str(int(text)) if re.fullmatch(r"-?[0-9]{1,19}", text) else text for text in texts]
        valid = [text.encode(errors="replace").decode() for text in texts]  # a shell may pass any bytes
        return self._vocabulary.encode(pa.array(valid, pa.string()))

    @cached_property
    def _labels(self) -> list[str | None]:
        return list(self.details.column(0).to_pylist())

    @cached_property
    def _by_label(self) -> dict[str, list[int]]:
        columns = [self._vocabulary.ids, *self.details.columns]
        found: dict[str, dict[int, None]] = {}
        for column in columns:
            if pa.types.is_string(column.type):
                for index, label in enumerate(column.to_pylist()):
                    if label and (plain := _plain(label)):
                        found.setdefault(plain, {})[index] = None
        return {plain: list(indices) for plain, indices in found.items()}

    def _near(self, text: str) -> list[int]:
        from rapidfuzz import fuzz, process

        plain, labels = _plain(text[:500]), list(self._by_label)
        # Likeness runs from 0 to 100. One kind finds slips of the finger; the other, parts of a name in any order.
        as_typed = process.cdist([plain], labels, scorer=fuzz.ratio)[0]
        rearranged = process.cdist([plain], labels, scorer=fuzz.token_set_ratio)[0]
        words = plain.split()
        if self._side == "author" and len(words) > 1:
            with_initial = (f"{words[-1]} {words[0][0]}", f"{words[0]} {words[1][0]}")  # as in "Heer, J."
            abridged = process.cdist(with_initial, labels, scorer=fuzz.ratio).max(axis=0)
            rearranged = np.maximum(rearranged, 0.95 * abridged)
        # The text as it was typed counts for more, and breaks ties.
        likeness = np.maximum(as_typed, 0.9 * rearranged) + as_typed / 1000
        best = np.argsort(-likeness, kind="stable")[:_SUGGESTIONS]
        close = [labels[at] for at in best if likeness[at] >= max(_LEAST_LIKENESS, likeness[best[0]] - _BEHIND_BEST)]
        indices = (index for label in close for index in self._by_label[label])
        return list(dict.fromkeys(indices))[:_SUGGESTIONS]

    def _shown(self, index: int) -> str:
        own, label = self._vocabulary.ids[index].as_py(), self._labels[index]
        return repr(own) if label in (None, own) else f"{label!r} (id {own!r})"


def _plain(text: str) -> str:
    letters = (char for char in unicodedata.normalize("NFKD", short_id(text)) if not unicodedata.combining(char))
    return " ".join(re.findall(r"[^\W_]+", "".join(letters).casefold()))
