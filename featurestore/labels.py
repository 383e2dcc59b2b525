"""An index of names or titles. It finds those that are spelt alike, and those that have the words that were typed."""

import re
from collections.abc import Iterable, Mapping, Sequence
from string import ascii_lowercase
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import xxhash
from numpy import ndarray

from citehop.featurestore.readers.works import short_id
from citehop.schemas.words import as_keys, count_batch, folded, join_batches, look_up, words_of

# How well a word of a label answers a typed one, in percent. From `_SHORTENED` up, it is no mistake.
_SAME, _INITIAL, _COMPLETED, _SHORTENED, _TYPO, _RESEMBLING = 100, 90, 75, 70, 65, 55
_MOST_WORDS = 40  # of a query
_MOST_CANDIDATES = 10_000  # so that a query costs the same on any number of labels
_NEIGHBOURS = 1000  # words on either side in the vocabulary, among which a badly misspelt one is looked for
_USUAL_NAME, _LONGEST_NAME = 4, 8  # in words
_SEVERAL = 3
_TELLING_WORDS = 3
_BATCH_LABELS = 100_000
_ELISION = re.compile(r"\w['\u2019]\w")


def plain(text: str) -> str:
    """Without regard to case, accents, spacing and punctuation, or to a URL before an id."""
    return " ".join(folded(short_id(text)).split())


def is_telling(title: str) -> bool:
    """Whether a title is long enough to name one work, as `Editorial` is not."""
    return len(plain(title).split()) >= _TELLING_WORDS


def in_spoken_order(name: str) -> str:
    """`Hale, Ed` as `Ed Hale`."""
    return " ".join(name.split(",", 1)[::-1])


def hash_spellings(columns: Iterable[Iterable[str | None]]) -> dict[str, ndarray]:
    """For `Spelt`. Item i of each column is a spelling of node i."""
    hashes, nodes = [], []
    for column in columns:
        own = np.fromiter((_hash(text) if text else 0 for text in column), np.uint64)
        hashes.append(own[own != 0])
        nodes.append(np.flatnonzero(own).astype(np.int32))
    order = np.argsort(np.concatenate(hashes), kind="stable")
    return {"hashes": np.concatenate(hashes)[order], "nodes": np.concatenate(nodes)[order]}


class Spelt(NamedTuple):
    """Nodes by the hashes of their `plain` spellings."""

    hashes: ndarray
    nodes: ndarray

    def like(self, texts: Sequence[str]) -> list[list[int]]:
        """For each text, the nodes that have its spelling."""
        hashes = np.fromiter(map(_hash, texts), np.uint64, len(texts))
        firsts, ends = (self.hashes.searchsorted(hashes, side).tolist() for side in ("left", "right"))
        return [self.nodes[first:end].tolist() if first < end else [] for first, end in zip(firsts, ends, strict=True)]


def _hash(text: str) -> int:
    spelling = plain(text)
    return xxhash.xxh3_64_intdigest(spelling.encode()) if spelling else 0


def index_words(labels: pa.ChunkedArray, *, are_names: bool) -> dict[str, ndarray]:
    """For `LabelWords`. Label i is that of node i."""
    split = _words_of_name if are_names else words_of
    starts = range(0, len(labels), _BATCH_LABELS)
    words, counts = join_batches([count_batch(labels[start : start + _BATCH_LABELS], split) for start in starts])
    shortest_first = np.argsort(np.diff(counts.indptr), kind="stable").astype(np.int32)
    postings = counts[shortest_first].T.tocsr()
    return {
        "words": words,
        "label_starts": counts.indptr,
        "label_words": counts.indices,
        "word_starts": postings.indptr,
        "word_labels": shortest_first[postings.indices],
    }


def _words_of_name(part: str) -> list[str]:
    """`KL` may be two initials, and `Kwan-Liu` or `O'Brien` may be typed as one word."""
    words = words_of(part)
    if len(words) == 1 and len(words[0]) <= 3 and part.isupper():
        return [*words, *words[0]]
    is_compound = "-" in part and min(map(len, words), default=0) > 1
    return [*words, "".join(words)] if is_compound or _ELISION.search(part) else words


class ScoredLabels(NamedTuple):
    """Labels that answer a query."""

    nodes: ndarray
    scores: ndarray  # 1 if every typed word is there as it was typed
    is_whole: ndarray  # whether every typed word is there, at least as an initial or a beginning


class LabelWords:
    """The words of labels, in any order. In names, a word also answers to its initial."""

    def __init__(self, arrays: Mapping[str, ndarray], *, are_names: bool) -> None:
        self._words, self._are_names = arrays["words"], are_names
        self._label_starts, self._label_words = arrays["label_starts"], arrays["label_words"]
        self._word_starts, self._word_labels = arrays["word_starts"], arrays["word_labels"]

    def score(self, text: str) -> ScoredLabels:
        """The labels that may be meant, best first. One may come up again, for another reading of the text."""
        found = [self._score(words[:_MOST_WORDS]) for words in self._readings(text)]
        nodes, scores, is_whole = (np.concatenate(part) for part in zip(*found, strict=True))
        sizes = self._label_starts[nodes + 1] - self._label_starts[nodes]
        order = np.lexsort((nodes, sizes, -scores))
        return ScoredLabels(nodes[order], scores[order], is_whole[order])

    def _readings(self, text: str) -> list[tuple[str, ...]]:
        readings = [words_of(text)]
        if self._are_names:
            # As PubMed writes `Ma KL`, and as `Xiao-Ming` is also spelt.
            readings.append(words_of(re.sub(r"\b(?:[A-Z]{2,3}|[b-df-hj-np-tv-z]{2,3})\b", _spaced, text)))
            readings.append(words_of(re.sub(r"(?<=\w\w)-(?=\w\w)", "", text)))
        return list(dict.fromkeys(tuple(dict.fromkeys(words)) for words in readings))

    def _score(self, typed: Sequence[str]) -> ScoredLabels:
        if self._are_names and len(typed) > _LONGEST_NAME:
            typed = ()
        answers = [self._answers(word, among=len(typed)) for word in typed]
        nodes = self._candidates(answers)
        if not len(nodes):
            return ScoredLabels(nodes, np.zeros(0), np.zeros(0, bool))
        entries, starts = _ranges(self._label_starts[nodes], self._label_starts[nodes + 1])
        words, exact = self._label_words[entries], look_up(self._words, as_keys(typed))
        fits = np.empty((len(typed), len(nodes)), np.uint8)
        for number, (answering, qualities) in enumerate(answers):
            quality_of = np.zeros(len(self._words), np.uint8)
            quality_of[answering[::-1]] = qualities[::-1]  # so that the best counts
            # The `Ma` of a label cannot answer the M of `Ma, M.` too.
            quality_of[exact[(exact >= 0) & (exact != exact[number])]] = 0
            fits[number] = np.maximum.reduceat(quality_of[words], starts)
        weights = np.array([self._weight(word, answering) for word, (answering, _) in zip(typed, answers, strict=True)])
        scores = (weights @ fits / (_SAME * weights.sum())).round(6)
        is_kept = scores > 0
        if self._are_names:  # initials alone are no likeness
            long = fits[[len(word.encode()) > 1 for word in typed]]
            is_kept = ((long > 0) & (long != _INITIAL)).any(axis=0)
        return ScoredLabels(nodes[is_kept], scores[is_kept], fits.min(axis=0)[is_kept] >= _SHORTENED)

    def _weight(self, word: str, answering: ndarray) -> float:
        if self._are_names:
            return 0.4 if len(word.encode()) == 1 else 1
        # A rare word says more. One that nothing answers counts as a rare one.
        labels = self._sizes(answering[:1]).sum()
        return float(np.log(1 + len(self._label_starts) / max(labels, 1)))

    def _answers(self, word: str, among: int) -> tuple[ndarray, ndarray]:
        """The words of the vocabulary that answer one `among` so many typed ones, and how well, best first."""
        key = as_keys([word])[0]
        place = int(self._words.searchsorted(key))
        groups = {_SAME: self._known([word])}
        if len(word) >= 3 or (self._are_names and len(word) == 1):
            last = self._words.searchsorted(key[: self._words.itemsize - 1] + b"\xff")
            groups[_INITIAL if len(word) == 1 else _COMPLETED] = np.arange(place, last)
        if self._are_names and len(word) > 1:
            groups[_INITIAL] = self._known([word[0]])
            groups[_SHORTENED] = self._known(word[:end] for end in range(4, len(word)))  # Jeff for Jeffrey
        # Herr may be a slip for Heer, but a word that several titles have is spelt rightly.
        may_be_misspelt = among <= _USUAL_NAME if self._are_names else self._sizes(groups[_SAME]).sum() < _SEVERAL
        if may_be_misspelt and 4 <= len(word) <= self._words.itemsize:
            groups[_TYPO] = self._known(_typos(word))
            if not any(len(words) for quality, words in groups.items() if quality != _INITIAL):
                groups[_RESEMBLING] = self._resembling(key, place)
        qualities = sorted(groups, reverse=True)
        answering = [groups[quality] for quality in qualities]
        return np.concatenate(answering), np.repeat(qualities, list(map(len, answering)))

    def _known(self, words: Iterable[str]) -> ndarray:
        places = look_up(self._words, as_keys(words))
        return np.sort(places[places >= 0])

    def _resembling(self, key: bytes, place: int) -> ndarray:
        from rapidfuzz import fuzz, process

        first = max(place - _NEIGHBOURS, 0)
        neighbours = self._words[first : place + _NEIGHBOURS].tolist()
        found = process.extract(bytes(key), neighbours, scorer=fuzz.ratio, score_cutoff=75)
        return np.array([first + at for _, _, at in found], np.int64)

    def _candidates(self, answers: list[tuple[ndarray, ndarray]]) -> ndarray:
        """The labels of the rarest typed words. Of a common word, those that answer it best, shortest first."""
        found, room = [np.zeros(0, np.int32)], _MOST_CANDIDATES
        for answering in sorted((answering for answering, _ in answers), key=lambda words: self._sizes(words).sum()):
            sizes = self._sizes(answering)
            taken = np.diff(sizes.cumsum().clip(max=room), prepend=0)
            firsts = self._word_starts[answering]
            found.append(self._word_labels[_ranges(firsts, firsts + taken)[0]])
            room -= len(found[-1])
        return np.unique(np.concatenate(found))

    def _sizes(self, words: ndarray) -> ndarray:
        return self._word_starts[words + 1] - self._word_starts[words]


def _spaced(letters: re.Match[str]) -> str:
    return " ".join(letters[0])


def _typos(word: str) -> set[str]:
    """The word with one letter left out, added, changed, or swapped with the next. Other numbers are no typos."""
    letters = {*ascii_lowercase, *filter(str.isalpha, word)}
    typos = set()
    for at in range(len(word) + 1):
        head, tail = word[:at], word[at:]
        typos |= {head + letter + tail for letter in letters}
        if tail[:1].isalpha():
            typos |= {head + letter + tail[1:] for letter in (*letters, "")}
            typos.add(head + tail[1:2] + tail[0] + tail[2:])
    return typos - {word}


def _ranges(firsts: ndarray, ends: ndarray) -> tuple[ndarray, ndarray]:
    """The numbers of all these ranges, one after another, and where each range starts among them."""
    sizes = ends - firsts
    starts = sizes.cumsum() - sizes
    return np.arange(sizes.sum()) + np.repeat(firsts - starts, sizes), starts
