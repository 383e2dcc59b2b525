"""Drawing labelled pairs from a graph: edges to hide, and non-edges to set against them."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.models.positives import are_citing, reads_only_of
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import Graph, binary, column_degrees
from citehop.schemas.training import HoldoutConfig

POPULAR_SHARE = 0.3


class Holdout(NamedTuple):
    author: ndarray
    paper: ndarray
    label: ndarray


def draw_holdouts(
    graph: Graph, config: HoldoutConfig, *, derived: bool, also_true: csr_array | None = None
) -> list[Holdout]:
    """Disjoint holdouts, each with as many non-edges as edges. No non-edge is in `also_true` either.

    Where reads are `derived` from who wrote what, citing papers are held out, and the positives are the
    pairs that only they make.
    """
    if config.holdout_share * (config.holdouts or 1) > 1:
        raise ConfigError(f"{config.holdouts} disjoint holdouts of {config.holdout_share:.0%} do not fit in the graph.")
    rng = np.random.default_rng(config.seed)
    author, paper = graph.reads.tocoo().coords
    if derived:
        units = np.flatnonzero(are_citing(graph))
    elif config.protocol == "rows":
        units = np.repeat(np.arange(len(author)), graph.reads.data.astype(np.int64))
    else:
        units = np.arange(len(author))
    units, size = rng.permutation(units), max(round(config.holdout_share * len(units)), 1)
    taken = binary(graph.reads) if also_true is None else binary(graph.reads) + also_true
    holdouts: list[Holdout] = []
    while not config.is_enough([len(holdout.label) for holdout in holdouts]):
        chosen = units[len(holdouts) * size :][:size]
        positives = reads_only_of(graph, chosen).tocoo().coords if derived else (author[chosen], paper[chosen])
        negatives = draw_non_edges(graph, len(positives[0]), config.hard_negatives, taken, rng)
        taken = taken + csr_array((np.ones(len(negatives[0]), np.float32), negatives), shape=taken.shape)
        label = np.repeat(np.array([1, 0], np.int8), [len(positives[0]), len(negatives[0])])
        order = rng.permutation(len(label))
        authors, papers = (np.r_[pair][order] for pair in zip(positives, negatives, strict=True))
        holdouts.append(Holdout(authors, papers, label[order]))
    return holdouts


def draw_non_edges(
    graph: Graph, count: int, hard_share: float, taken: csr_array, rng: Generator
) -> tuple[ndarray, ndarray]:
    """Distinct pairs outside `taken`: uniform, or for `hard_share` of them popular or read by a co-author."""
    if count and taken.nnz >= (graph.n_authors - 1) * (graph.n_papers - 1):
        raise InputError("Every author has read every paper, so there are no non-edges to train against.")
    found = np.zeros(0, np.int64)
    for hard, goal in ((True, round(hard_share * count)), (False, count)):
        # A dense graph may have fewer non-edges than wanted, so the search is bounded.
        for _ in range(50):
            if len(found) >= goal:
                break
            size = 2 * (goal - len(found)) + 100
            author = rng.integers(1, graph.n_authors, size)
            paper = _hard_papers(graph, author, rng) if hard else rng.integers(1, graph.n_papers, size)
            drawn = np.r_[found, (author * graph.n_papers + paper)[taken[author, paper] == 0]]
            found = drawn[np.sort(np.unique(drawn, return_index=True)[1])][:goal]
    author, paper = np.divmod(found, graph.n_papers)
    return author, paper


def _hard_papers(graph: Graph, author: ndarray, rng: Generator) -> ndarray:
    """Half from the most-read papers, and half from a co-author's reads where there are any."""
    popular = rng.choice(most_read(graph), len(author))
    borrowed = random_neighbour(graph.reads, random_neighbour(graph.coauthors, author, rng), rng)
    return np.where((borrowed > 0) & (rng.random(len(author)) < 0.5), borrowed, popular)


def most_read(graph: Graph) -> ndarray:
    """The `POPULAR_SHARE` of papers with the most readers."""
    by_readers = np.argsort(-column_degrees(graph.reads)[1:], kind="stable") + 1
    return by_readers[: max(int(POPULAR_SHARE * len(by_readers)), 1)]


def random_neighbour(matrix: csr_array, rows: ndarray, rng: Generator) -> ndarray:
    """A random column of each row, or 0 for an empty row."""
    degree = np.diff(matrix.indptr)[rows]
    entry = matrix.indptr[rows] + (rng.random(len(rows)) * degree).astype(np.int64)
    return np.where(degree > 0, np.r_[matrix.indices, 0][entry], 0)
