"""A sparse index of the words of papers, and two measures of how near a text is to each paper.

>>> import pyarrow as pa
>>> index = WordIndex.of([pa.chunked_array([["Sparse graphs", "Dense graphs", "The sparse sparse sea"]])])
>>> query = index.count(["A sparse one"])  # or index.counts[papers], for texts that are in the index
>>> index.bm25().nearest(query, top=5).indices
array([2, 0], dtype=int32)
>>> index.tfidf(among=np.array([True, True, False])).at(query, [0, 0], [0, 1]).round(2)
array([0.81, 0.  ], dtype=float32)
"""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pyarrow as pa
from numpy import ndarray
from numpy.typing import ArrayLike
from scipy.sparse import csr_array

from citehop.engine.scratch import Scratch
from citehop.engine.sparse.matrix import UNSCALED, Matrix
from citehop.engine.sparse.products import Rows, multiply
from citehop.engine.sparse.pruning import Cut
from citehop.engine.sparse.terms import sum_terms
from citehop.engine.threads import map_in_threads
from citehop.schemas.progress import progress
from citehop.schemas.words import count_batch, join_batches, look_up, words_of

MOST_POSTINGS = 5000
"""A word leads a query to this many papers at most: those of which it is the largest part."""

_K1, _B = 1.2, 0.75  # BM25's usual constants
_DAMPED = np.r_[0, 1 + np.log(np.arange(1, 256))].astype(np.float32)  # by count
_dense = Scratch(np.float32)


@dataclass(frozen=True, eq=False)
class WordIndex:
    """Counts of the words of each paper. English stop words and single Latin letters or digits are left out."""

    words: ndarray  # sorted, as UTF-8
    counts: csr_array  # papers × words, uint8
    postings: csr_array  # words × papers. In a row longer than `MOST_POSTINGS`, the papers to keep come first
    lengths: ndarray  # of each paper, in words; 0 for one without text

    @classmethod
    def of(cls, batches: Iterable[pa.ChunkedArray], total: int | None = None) -> Self:
        """From the papers' texts, in `total` batches. A text may be null."""
        from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

        def telling_words(text: str) -> list[str]:
            return [word for word in words_of(text) if len(word.encode()) > 1 and word not in ENGLISH_STOP_WORDS]

        counted = map_in_threads(lambda texts: count_batch(texts, telling_words), batches)
        words, counts = join_batches(list(progress(counted, "word index", total, "batches")))
        lengths = counts.sum(axis=1, dtype=np.float32)
        postings = counts.T.tocsr()
        for word in np.flatnonzero(np.diff(postings.indptr) > MOST_POSTINGS):
            own = slice(postings.indptr[word], postings.indptr[word + 1])
            # The order depends on each paper alone, so it tells a subset nothing of the other papers.
            shares = _DAMPED[postings.data[own]] / np.sqrt(lengths[postings.indices[own]])
            order = np.argsort(-shares, kind="stable")
            postings.indices[own], postings.data[own] = postings.indices[own][order], postings.data[own][order]
        postings.has_sorted_indices = False
        return cls(words, counts, postings, lengths)

    def arrays(self) -> dict[str, ndarray]:
        """What `from_arrays` makes the index of again."""
        matrices = {"counts": self.counts, "postings": self.postings}
        parts = {f"{name}_{part}": getattr(matrix, part) for name, matrix in matrices.items() for part in _CSR_PARTS}
        return {"words": self.words, "lengths": self.lengths, **parts}

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ndarray]) -> Self:
        def matrix(name: str, shape: tuple[int, int]) -> csr_array:
            return csr_array(tuple(arrays[f"{name}_{part}"] for part in _CSR_PARTS), shape)

        papers, words = len(arrays["lengths"]), len(arrays["words"])
        counts, postings = matrix("counts", (papers, words)), matrix("postings", (words, papers))
        return cls(arrays["words"], counts, postings, arrays["lengths"])

    def count(self, texts: Sequence[str | None]) -> csr_array:
        """Queries: texts × words, like `counts`. Words that no paper has are left out."""
        tallies = [Counter(word.encode()[: self.words.itemsize] for word in words_of(text or "")) for text in texts]
        columns = look_up(self.words, np.array([key for tally in tallies for key in tally], self.words.dtype))
        counts = np.array([min(count, 255) for tally in tallies for count in tally.values()], np.uint8)
        is_known = columns >= 0
        starts = np.r_[0, is_known.cumsum()][np.cumsum([0, *map(len, tallies)])]
        return csr_array((counts[is_known], columns[is_known], starts), (len(texts), len(self.words)))

    def spelt(self, columns: ndarray) -> list[str]:
        """The words of these columns."""
        return [key.decode(errors="ignore") for key in self.words[columns]]

    def tfidf(self, among: ndarray | None = None) -> "TextMeasure":
        """The cosine of sublinear TF-IDF, with weights (1 + ln count) · (1 + ln((1 + n) / (1 + papers with the word))).

        With `among`, a mask of papers, it is as if the index held those alone.
        """
        papers, frequencies = self._frequencies(among)
        idf = ((1 + np.log((1 + papers) / (1 + frequencies))) * (frequencies > 0)).astype(np.float32)
        squares = csr_array(
            ((_DAMPED**2)[self.counts.data], self.counts.indices, self.counts.indptr), self.counts.shape
        )
        return TextMeasure(self, among, idf, paper_scale=_inverse_root(squares @ idf**2), saturation=UNSCALED)

    def bm25(self, among: ndarray | None = None) -> "TextMeasure":
        """Okapi BM25, with the weight ln(1 + (n − df + ½) / (df + ½)) for a word in df papers. `among` is as above."""
        papers, frequencies = self._frequencies(among)
        idf = (np.log1p((papers - frequencies + 0.5) / (frequencies + 0.5)) * (frequencies > 0)).astype(np.float32)
        total_length = float((self.lengths if among is None else self.lengths[among]).sum(dtype=np.float64))
        saturation = _K1 * (1 - _B + _B * self.lengths * papers / max(total_length, 1))
        return TextMeasure(self, among, idf, paper_scale=UNSCALED, saturation=saturation.astype(np.float32))

    def _frequencies(self, among: ndarray | None) -> tuple[int, ndarray]:
        """The number of papers that have words, and of those that have each word."""
        if among is None:
            return int(np.count_nonzero(self.lengths)), np.diff(self.postings.indptr)
        frequencies = np.add.reduceat(among[self.postings.indices], self.postings.indptr[:-1], dtype=np.int64)
        return int(np.count_nonzero(self.lengths[among])), frequencies


_CSR_PARTS = ("data", "indices", "indptr")


@dataclass(frozen=True, eq=False)
class TextMeasure:
    """TF-IDF cosine or BM25. Queries are rows of word counts: `index.count(texts)` or `index.counts[papers]`."""

    index: WordIndex
    among: ndarray | None
    idf: ndarray  # 0 for a word that no paper `among` has
    paper_scale: ndarray  # of TF-IDF: one over each paper's norm
    saturation: ndarray  # of BM25: k1 · (1 − b + b · length / mean length)

    def nearest(self, queries: csr_array, top: int) -> csr_array:
        """queries × papers, with the `top` nearest papers of each row, best first. They are all `among`.

        The values are exact. So is the choice, unless a word has more than `MOST_POSTINGS` papers: the query's cost
        is then bounded, and a paper that shares only such common words with it may be missed.
        """
        weighed = self._weigh(queries)
        is_bounded = self._reach.entries.nnz < self._postings_among
        wanted = 4 * top + 200 if is_bounded else top  # partial sums put the papers in a rough order only
        found = multiply(weighed, self._reach, Cut(wanted, most=wanted))
        rows = np.repeat(np.arange(queries.shape[0]), np.diff(found.starts))
        papers = found.nodes.view(np.int32)
        values = self._sum(weighed, rows, papers) if is_bounded else found.values
        order = np.lexsort((papers, -values, rows))
        kept = order[np.arange(len(order)) - found.starts[rows] < top]
        starts = np.r_[0, np.diff(found.starts).clip(max=top).cumsum()].astype(np.int32)
        return csr_array((values[kept], papers[kept], starts), (queries.shape[0], len(self.index.lengths)))

    def at(self, queries: csr_array, rows: ArrayLike, papers: ArrayLike) -> ndarray:
        """The exact value for each pair of a row of `queries` and a paper, `among` or not. Keep equal rows together."""
        return self._sum(self._weigh(queries), np.asarray(rows), np.asarray(papers))

    def vectors(self, queries: csr_array) -> csr_array:
        """The weights of the queries' words. Under TF-IDF each row has length 1, and their products are the cosines."""
        return csr_array((self._query_weights(queries), queries.indices, queries.indptr), queries.shape)

    def prepared(self) -> Self:
        """With all built now that the first `nearest` would build."""
        _ = self._reach.rows, self._postings_among
        return self

    @property
    def _is_bm25(self) -> bool:
        return len(self.saturation) > 0

    def _query_weights(self, queries: csr_array) -> ndarray:
        idf = self.idf[queries.indices]
        if self._is_bm25:
            return queries.data * idf
        weights = _DAMPED[queries.data] * idf
        rows = np.repeat(np.arange(queries.shape[0]), np.diff(queries.indptr))
        return weights * _inverse_root(np.bincount(rows, weights**2))[rows]

    def _weigh(self, queries: csr_array) -> Rows:
        """The queries' weights, times the part of a paper's weight that depends on the word alone."""
        weights = self._query_weights(queries) * (_K1 + 1 if self._is_bm25 else self.idf[queries.indices])
        return Rows(queries.indptr.astype(np.int64), queries.indices.astype(np.uint32), weights.astype(np.float32))

    def _sum(self, weighed: Rows, rows: ndarray, papers: ndarray) -> ndarray:
        counts = self.index.counts
        texts = counts.indptr, counts.indices, counts.data, _DAMPED, self.saturation
        sums = sum_terms(*weighed, *texts, rows.astype(np.int64), papers.astype(np.int64), _dense(len(self.idf)))
        return sums if self._is_bm25 else sums * self.paper_scale[papers.astype(np.int64)]

    @cached_property
    def _postings_among(self) -> int:
        lengths = np.diff(self.index.counts.indptr)
        return int(lengths.sum() if self.among is None else lengths[self.among].sum())

    @cached_property
    def _reach(self) -> Matrix:
        """words × papers: the weights in each word's first `MOST_POSTINGS` papers `among`."""
        postings = self.index.postings
        is_kept = np.ones(postings.nnz, bool) if self.among is None else self.among[postings.indices]
        sizes = np.add.reduceat(is_kept, postings.indptr[:-1], dtype=np.int64)
        for word in np.flatnonzero(sizes > MOST_POSTINGS):
            own = is_kept[postings.indptr[word] : postings.indptr[word + 1]]
            own[np.flatnonzero(own)[MOST_POSTINGS] :] = False
        papers, counts = postings.indices[is_kept], postings.data[is_kept]
        if self._is_bm25:
            weights = counts / (counts + self.saturation[papers])
        else:
            weights = _DAMPED[counts] * self.paper_scale[papers]
        starts = np.r_[0, sizes.clip(max=MOST_POSTINGS).cumsum()].astype(postings.indptr.dtype)
        return Matrix(csr_array((weights, papers, starts), postings.shape), weighted=True)


def _inverse_root(squares: ndarray) -> ndarray:
    return (1 / np.sqrt(np.maximum(squares, 1e-24))).astype(np.float32)
