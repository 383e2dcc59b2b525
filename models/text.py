"""Content vectors from words: TF-IDF and SVD, or a sentence-transformers model."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.sparse.csr import column_degrees
from citehop.engine.threads import map_in_threads
from citehop.models.processes import uses_library
from citehop.schemas.errors import ConfigError, require_extra
from citehop.schemas.progress import progress
from citehop.schemas.words import count_words

DIMENSIONS = 128
_FITTED_DOCUMENTS = 50_000  # the space is learned from this many, evenly spaced; the rest are projected into it
_BATCH_DOCUMENTS = 25_000
_MAX_WORDS = 50_000
_WORD = re.compile(r"\w\w+")


@dataclass(frozen=True)
class LatentSpace:
    """Latent semantic analysis: sublinear TF-IDF, projected on its leading singular vectors, at unit length."""

    words: pa.Array  # as text, or as the numbers that bags of words give them
    axes: ndarray  # words × dimensions, with each word's row multiplied by its inverse document frequency

    @classmethod
    def fit(cls, words: pa.Array, counts: csr_array) -> Self:
        """From a documents × `words` matrix."""
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        tfidf = TfidfTransformer(sublinear_tf=True)
        weights = tfidf.fit_transform(counts[_sample(counts.shape[0])])
        with threadpool_limits(1):  # the last bits would vary with the threads
            _, _, axes = randomized_svd(weights, min(DIMENSIONS, *weights.shape), n_iter=3, random_state=0)
        return cls(words, np.ascontiguousarray(axes.T * tfidf.idf_[:, None], np.float32))

    def project(self, counts: csr_array) -> ndarray:
        """A float32 vector per row of a documents × `words` matrix; zeros for a row with none of the words."""
        damped = counts.sorted_indices()  # so that a sum does not depend on which other documents came along
        damped.data = 1 + np.log(damped.data)
        vectors = damped @ self.axes
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def fit_texts(texts: pa.ChunkedArray) -> LatentSpace | None:
    """The space of the words that several texts share, or None if there is no such word."""
    words, counts = shared_words(texts)
    return LatentSpace.fit(words, counts) if len(words) else None


def shared_words(texts: pa.ChunkedArray) -> tuple[pa.Array, csr_array]:
    """The words that several of a sample of the texts share, less stop words, and their counts in that sample."""
    from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

    words, counts = count_words(texts.filter(_sample(len(texts))), _words_of)
    documents = np.bincount(counts.indices, minlength=len(words))
    documents[np.asarray(pc.is_in(words, pa.array(sorted(ENGLISH_STOP_WORDS))))] = 0
    kept = np.sort(np.argsort(-documents, kind="stable")[: min(_MAX_WORDS, (documents > 1).sum())])
    return words.take(kept), counts[:, kept]


def words_without_hidden(counts: csr_array, has_text: ndarray, is_seen: ndarray) -> ndarray:
    """A mask of the `shared_words` that the seen documents would have brought in by themselves.

    Where the texts were sampled or the words capped, others may owe their place to a hidden document that has them too.
    """
    is_capped, is_sampled = counts.shape[1] >= _MAX_WORDS, has_text.sum() > _FITTED_DOCUMENTS
    if not (is_capped or is_sampled):
        return np.ones(counts.shape[1], bool)
    in_sample = np.zeros(len(has_text), bool)
    in_sample[has_text] = _sample(int(has_text.sum()))
    # No word that was left out is in more documents than this.
    cut = max(column_degrees(counts[in_sample]).min(), 1) if is_capped else 1
    return column_degrees(counts[in_sample & is_seen]) > cut


def text_vectors(texts: pa.ChunkedArray, space: LatentSpace) -> ndarray:
    """A float32 vector per text. It depends on that text and the space alone."""
    vectors = np.empty((len(texts), space.axes.shape[1]), np.float32)

    def project(start: int) -> None:
        batch = texts[start : start + _BATCH_DOCUMENTS]
        vectors[start : start + len(batch)] = space.project(count_texts(batch, space.words))

    starts = range(0, len(texts), _BATCH_DOCUMENTS)
    for _ in progress(map_in_threads(project, starts), "content vectors", len(starts), "batches"):
        pass
    return vectors


def with_text(papers: pa.Table) -> pa.ChunkedArray:
    """A mask of the papers that have a title or an abstract. The vocabulary is drawn from a sample of these."""
    return pc.or_(papers["title"].is_valid(), papers["abstract"].is_valid())


def texts_of(papers: pa.Table) -> pa.ChunkedArray:
    """Each paper's title and abstract as one text, which is empty if it has neither."""
    title, abstract = papers["title"], papers["abstract"]
    return pc.coalesce(pc.binary_join_element_wise(title, abstract, ". "), title, abstract, "")


def count_texts(texts: pa.ChunkedArray, words: pa.Array) -> csr_array:
    """texts × `words`."""
    return count_words(texts, _words_of, words)[1]


def count_bags(rows: ndarray, bags: pa.Table, words: pa.Array, documents: int) -> csr_array:
    """documents × `words`, from a table of `word` and `count` whose lines belong to these `rows`."""
    columns = pc.index_in(bags["word"], words).fill_null(-1).to_numpy()
    is_known = columns >= 0
    places = rows[is_known], columns[is_known]
    counts = csr_array((bags["count"].to_numpy()[is_known], places), (documents, len(words)))
    counts.eliminate_zeros()
    return counts


def _words_of(text: str) -> list[str]:
    """In lower case and without accents. scikit-learn finds the same, but is slow to import.

    Stored vectors rest on these words, so they do not follow the wider folding of `schemas/words.py`.
    """
    text = text.lower()
    if not text.isascii():
        text = "".join(letter for letter in unicodedata.normalize("NFKD", text) if not unicodedata.combining(letter))
    return _WORD.findall(text)


@uses_library("torch")
def sentence_vectors(texts: pa.ChunkedArray, model: str) -> ndarray:
    """A float32 vector per text, from the sentence-transformers model of this name or in this folder."""
    require_extra("text", f"The text model {model!r}")
    from sentence_transformers import SentenceTransformer

    try:
        encoder = SentenceTransformer(model)
    except (OSError, ValueError) as error:
        raise ConfigError(
            f"The text model {model!r} cannot be loaded: {str(error).splitlines()[0]}\n"
            "Name a sentence-transformers model or its folder, or use --text-model tfidf."
        ) from None
    vectors = [
        encoder.encode(batch.to_pylist(), normalize_embeddings=True, show_progress_bar=False)
        for batch in _batches(texts, 256)
    ]
    return np.concatenate(vectors, dtype=np.float32)


def _sample(documents: int) -> ndarray:
    chosen = np.zeros(documents, bool)
    chosen[np.linspace(0, documents - 1, min(documents, _FITTED_DOCUMENTS)).round().astype(np.int64)] = True
    return chosen


def _batches(texts: pa.ChunkedArray, size: int) -> Iterator[pa.ChunkedArray]:
    for start in progress(range(0, len(texts), size), "content vectors", unit="batches"):
        yield texts[start : start + size]
