"""`counts` and `highorder` as of each row's year, as one would write them in scipy and pandas.

As a script: EDGES ROWS.parquet OUT.parquet THREADS. It loads the data once, propagates only from the authors who are
asked about in a year, shares the paths' prefixes, and takes the years side by side on threads.
"""

import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

TOP_K, MAX_TEAM = 1500, 50
TIE = 1 - 2.0**-16


def binary(matrix: Any) -> Any:
    return (matrix > 0).astype(np.float32).tocsr()


def degrees(matrix: Any) -> np.ndarray:
    return np.diff(matrix.tocsr().indptr).astype(np.float32)


def normalised(matrix: Any) -> Any:
    return (sparse.diags_array(1 / np.maximum(degrees(matrix), 1)) @ matrix).tocsr()


def no_diagonal(matrix: Any) -> Any:
    return binary(matrix - sparse.diags_array(matrix.diagonal()))


def pruned(matrix: Any) -> Any:
    """Each row's `TOP_K` largest entries, with ties."""
    for row in np.flatnonzero(np.diff(matrix.indptr) > TOP_K):
        values = matrix.data[matrix.indptr[row] : matrix.indptr[row + 1]]
        values[values < np.partition(values, -TOP_K)[-TOP_K] * TIE] = 0
    matrix.eliminate_zeros()
    return matrix


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return np.divide(top, bottom, out=np.zeros_like(top), where=bottom != 0)


def features(w: Any, c: Any, author: np.ndarray, paper: np.ndarray) -> dict[str, np.ndarray]:
    """From who wrote what and what cites what, for these pairs."""
    teams = w @ sparse.diags_array((degrees(w.T) <= MAX_TEAM).astype(np.float32))
    r, s = binary(w @ c), no_diagonal(teams @ teams.T)
    directions = {"fwd": c, "bwd": c.T.tocsr(), "und": binary(c + c.T)}
    asked, row = np.unique(author, return_inverse=True)

    def at_pairs(product: Any) -> np.ndarray:
        return product[row, paper]

    reads, coauthors = degrees(r)[author], degrees(s)[author]
    readers, cited_by, references = degrees(r.T)[paper], degrees(c.T)[paper], degrees(c)[paper]
    aap, apap = at_pairs(s[asked] @ r), at_pairs(r[asked] @ r.T @ r)
    forward, backward, app = (at_pairs(r[asked] @ matrix) for matrix in directions.values())
    counts = {
        "author_reads": reads,
        "author_coauthors": coauthors,
        "paper_readers": readers,
        "paper_cited_by": cited_by,
        "paper_references": references,
        "aap": aap,
        "aap_ratio": ratio(aap, coauthors),
        "app_fwd": forward,
        "app_fwd_ratio": ratio(forward, cited_by),
        "app_fwd_jaccard": ratio(forward, reads + cited_by - forward),
        "app_bwd": backward,
        "app_bwd_ratio": ratio(backward, references),
        "app_bwd_jaccard": ratio(backward, reads + references - backward),
        "app": app,
        "app_ratio": ratio(app, reads),
        "apap": apap,
        "apap_ratio": ratio(apap, reads * readers),
        "has_local_evidence": (aap + app + apap > 0).astype(np.float32),
    }

    own = normalised(r)
    shared = pruned(normalised(s)[asked] @ own)
    raw, deltas = {"sr": at_pairs(shared)}, {}
    for direction, matrix in directions.items():
        step = normalised(matrix)
        for family, current, hops, chain in (("rc", own[asked], 4, []), ("src", shared, 3, ["sr"])):
            for hop in range(1, hops + 1):
                current = pruned(current @ step)
                chain.append(f"{family}{hop}_{direction}")
                raw[chain[-1]] = at_pairs(current)
            deltas |= {f"{after}_delta": raw[after] - raw[before] for before, after in pairwise(chain)}
    popularity = np.log1p(readers + cited_by + references)
    damped = {f"{name}_pop": ratio(values, popularity) for name, values in raw.items()}
    logs = {f"{name}_log": np.log1p(values) for name, values in raw.items() if name.endswith("und")}
    return counts | raw | damped | deltas | logs


def main(edges: str, rows_file: str, out: str, threads: int) -> None:
    wrote, cites = (pd.read_parquet(f"{edges}/{name}.parquet") for name in ("wrote", "cites"))
    rows = pd.read_parquet(rows_file)
    authors = pd.Index(pd.concat([wrote["author"], rows["author"]]).unique())
    papers = pd.Index(pd.concat([wrote["paper"], cites["citing"], cites["cited"], rows["paper"]]).unique())
    w_ends = np.stack([authors.get_indexer(wrote["author"]), papers.get_indexer(wrote["paper"])]).astype(np.int32)
    c_ends = np.stack([papers.get_indexer(cites["citing"]), papers.get_indexer(cites["cited"])]).astype(np.int32)
    author, paper = authors.get_indexer(rows["author"]), papers.get_indexer(rows["paper"])

    def matrix(ends: np.ndarray, height: int) -> Any:
        return binary(sparse.csr_array((np.ones(ends.shape[1], np.float32), ends), (height, len(papers))))

    def of_year(year: float) -> pd.DataFrame:
        own = np.flatnonzero(rows["time"] == year)
        w = matrix(w_ends[:, wrote["time"] < year], len(authors))
        c = no_diagonal(matrix(c_ends[:, cites["time"] < year], len(papers)))
        return pd.DataFrame(features(w, c, author[own], paper[own]), index=own)

    with ThreadPoolExecutor(threads) as pool:
        values = pd.concat(pool.map(of_year, np.sort(rows["time"].unique())[::-1]))
    rows.join(values).to_parquet(out)


if __name__ == "__main__":
    main(*sys.argv[1:4], int(sys.argv[4]))
