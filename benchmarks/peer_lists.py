"""The recommenders that citehop's lists are measured against, each with the grid on which it is tuned.

A peer takes the binary reads and its settings, and returns a function from some authors to their scores of every paper.
"""

import numpy as np
from scipy.linalg import inv
from scipy.sparse import csr_matrix, diags_array


def popularity(reads):
    readers = reads.sum(axis=0)
    return lambda authors: np.tile(readers, (len(authors), 1))


def ease(reads, penalty):
    """Steck's EASE, exactly, by way of the author side: with K = (RRᵀ + λI)⁻¹, (RᵀR + λI)⁻¹ = (I − RᵀKR) / λ."""
    gram = (reads @ reads.T).toarray()
    gram[np.diag_indices_from(gram)] += penalty
    kernel, readers = np.ascontiguousarray(inv(gram, overwrite_a=True, assume_a="pos")), reads.T.tocsr()
    chunks = (readers[start : start + 4096] for start in range(0, readers.shape[0], 4096))
    diagonal = (1 - np.concatenate([chunk.multiply(chunk @ kernel).sum(axis=1) for chunk in chunks])) / penalty
    return lambda authors: reads[authors].toarray() - (readers @ kernel[:, authors]).T / diagonal


def rp3beta(reads, alpha, beta, neighbours):
    """A walk of three steps with popular papers damped, keeping each paper's best `neighbours` (0 for all)."""
    readers = np.maximum(reads.sum(axis=0), 1)
    out = diags_array(np.maximum(reads.sum(axis=1), 1) ** -np.float32(alpha)) @ reads
    out, back = (out @ diags_array(readers ** -np.float32(beta))).tocsr(), reads.T.tocsr()
    back = (diags_array(readers ** -np.float32(alpha)) @ back).tocsr()
    if not neighbours:
        return lambda authors: (reads[authors] @ back @ out).toarray()
    from sparse_dot_topn import sp_matmul_topn

    similar = sp_matmul_topn(csr_matrix(back), csr_matrix(out), neighbours + 1)  # and the paper itself
    return lambda authors: (reads[authors] @ similar).toarray()


def als(reads, factors, regularization, alpha):
    from implicit.als import AlternatingLeastSquares

    model = AlternatingLeastSquares(factors, regularization, alpha, iterations=12, random_state=0, use_gpu=False)
    model.fit(csr_matrix(reads), show_progress=False)
    return lambda authors: model.user_factors[authors] @ model.item_factors.T


# name → the peer, and the values of each setting, of which the search starts from the middle one
PEERS = {
    "most read": (popularity, {}),
    "EASE": (ease, {"penalty": [3, 10, 30, 100, 300, 1000, 3000]}),
    "RP3beta": (
        rp3beta,
        {
            "beta": [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
            "alpha": [0, 0.2, 0.4, 0.6, 0.8, 1.0, 1.2],
            "neighbours": [20, 50, 200, 1000, 0],
        },
    ),
    "ALS": (
        als,
        {
            "alpha": [1, 3, 10, 30, 100],
            "regularization": [1, 10, 30, 100, 300],
            "factors": [16, 32, 64, 128, 256, 512],
        },
    ),
}


def lists_of(score, split, authors, top):
    """Each author's best papers, under the same exclusions as citehop's."""
    lists = []
    for some in np.array_split(authors, len(authors) // 256 + 1):
        scores = np.array(score(some), np.float32)
        scores[(split.graph.reads[some] + split.graph.wrote[some]).tocoo().coords] = scores[:, 0] = -np.inf
        if split.allowed is not None:
            scores[:, ~split.allowed] = -np.inf
        best = np.argpartition(-scores, top)[:, :top]
        lists.append(np.take_along_axis(best, np.argsort(-np.take_along_axis(scores, best, 1), kind="stable"), 1))
    return np.concatenate(lists)
