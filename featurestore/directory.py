"""Finding authors and papers by what people call them: an id, a name, a DOI or a title.

`find` is for acting on, and takes only another spelling of the same name. `matches` is for showing, and guesses.

## Naming authors and papers

An author is found by id or name, and a paper by id, DOI or title. Letter case, accents, punctuation and a DOI's URL do
not matter, and `Hale, Ed` is `Ed Hale`. Where zeros pad the ids to one length, `7` finds `0007`.

Nothing less than the whole name will do, since `Heer, J.` may be someone other than Jeffrey Heer. A near miss is
refused with suggestions, and a name that fits several is refused with their ids.

In pairs and in SQL, a name that fits nothing is taken for a stranger, and gets the features of a node with no edges. A
pair set stores the ids that were found, so add it again to find someone who was ingested later.
"""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray

from citehop.featurestore.files import Files
from citehop.featurestore.labels import (
    LabelWords,
    Spelt,
    hash_spellings,
    in_spoken_order,
    index_words,
    is_telling,
    plain,
)
from citehop.featurestore.store import Store
from citehop.featurestore.vocabulary import Vocabulary
from citehop.schemas.errors import InputError, UnknownNodeError
from citehop.schemas.graph import UNKNOWN
from citehop.schemas.manifest import Dataset, Snapshot, content_hash

_DETAILS = {"author": ["name"], "paper": ["title", "year", "doi"]}
_SUGGESTIONS = 5
_LEAST_SCORE, _BEHIND_BEST = 0.45, 0.12  # of a near miss
_REORDERED = 50  # matches beyond those asked for, which the order of their words may lift
_STORED_FROM = 50_000  # labels. Fewer are indexed in a moment
_INDEX_VERSION = "2"

Fit = Callable[[], Mapping[str, ndarray]]


class Match(NamedTuple):
    """`exact` is the id or the whole label, `words` has all that was typed, and `near` lacks or misspells some."""

    node: int
    how: Literal["exact", "words", "near"]


class Directory:
    """The authors or the papers of a dataset. Row i of `details` describes index i."""

    def __init__(self, files: Files, dataset: Dataset, side: str, vocabulary: Vocabulary) -> None:
        details = files.read_table(dataset.tables[f"{side}s"], _DETAILS[side])
        self.details = pa.concat_tables([pa.Table.from_pylist([{}], details.schema), details]).combine_chunks()
        self._side, self._vocabulary = side, vocabulary
        self._fitted: Callable[[str, Fit], Mapping[str, ndarray]] = lambda name, fit: fit()

    @classmethod
    def of(cls, store: Store, side: str) -> Self:
        """The same, but a large one keeps its indexes with the store."""
        version, table = store.pinned(), f"{side}s"
        dataset = version.manifest.dataset
        directory = cls(version.files, dataset, side, version.ids[side])
        if len(directory._labels) - directory._labels.null_count >= _STORED_FROM:
            key = content_hash(dataset.tables[table])
            directory._fitted = lambda name, fit: version.fitted(name, key, _INDEX_VERSION, Snapshot(), (table,), fit)
        return directory

    def find(self, given: object, *, allow_unknown: bool = False) -> int:
        """The index of what is called so. An id wins; else case, accents, spacing and punctuation are ignored.

        `Hale, Ed` is `Ed Hale` too, but `Hale, E.` is not: that may be someone else.
        """
        return int(self.find_all([given], allow_unknown=allow_unknown)[0])

    def find_all(self, given: Iterable[object], *, allow_unknown: bool = False) -> ndarray:
        """`find` for each, looked up together."""
        # pandas turns a column of integers into floats when it lacks one.
        texts = [str(int(name) if isinstance(name, float) and name.is_integer() else name).strip() for name in given]
        indices = self._by_id(texts)
        others = np.flatnonzero(indices == UNKNOWN).tolist()
        for position, fitting in zip(others, self._by_spelling([texts[at] for at in others]), strict=True):
            if len(fitting) == 1:
                indices[position] = fitting[0]
            elif fitting or not allow_unknown:
                raise self._refusal(texts[position], fitting)
        return indices

    def fitting(self, texts: list[str]) -> list[list[int]]:
        """For each text, all that `find` would take it for."""
        by_id = self._by_id(texts).tolist()
        by_spelling = iter(self._by_spelling([text for text, index in zip(texts, by_id, strict=True) if not index]))
        return [[index] if index else next(by_spelling) for index in by_id]

    def titled_alike(self, titles: list[str | None]) -> list[list[int]]:
        """For each title, all the papers that have it, such as a preprint and its final form."""
        return self._spelt.like([title if title and is_telling(title) else "" for title in titles])

    def matches(self, text: str, limit: int) -> list[Match]:
        """What someone who types this may mean, best first. Near misses count only where they beat all the others."""
        from rapidfuzz import fuzz

        [exact] = self.fitting([text])
        found = {index: Match(index, "exact") for index in exact}
        nodes, scores, is_whole = self._words.score(text)
        if exact or is_whole.any():
            least = 1 if exact else scores[is_whole].max()
        else:
            least = scores.max(initial=0) - _BEHIND_BEST
        kept = np.flatnonzero(is_whole | (scores >= max(least, _LEAST_SCORE)))[: limit + _REORDERED]
        typed, labels = self._spoken(text), self._labels.take(nodes[kept]).to_pylist()
        likeness = np.array([fuzz.ratio(typed, self._spoken(label)) for label in labels])
        for at in kept[np.lexsort((-likeness, -scores[kept]))]:
            found.setdefault(int(nodes[at]), Match(int(nodes[at]), "words" if is_whole[at] else "near"))
        return list(found.values())[:limit]

    def index_labels(self) -> None:
        """Build the indexes now, and not at the first lookup that needs them."""
        _ = self._spelt, self._words

    def shown(self, index: int) -> str:
        """For a message: the label and the id."""
        own, label = self._vocabulary.ids[index].as_py(), self._labels[index].as_py()
        return repr(own) if label in (None, own) else f"{label!r} (id {own!r})"

    def _refusal(self, text: str, fitting: list[int]) -> InputError | UnknownNodeError:
        if fitting:
            listed = "; ".join(map(self.shown, fitting[:10]))
            return InputError(f"{text!r} fits {len(fitting):,} {self._side}s: {listed}. Give the id of one.")
        close = "; ".join(self.shown(match.node) for match in self.matches(text[:500], _SUGGESTIONS))
        advice = f"Did you mean {close}?" if close else f'`citehop sql "FROM {self._side}s"` lists them.'
        guests = " --like PAPER... serves someone who is not in the data." if self._side == "author" else ""
        return UnknownNodeError(f"No {self._side} is known as {text[:200]!r}. {advice}{guests}")

    def _by_id(self, texts: list[str]) -> ndarray:
        if pa.types.is_integer(self._vocabulary.ids.type):  # 007 is then typed for 7
            texts = [str(int(text)) if re.fullmatch(r"-?[0-9]{1,19}", text) else text for text in texts]
        elif self._digits:  # and 7 for 007, once pandas or a spreadsheet has read it
            texts = [text.zfill(self._digits) if text.isdecimal() else text for text in texts]
        valid = [text.encode(errors="replace").decode() for text in texts]  # a shell may pass any bytes
        return self._vocabulary.encode(pa.array(valid, pa.string()))

    def _by_spelling(self, texts: list[str]) -> list[list[int]]:
        if not texts:
            return []
        found = self._spelt.like(texts)
        if self._side == "author":
            turned = self._spelt.like([in_spoken_order(text) if "," in text else "" for text in texts])
            found = [own + more for own, more in zip(found, turned, strict=True)]
        return [self._closest(text, indices) if indices else [] for text, indices in zip(texts, found, strict=True)]

    def _closest(self, text: str, indices: list[int]) -> list[int]:
        """Of those that share a spelling with the text, the ones that are spelt most like it."""
        labels = {index: self._labels[index].as_py() or "" for index in indices}
        same = [index for index, label in labels.items() if label == text]
        if same or self._side == "paper":
            return same or list(labels)
        spelling = plain(text)
        alike = [index for index, label in labels.items() if ("," in label) == ("," in text)]
        same = [index for index in alike if plain(labels[index]) == spelling]
        # Commas say which part is the surname, so `Li, Wei` is not `Wei, Li`.
        return same or [index for index in labels if "," not in text or index not in alike]

    def _spoken(self, label: str) -> str:
        return plain(in_spoken_order(label) if self._side == "author" else label)

    @cached_property
    def _digits(self) -> int:
        """The length of the ids that are numbers, if zeros pad them all to one length. Otherwise 0."""
        ids = self._vocabulary.ids
        numbers = ids.filter(pc.ascii_is_decimal(ids))
        lengths = pc.binary_length(numbers).unique()
        return lengths[0].as_py() if len(lengths) == 1 and pc.any(pc.starts_with(numbers, "0")).as_py() else 0

    @cached_property
    def _labels(self) -> pa.ChunkedArray:
        """The name or title, or else an id that is text."""
        labels, ids = self.details.column(0), self._vocabulary.ids
        return pc.coalesce(labels, ids) if pa.types.is_string(ids.type) else labels

    @cached_property
    def _spelt(self) -> Spelt:
        def spellings() -> Iterable[Iterable[str | None]]:
            yield self._labels.to_pylist()
            if pa.types.is_string((ids := self._vocabulary.ids).type):
                yield pc.if_else(pc.equal(ids, self._labels), None, ids).to_pylist()
            if self._side == "paper":
                yield self.details["doi"].to_pylist()
            else:
                yield (in_spoken_order(name) if name and "," in name else None for name in self._labels.to_pylist())

        return Spelt(**self._fitted(f"{self._side} spellings", lambda: hash_spellings(spellings())))

    @cached_property
    def _words(self) -> LabelWords:
        are_names = self._side == "author"
        arrays = self._fitted(f"{self._side} labels", lambda: index_words(self._labels, are_names=are_names))
        return LabelWords(arrays, are_names=are_names)
