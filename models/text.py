"""Content vectors from words: TF-IDF and SVD, or a sentence-transformers model."""

from collections.abc import Callable, Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy import ndarray
from scipy.sparse import csr_array
from threadpoolctl import threadpool_limits

from citehop.engine.threads import map_in_threads
from citehop.models.processes import uses_library
from citehop.schemas.errors import ConfigError, require_extra
from citehop.schemas.progress import progress

DIMENSIONS = 128
_FITTED_DOCUMENTS = 50_000  # the space is learned from this many, evenly spaced; the rest are projected into it
_BATCH_DOCUMENTS = 25_000
_MAX_WORDS = 50_000


class LatentSpace:
    """Latent semantic analysis: sublinear TF-IDF, projected on its leading singular vectors, at unit length."""

    def __init__(self, counts: csr_array) -> None:
        from sklearn.feature_extraction.text import TfidfTransformer
        from sklearn.utils.extmath import randomized_svd

        self._tfidf = TfidfTransformer(sublinear_tf=True)
        weights = self._tfidf.fit_transform(counts)
        with threadpool_limits(1):  # the last bits would vary with the threads
            _, _, axes = randomized_svd(weights, min(DIMENSIONS, *counts.shape), n_iter=3, random_state=0)
        self._axes = np.ascontiguousarray(axes.T)
        self.dimensions = len(axes)

    def project(self, counts: csr_array) -> ndarray:
        vectors = self._tfidf.transform(counts) @ self._axes
        return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def count_vectors(counts: csr_array) -> ndarray:
    """A float32 vector per row of a documents × words matrix."""
    return LatentSpace(counts[_sample(counts.shape[0])]).project(counts)


def text_vectors(texts: pa.ChunkedArray) -> ndarray | None:
    """A float32 vector per text, or None if no two texts share a word."""
    from sklearn.feature_extraction.text import CountVectorizer

    counter = CountVectorizer(stop_words="english", strip_accents="unicode", dtype=np.float32)
    try:
        counts = _count_words(texts.filter(_sample(len(texts))), counter.fit_transform)
    except ValueError:  # nothing but stop words
        return None
    documents = np.bincount(counts.indices, minlength=counts.shape[1])
    words = np.sort(np.argsort(-documents, kind="stable")[: min(_MAX_WORDS, (documents > 1).sum())])
    if not len(words):
        return None
    space = LatentSpace(counts[:, words])
    if counts.shape[0] == len(texts):
        return space.project(counts[:, words])
    vectors = np.empty((len(texts), space.dimensions), np.float32)

    def project(start: int) -> None:
        batch = texts[start : start + _BATCH_DOCUMENTS]
        vectors[start : start + len(batch)] = space.project(_count_words(batch, counter.transform)[:, words])

    starts = range(0, len(texts), _BATCH_DOCUMENTS)
    for _ in progress(map_in_threads(project, starts), "content vectors", len(starts), "batches"):
        pass
    return vectors


def _count_words(texts: pa.ChunkedArray, count: Callable[[list[str]], csr_array]) -> csr_array:
    """What `count` gives for the texts. It is slow, so it sees each distinct run of non-spaces only once."""
    runs = pc.ascii_split_whitespace(texts.combine_chunks())
    coded = runs.flatten().dictionary_encode()
    ones = np.ones(len(coded), np.float32)
    by_run = csr_array((ones, coded.indices.to_numpy(), runs.offsets.to_numpy()), (len(texts), len(coded.dictionary)))
    return by_run @ csr_array(count(coded.dictionary.to_pylist()))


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
