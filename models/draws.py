"""Samples and random starts that follow the ids, so that one more author or paper does not draw them again.

A node's luck is a hash of the seed, the purpose of the draw and its id. A sample is the nodes with the lowest.
"""

import numpy as np
import xxhash
from numpy import ndarray

from citehop.engine.sparse.csr import linked_authors, linked_papers
from citehop.schemas.graph import UNKNOWN, Graph

_BYTES = 8  # of a hash


def lots(graph: Graph, side: str, seed: int, purpose: str) -> ndarray:
    """A uniform uint64 for each `author`, each `paper`, or each `node`: the authors and then the papers."""
    if side == "node":
        return np.r_[lots(graph, "author", seed, purpose), lots(graph, "paper", seed, purpose)]
    size = graph.n_authors if side == "author" else graph.n_papers
    ids = np.arange(size, dtype=np.uint64) if graph.id_hashes is None else graph.id_hashes(side)
    return scrambled(ids ^ np.uint64(xxhash.xxh3_64_intdigest(f"{seed} {purpose} {side}".encode())))


def scrambled(keys: ndarray) -> ndarray:
    """SplitMix64's finalizer: each bit of the result depends on every bit of the key."""
    keys = (keys ^ (keys >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    keys = (keys ^ (keys >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return keys ^ (keys >> np.uint64(31))


def sample(graph: Graph, side: str, count: int, seed: int, purpose: str, among: ndarray | None = None) -> ndarray:
    """Up to `count` indices in order, of the mask `among` or else of the nodes that the snapshot knows.

    If there are none, the empty slot stands in.
    """
    nodes = np.flatnonzero(_are_known(graph, side) if among is None else among)
    if len(nodes) > count:
        nodes = nodes[np.argpartition(lots(graph, side, seed, purpose)[nodes], count)[:count]]
    return np.sort(nodes if len(nodes) else [UNKNOWN]).astype(np.int32)


def largest(sizes: ndarray, most: int, keys: ndarray) -> ndarray:
    """The positions of the `most` largest sizes above 0, in order. The lowest `keys` win a tie."""
    some = np.flatnonzero(sizes)
    return some if len(some) <= most else np.sort(some[np.lexsort((keys[some], -sizes[some]))[:most]])


def fill_with_noise(out: ndarray, keys: ndarray, skipped: int = 0) -> None:
    """Give row i values from −1 to 1 that depend on `keys[i]` alone.

    `out` may be later columns of such rows, after a multiple of 8 that are `skipped`.
    """
    for first in range(0, out.shape[1], _BYTES):
        columns = out[:, first : first + _BYTES]
        hashes = scrambled(keys + np.uint64(skipped + first)).astype("<u8", copy=False)
        columns[:] = hashes.view(np.int8).reshape(-1, _BYTES)[:, : columns.shape[1]]
    out += 0.5
    out /= 128


def weighted_sample(keys: ndarray, weights: ndarray, count: int) -> ndarray:
    """`count` positions, drawn in proportion to `weights`. They repeat only if too few have any weight."""
    uniform = (keys + 1.0) / 2.0**64
    waits = -np.log(uniform) / (weights + 1e-30)  # Efraimidis and Spirakis, 2006
    first = np.argsort(waits, kind="stable")[: min(count, max(np.count_nonzero(weights), 1))]
    return np.resize(first, count)


def _are_known(graph: Graph, side: str) -> ndarray:
    if side == "author":
        return linked_authors(graph)
    return linked_papers(graph) if graph.content is None else linked_papers(graph) | graph.content.any(axis=1)
