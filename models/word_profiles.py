"""A paper's words against those of the author's reads. Content vectors blur rare words, which tell the most."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import column_degrees, only_columns
from citehop.engine.sparse.frontier import Asked, Frontier, in_batches
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.schemas.graph import Block, Graph

_MEASURES = {
    "mean": "Mean TF-IDF cosine between the paper and {}",
    "cos": "TF-IDF cosine between the paper and the mean of {}",
    "root": "Likewise with the square roots of the mean of {}, so that many shared words beat one",
    "lift": "Mean over the paper's words of log(1 + their weight in {} over that in all papers)",
    "peak": "The largest term of that mean for {}",
    "met": "Share of the paper's weight on words that occur in {}",
    "breadth": "Distinct words in {}",
}
COLUMNS = {
    **{measure: meaning.format("the author's reads") for measure, meaning in _MEASURES.items()},
    **{f"peers_{measure}": meaning.format("like authors' reads") for measure, meaning in _MEASURES.items()},
    "usual": "Mean TF-IDF cosine between the paper and all papers",
    "count": "The paper's distinct words",
}
_PEERS, _PEERS_PAPERS = 50, 150
_BATCH = 64  # authors


class WordProfiles:
    def __init__(self, graph: Graph, counts: csr_array, is_seen: ndarray, top_k: int) -> None:
        """`counts` is papers × words, and only the papers of the mask `is_seen` tell how common a word is.

        Of an author's words, the `top_k` heaviest count.
        """
        self._reads, self._readers, self._top_k = matrix_of(graph, "R:row"), matrix_of(graph, "R.T:row"), top_k
        weights = _tfidf(counts, is_seen)
        self._weights = Matrix(weights, weighted=True)
        described = max(np.count_nonzero(self._weights.degrees[is_seen]), 1)
        self._usual = (weights[is_seen].sum(axis=0, dtype=np.float64) / described).astype(np.float32)

    def describe(self, block: Block) -> ndarray:
        """The `COLUMNS`, as (columns, keys)."""
        return np.hstack([self._describe(authors, asked) for authors, asked, _ in in_batches(block, _BATCH)])

    def _describe(self, authors: ndarray, asked: Asked) -> ndarray:
        read = Frontier.start(self._reads, authors, self._top_k)
        # A few reads hold too few words, so those of the authors who share them are a second profile.
        borrowed = read.hop(self._readers, _PEERS).without(authors).hop(self._reads, _PEERS_PAPERS)
        borrowed = borrowed.with_values(ratio(borrowed.values, borrowed.each(borrowed.reduce(np.add))))
        words = Frontier.start(self._weights, asked.targets)
        columns = [
            *self._compare(read.hop(self._weights, self._top_k), words, asked),
            *self._compare(borrowed.hop(self._weights, self._top_k), words, asked),
            words.with_values(words.values * self._usual[words.nodes]).reduce(np.add),
            np.diff(words.starts),
        ]
        return np.array(columns, np.float32)

    def _compare(self, profiles: Frontier, words: Frontier, asked: Asked) -> tuple[ndarray, ...]:
        """The `_MEASURES`. `profiles` has a row for each author, and `words` one for each asked paper."""
        in_profile = profiles.at(Asked.of(words.starts[asked.starts], words.nodes))
        lift = np.log1p(in_profile / self._usual[words.nodes])

        def weighted(by_word: ndarray, function: np.ufunc = np.add) -> ndarray:
            return words.with_values(words.values * by_word).reduce(function)

        mean, total = weighted(in_profile), words.reduce(np.add)
        return (
            mean,
            ratio(mean, np.sqrt(profiles.map(np.square).reduce(np.add))[asked.rows]),
            ratio(weighted(np.sqrt(in_profile)), np.sqrt(profiles.reduce(np.add))[asked.rows]),
            ratio(weighted(lift), total),
            ratio(weighted(lift, np.maximum), total),
            ratio(weighted(in_profile > 0), total),
            np.diff(profiles.starts)[asked.rows],
        )


def _tfidf(counts: csr_array, is_seen: ndarray) -> csr_array:
    """Sublinear, with rows of unit length. A word of a single paper is left out, since it can match nothing."""
    frequencies = column_degrees(counts[is_seen])
    weights = csr_array(only_columns(counts, frequencies > 1), dtype=np.float32)
    weights.eliminate_zeros()
    weights.sort_indices()
    lengths = np.diff(weights.indptr)
    rarity = 1 + np.log((1 + np.count_nonzero(lengths[is_seen])) / (1 + frequencies))
    weights.data[:] = (1 + np.log(np.maximum(weights.data, 1))) * rarity[weights.indices]
    weights.data /= np.sqrt(weights.power(2).sum(axis=1)).repeat(lengths)
    return weights
