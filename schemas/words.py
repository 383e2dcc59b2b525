"""What counts as a word, wherever texts are compared: in a search, a "did you mean", or a draft and a paper."""

import html
import re
import unicodedata
from collections.abc import Callable, Iterable

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array

WORD_TYPE = "S32"
"""Vocabularies are sorted numpy arrays of UTF-8. A longer word is known by its first 32 bytes."""

_TAG_WITHIN_WORD = re.compile(r"</?(?:\w+:)?(?:sub|sup|inf|i|b|em|italic|bold|scp)>", re.IGNORECASE)
_TAG = re.compile(r"</?[a-zA-Z][\w:]*/?>")
# Unicode does not take these letters apart.
_UNACCENTED = {"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "\u0131": "i", "æ": "ae", "œ": "oe", "þ": "th"}
# Thai, Lao, Myanmar, Khmer, kana, Chinese characters and Hangul.
_UNSPACED = re.compile(
    "([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3005\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]+)"
)


class _Letters(dict[int, str]):
    """A table for `str.translate`, which learns each character when it is first met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        category = unicodedata.category(character)
        if unicodedata.combining(character) or category == "Cf":  # an accent, or an invisible mark
            self[code] = ""
        elif category[0] in "LNM":
            self[code] = _UNACCENTED.get(character, character)
        else:
            self[code] = " "
        return self[code]


_LETTERS = _Letters()


def folded(text: str) -> str:
    """In lower case, without accents or HTML, and with a space in place of each punctuation mark.

    >>> folded("D&#x0B3; by G&uuml;nter, K.-L.").split()
    ['d3', 'by', 'gunter', 'k', 'l']
    """
    if "&" in text:
        text = html.unescape(text)
    if "<" in text:
        text = _TAG.sub(" ", _TAG_WITHIN_WORD.sub("", text))
    if text.isascii():
        return text.lower().translate(_LETTERS)
    letters = unicodedata.normalize("NFKD", text).casefold().translate(_LETTERS)
    return unicodedata.normalize("NFC", letters)  # which puts Korean syllables together again


def words_of(text: str) -> list[str]:
    """The folded words. In a script without spaces, each character and each two neighbours are a word.

    >>> words_of("3D 可视化")
    ['3d', '可', '视', '化', '可视', '视化']
    """
    plain = folded(text)
    if plain.isascii():
        return plain.split()
    words = []
    for number, piece in enumerate(_UNSPACED.split(plain)):
        if number % 2:
            words += [*piece, *(piece[at : at + 2] for at in range(len(piece) - 1))]
        else:
            words += piece.split()
    return words


def as_keys(words: Iterable[str]) -> ndarray:
    """The words as a vocabulary holds them."""
    return np.array([word.encode() for word in words], WORD_TYPE)


def look_up(vocabulary: ndarray, keys: ndarray) -> ndarray:
    """The place of each key in the vocabulary, or −1."""
    if not len(vocabulary):
        return np.full(len(keys), -1)
    places = np.searchsorted(vocabulary, keys).clip(max=len(vocabulary) - 1)
    return np.where(vocabulary[places] == keys, places, -1)


def count_words(
    texts: pa.ChunkedArray, split: Callable[[str], list[str]], words: pa.Array | None = None
) -> tuple[pa.Array, csr_array]:
    """The `words`, by default all that `split` finds, and their counts as texts × words."""
    # Finding words is slow, so it is done only once for each distinct run of non-spaces.
    runs = pc.ascii_split_whitespace(texts.combine_chunks())
    coded = runs.flatten().dictionary_encode()
    of_runs = pa.array(map(split, coded.dictionary.to_pylist()), pa.list_(pa.string()))
    words = pc.unique(of_runs.flatten()).sort() if words is None else words
    # Other words are counted in a last column, which is then left off.
    columns = pc.index_in(of_runs.flatten(), words).fill_null(len(words))
    counts = _counts(runs, coded.indices, len(of_runs)) @ _counts(of_runs, columns, len(words) + 1)
    return words, counts[:, :-1]


def count_batch(texts: pa.ChunkedArray, split: Callable[[str], list[str]] = words_of) -> tuple[ndarray, csr_array]:
    """A batch for `join_batches`: its own words as keys, and their counts up to 255."""
    words, counts = count_words(texts.fill_null(""), split)
    keys, columns = np.unique(as_keys(words.to_pylist()), return_inverse=True)
    counts = csr_array((counts.data, columns.astype(np.int32)[counts.indices], counts.indptr), (len(texts), len(keys)))
    counts.sum_duplicates()
    counts.data = counts.data.clip(max=255).astype(np.uint8)
    return keys, counts


def join_batches(batches: list[tuple[ndarray, csr_array]]) -> tuple[ndarray, csr_array]:
    """One vocabulary for all the batches, and their rows one after another."""
    vocabulary = np.unique(np.concatenate([keys for keys, _ in batches]))
    columns = [np.searchsorted(vocabulary, keys).astype(np.int32)[counts.indices] for keys, counts in batches]
    lengths = np.concatenate([np.diff(counts.indptr) for _, counts in batches])
    starts = np.r_[0, lengths.cumsum()].astype(np.int32 if lengths.sum() < 2**31 else np.int64)
    values = np.concatenate([counts.data for _, counts in batches])
    return vocabulary, csr_array((values, np.concatenate(columns), starts), (len(lengths), len(vocabulary)))


def _counts(lists: pa.ListArray, columns: pa.Array, width: int) -> csr_array:
    """A row for each list, with a 1 in the column of each of its items."""
    ones = np.ones(len(columns), np.float32)
    return csr_array((ones, columns.to_numpy(), lists.offsets.to_numpy()), (len(lists), width))
