"""The common interacted ratio (Wang, Zhao, Zhang and Derr, WWW 2023), without any node × node matrix."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.compiling import fast_kernel, unsigned
from citehop.engine.threads import map_in_threads, thread_count

SIMILARITIES = ("jc", "sc", "cn", "lhn")

_STEPS_PER_CALL = 1 << 26


def common_interacted_ratio(adjacency: csr_array, similarity: str) -> csr_array:
    """Entry (t, j) is φ(j→t): the mean similarity of j to t's neighbours k, j included, in an undirected graph.

    With c shared neighbours: jc = c/(dj+dk−c), sc = c/√(dj·dk), cn = c, lhn = c/(dj·dk).
    It takes O(Σ degree²) time, and O(nodes) memory per thread.
    """
    degrees = np.diff(adjacency.indptr).astype(np.float32)
    indptr, indices = unsigned(adjacency)
    power = {"jc": 0, "sc": -0.5, "cn": 0, "lhn": -1}[similarity]
    scales = np.maximum(degrees, 1) ** np.float32(power)
    sums = np.empty(adjacency.nnz, np.float32)

    # Nodes whose only neighbour is t all have the same sum, so the first of them stands for the rest.
    leaves = np.flatnonzero(degrees == 1)
    _, first, twin = np.unique(indices[indptr[leaves]], return_index=True, return_inverse=True)
    sources = np.r_[np.flatnonzero(degrees > 1), leaves[first]]
    reach = np.r_[0, np.cumsum(degrees[indices], dtype=np.float64)]
    work = np.r_[0, np.cumsum(np.diff(reach[adjacency.indptr])[sources])]
    pieces = max(4 * thread_count(), int(work[-1]) // _STEPS_PER_CALL)
    batches = np.split(sources, np.searchsorted(work, np.arange(1, pieces) * work[-1] / pieces))
    is_jaccard = similarity == "jc"
    list(
        map_in_threads(
            lambda batch: _sum_similarities(indptr, indices, degrees, scales, is_jaccard, batch, sums), batches
        )
    )
    sums[indptr[leaves]] = sums[indptr[leaves[first]]][twin]
    return csr_array((sums / degrees[indices], adjacency.indices, adjacency.indptr), adjacency.shape).T.tocsr()


@fast_kernel
def _sum_similarities(
    indptr: ndarray,
    indices: ndarray,
    degrees: ndarray,
    scales: ndarray,
    is_jaccard: bool,
    sources: ndarray,
    out: ndarray,
) -> None:
    shared = np.zeros(len(degrees), np.float32)
    for j in sources:
        own, steps = degrees[j], np.uint64(0)
        for entry in range(indptr[j], indptr[j + 1]):
            t = indices[entry]
            steps += indptr[t + 1] - indptr[t]
            for other in range(indptr[t], indptr[t + 1]):
                shared[indices[other]] += np.float32(1)
        for entry in range(indptr[j], indptr[j + 1]):
            t, total = indices[entry], np.float32(0)
            if is_jaccard:
                for other in range(indptr[t], indptr[t + 1]):
                    k = indices[other]
                    total += shared[k] / (own + degrees[k] - shared[k])
            else:
                for other in range(indptr[t], indptr[t + 1]):
                    total += shared[indices[other]] * scales[indices[other]]
            out[entry] = total * scales[j]
        if steps * 16 > len(shared):  # wiping it all is then the faster way
            shared[:] = 0
            continue
        for entry in range(indptr[j], indptr[j + 1]):
            t = indices[entry]
            for other in range(indptr[t], indptr[t + 1]):
                shared[indices[other]] = 0
