"""Drawing pairs that are not reads, to set against those that are."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.models.strangers import linked_nodes
from citehop.schemas.graph import Block, Graph

POPULAR_SHARE = 0.3

_MOST_NEGATIVES_PER_POSITIVE = 8
_ROUNDS = 50  # a dense graph may have fewer non-edges than are wanted, so the search is bounded
# The engine's work goes by authors, so a sample to score takes few of them and many papers for each.
_SAMPLE_AUTHORS, _BLOCK_AUTHORS = 1024, 128
_FEWEST_PAIRS, _MOST_PAIRS = 32_768, 131_072


class Chances(NamedTuple):
    """Each author's and each paper's chance to be an end of a non-edge. Each side sums to 1."""

    authors: ndarray
    papers: ndarray


def octaves(degrees: ndarray) -> ndarray:
    """0 for 0, 1 for 1, 2 for 2 and 3, 3 for 4 to 7, and so on."""
    return np.frexp(degrees)[1]


def pair_kinds(graph: Graph, author: ndarray, paper: ndarray) -> ndarray:
    """The octaves of each pair's degrees. A pair's own read does not count, since no candidate has one."""
    own = graph.has_read(author, paper)
    return octaves(np.stack([row_degrees(graph.reads)[author] - own, column_degrees(graph.reads)[paper] - own]))


def end_chances(eligible: ndarray, degrees: ndarray, positive_kinds: ndarray) -> ndarray:
    """Even chances for the `eligible` nodes of one side, except for kinds of node that positives hardly ever have.

    Thousands of users with one read each would otherwise take nearly all the negatives, and any pair of an active
    user would look positive. A kind is an octave of the degree, in which a positive's own read does not count.
    """
    kind = octaves(degrees)
    share_of_nodes = np.bincount(kind, eligible) / eligible.sum()
    positives = np.bincount(positive_kinds, minlength=len(share_of_nodes))[: len(share_of_nodes)]
    share_of_positives = (positives + 1) / (len(positive_kinds) + 1)
    share = np.minimum(share_of_nodes, _MOST_NEGATIVES_PER_POSITIVE * share_of_positives)
    chances = eligible * (share / np.maximum(share_of_nodes, 1e-300))[kind]
    return chances / chances.sum()


def draw_non_edges(
    graph: Graph, count: int, hard_share: float, chances: Chances, taken: csr_array, rng: Generator
) -> tuple[ndarray, ndarray]:
    """Up to `count` distinct pairs outside `taken`. A `hard_share` of them are popular, or read by a co-author."""
    found = np.zeros(0, np.int64)
    for hard, goal in ((True, round(hard_share * count)), (False, count)):
        for _ in range(_ROUNDS):
            if len(found) >= goal:
                break
            size = 2 * (goal - len(found)) + 100
            author = rng.choice(graph.n_authors, size, p=chances.authors)
            paper = _hard_papers(graph, author, rng) if hard else rng.choice(graph.n_papers, size, p=chances.papers)
            is_free = (taken[author, paper] == 0) & (chances.papers[paper] > 0)
            drawn = np.r_[found, (author * graph.n_papers + paper)[is_free]]
            first_draws = np.sort(np.unique(drawn, return_index=True)[1])
            found = drawn[first_draws][:goal]
    author, paper = np.divmod(found, graph.n_papers)
    return author, paper


def sample_non_edges(graph: Graph, whole: Graph, positive_kinds: ndarray, rows: int, seed: int) -> list[Block]:
    """Non-edges like those of a holdout of so many `rows`, in blocks to score. None is a read in `whole`.

    The papers are random, and the authors evenly spaced in the order of their degrees.
    """
    linked, reads = linked_nodes(graph), row_degrees(graph.reads)
    author_chances = end_chances(linked.authors, reads, positive_kinds[0])
    paper_chances = end_chances(linked.papers, column_degrees(graph.reads), positive_kinds[1])
    by_degree = np.argsort(reads, kind="stable")
    steps = (np.arange(_SAMPLE_AUTHORS) + 0.5) / _SAMPLE_AUTHORS
    authors = by_degree[author_chances[by_degree].cumsum().searchsorted(steps)]
    size = np.clip(3 * rows, _FEWEST_PAIRS, _MOST_PAIRS)
    author = authors.repeat(size // _SAMPLE_AUTHORS)
    paper = np.random.default_rng([seed, 1]).choice(graph.n_papers, len(author), p=paper_chances)
    keys = np.unique((author * graph.n_papers + paper)[~whole.has_read(author, paper)])
    author, paper = np.array(np.divmod(keys, graph.n_papers), np.int32)
    sample = Block(author, paper)
    cuts = sample.starts[_BLOCK_AUTHORS:-1:_BLOCK_AUTHORS]
    return list(map(Block, np.split(author, cuts), np.split(paper, cuts))) if len(sample) else []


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
