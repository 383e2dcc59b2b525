"""`top_k_product` and `propagate` beside sparse_dot_topn. Both keep exactly k, but for the chain's ties."""

from functools import partial

import numpy as np
import pandas as pd
import peer_highorder
from measure import arguments, best_of, show
from scipy.sparse import csr_matrix
from sklearn.feature_extraction.text import TfidfVectorizer
from sparse_dot_topn import sp_matmul_topn

from citehop.engine import propagate, top_k_product


def nearest(vectors, threads):
    transposed = vectors.T.tocsr()
    ours = partial(top_k_product, vectors, transposed, 10, exact=True, threads=threads)
    return ours, partial(sp_matmul_topn, vectors, transposed, 10, n_threads=threads)


def titles(data, threads, **terms):
    texts = pd.read_csv(data / "aan" / "papers.csv")["title"].fillna("")
    return nearest(TfidfVectorizer(dtype=np.float32, **terms).fit_transform(texts), threads)


def very_sparse(data, threads):
    """A million rows and columns, with five random entries a row."""
    rng, size = np.random.default_rng(0), 1_000_000
    places = np.repeat(np.arange(size), 5), rng.integers(size, size=5 * size)
    return nearest(csr_matrix((rng.random(5 * size, np.float32), places), shape=(size, size)), threads)


def citations(data, threads, direction):
    reads, _, directions, _ = peer_highorder.load(data / "geo")
    hops = [directions[direction]] * 4

    def theirs():
        product = reads
        for hop in hops:
            product = sp_matmul_topn(product, hop, 1500, n_threads=threads)
        return product

    return partial(propagate, reads, hops, top_k=1500, threads=threads), theirs


JOBS = {
    "trigrams": partial(titles, analyzer="char_wb", ngram_range=(3, 3)),
    "words": titles,
    "sparse": very_sparse,
    "chain": partial(citations, direction="fwd"),
    "undirected": partial(citations, direction="und"),
}

if __name__ == "__main__":
    parser = arguments(__doc__, "the folder that holds aan and geo")
    parser.add_argument("--only", nargs="+", choices=JOBS, default=list(JOBS))
    given = parser.parse_args()
    rows = []
    for name in given.only:
        (ours, found), (theirs, expected) = (best_of(3, run) for run in JOBS[name](given.data, given.threads))
        times = {"citehop s": ours, "sparse_dot_topn s": theirs, "× citehop": theirs / ours}
        rows.append({"job": name, **times, "ratio of the sums": found.sum() / expected.sum()})
    show(rows)
