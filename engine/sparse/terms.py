"""Scoring chosen papers against a query, from the counts of their words."""

import numpy as np
from numpy import ndarray, uint64

from citehop.engine.compiling import fast_kernel
from citehop.engine.simd.lanes import prefetch

_AHEAD = 4  # papers whose words are on their way from memory


@fast_kernel
def sum_terms(
    query_starts: ndarray,
    query_words: ndarray,
    query_weights: ndarray,
    indptr: ndarray,
    words: ndarray,
    counts: ndarray,
    damped: ndarray,
    saturation: ndarray,
    queries: ndarray,
    papers: ndarray,
    dense: ndarray,
) -> ndarray:
    """For each pair of a query and a paper, the sum over shared words of the query's weight times the paper's.

    The paper's is `damped[count]`, or with a `saturation` for each paper, count / (count + saturation).
    `dense` is zeros, one for each word. Pairs of one query should stand together.
    """
    sums = np.empty(len(papers), np.float32)
    pair = 0
    while pair < len(papers):
        query = queries[pair]
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_words[entry]] = query_weights[entry]
        while pair < len(papers) and queries[pair] == query:
            paper, coming = papers[pair], indptr[papers[min(pair + _AHEAD, len(papers) - 1)]]
            prefetch(words, coming)
            prefetch(counts, coming)
            total = np.float32(0)
            for at in range(uint64(indptr[paper]), uint64(indptr[paper + 1])):
                count = np.float32(counts[at])
                weight = count / (count + saturation[paper]) if len(saturation) else damped[counts[at]]
                total += dense[np.uint32(words[at])] * weight
            sums[pair] = total
            pair += 1
        for entry in range(query_starts[query], query_starts[query + 1]):
            dense[query_words[entry]] = 0
    return sums
