"""The `highorder` job as one would write it without citehop. As a script: DATA OUT.parquet THREADS."""

import sys
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

TOP_K = 1500


def read(path: Path) -> np.ndarray:
    return pd.read_csv(path, sep=" ", header=None, engine="pyarrow").to_numpy()


def load(folder: Path) -> tuple[Any, Any, dict[str, Any], np.ndarray]:
    """Row-normalised R, S and C by direction, and each paper's popularity."""
    reads, cites, coauthors = (
        read(folder / f"{stem}_ann.txt") for stem in ("bipartite_train", "paper_file", "author_file")
    )
    authors, papers = max(reads[:, 0].max(), coauthors.max()) + 1, max(reads[:, 1].max(), cites.max()) + 1

    def binary(edges: np.ndarray, shape: tuple[int, int]) -> Any:
        return (sparse.csr_matrix((np.ones(len(edges)), edges.T), shape) > 0).astype(np.float32)

    def normalised(matrix: Any) -> Any:
        matrix = (matrix > 0).astype(np.float32).tocsr()
        return (sparse.diags(1 / np.maximum(matrix.sum(1).A1, 1)) @ matrix).astype(np.float32).tocsr()

    r = binary(reads, (authors, papers))
    c = binary(cites[cites[:, 0] != cites[:, 1]], (papers, papers))
    s = binary(coauthors[coauthors[:, 0] != coauthors[:, 1]], (authors, authors))
    directions = {"fwd": normalised(c), "bwd": normalised(c.T), "und": normalised(c + c.T)}
    return normalised(r), normalised(s + s.T), directions, r.sum(0).A1 + c.sum(0).A1 + c.sum(1).A1


def products(
    r: Any, s: Any, directions: dict[str, Any], multiply: Callable[[Any, Any], Any]
) -> Iterator[tuple[str, Any]]:
    shared = multiply(s, r)
    yield "sr", shared
    for direction, c in directions.items():
        for family, current, hops in (("rc", r, 4), ("src", shared, 3)):
            for hop in range(1, hops + 1):
                current = multiply(current, c)
                yield f"{family}{hop}_{direction}", current


def topn_multiply(threads: int) -> Callable[[Any, Any], Any]:
    from sparse_dot_topn import sp_matmul_topn

    return lambda left, right: sp_matmul_topn(left, right, TOP_K, n_threads=threads)


def main(folder: Path, out: Path, threads: int) -> None:
    r, s, directions, popularity = load(folder)
    pairs = pd.DataFrame(read(folder / "bipartite_test_ann.txt"), columns=["author", "paper"])
    pairs = pairs.sort_values(["author", "paper"], ignore_index=True)
    author, paper = pairs["author"].to_numpy(), pairs["paper"].to_numpy()
    raw = {}
    for name, product in products(r, s, directions, topn_multiply(threads)):
        raw[name] = product.sorted_indices()[author, paper].A1
    damping = np.maximum(np.log1p(popularity[paper]), np.float32(1e-9))
    columns = raw | {f"{name}_pop": values / damping for name, values in raw.items()}
    for direction in directions:
        for chain in (
            [f"rc{hop}_{direction}" for hop in (1, 2, 3, 4)],
            ["sr", *(f"src{hop}_{direction}" for hop in (1, 2, 3))],
        ):
            columns |= {f"{after}_delta": raw[after] - raw[before] for before, after in pairwise(chain)}
    columns |= {f"{name}_log": np.log1p(values) for name, values in raw.items() if name.endswith("und")}
    pd.DataFrame({"author": author, "paper": paper, **columns}).to_parquet(out)


if __name__ == "__main__":
    main(Path(sys.argv[1]), Path(sys.argv[2]), int(sys.argv[3]))
