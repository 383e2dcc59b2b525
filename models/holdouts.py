"""Drawing labelled pairs from a graph: reads to hide, and non-edges to set against them."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import binary, column_degrees, only_columns, only_rows, row_degrees
from citehop.models.non_edges import Chances, draw_non_edges, end_chances, octaves
from citehop.models.positives import Hidden, disjoint_shares, reads_outside
from citehop.models.strangers import known_nodes, linked_nodes
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import Graph
from citehop.schemas.training import HoldoutConfig

Pairs = tuple[ndarray, ndarray]

_NO_NON_EDGES = "Nearly every author has read every paper, so there are no non-edges to train against."


class Holdout(NamedTuple):
    author: ndarray
    paper: ndarray
    label: ndarray


def draw_holdouts(
    graph: Graph, config: HoldoutConfig, *, derived: bool, also_true: csr_array | None = None
) -> list[Holdout]:
    """Disjoint holdouts, each with as many non-edges as reads. No non-edge is in `also_true` either.

    No row has a stranger for an end: a read that would leave one stays in the graph.
    """
    if config.holdout_share * (config.holdouts or 1) > 1:
        raise ConfigError(f"{config.holdouts} disjoint holdouts of {config.holdout_share:.0%} do not fit in the graph.")
    rng = np.random.default_rng(config.seed)
    by_row = config.protocol == "rows" and not derived
    shares = disjoint_shares(graph, config.holdout_share, rng, derived=derived, by_row=by_row)
    true = binary(graph.reads) if also_true is None else binary(graph.reads) + also_true
    used = csr_array(true.shape, dtype=np.float32)
    holdouts: list[Holdout] = []
    while not config.is_enough([len(holdout.label) for holdout in holdouts]):
        hidden = next(shares)
        left = _left_by(graph, hidden, by_row=by_row)
        positives = _positives(left, hidden)
        negatives = _negatives(left, positives, config.hard_negatives, true + used, rng)
        if len(negatives[0]) < len(positives[0]) and used.nnz:
            # A nearly full catalogue has too few non-edges for each holdout to have its own.
            negatives = _negatives(left, positives, config.hard_negatives, true, rng)
        if len(positives[0]) and not len(negatives[0]):
            raise InputError(_NO_NON_EDGES)
        used = used + csr_array((np.ones(len(negatives[0]), np.float32), negatives), shape=used.shape)
        holdouts.append(_shuffled(positives, negatives, rng))
    return holdouts


def later_reads(past: Graph, later: csr_array, true: csr_array, hard_share: float, rng: Generator) -> Holdout:
    """The reads that are new in `later` and whose ends the `past` knows, with as many pairs that are never `true`."""
    positives = _positives(past, Hidden(binary(reads_outside(later, past.reads)), np.zeros(0, np.int64)))
    negatives = _negatives(past, positives, hard_share, true, rng)
    if len(positives[0]) and not len(negatives[0]):
        raise InputError(_NO_NON_EDGES)
    return _shuffled(positives, negatives, rng)


def _shuffled(positives: Pairs, negatives: Pairs, rng: Generator) -> Holdout:
    label = np.repeat(np.array([1, 0], np.int8), [len(positives[0]), len(negatives[0])])
    order = rng.permutation(len(label))
    author, paper = (np.concatenate(side)[order] for side in zip(positives, negatives, strict=True))
    return Holdout(author, paper, label[order])


def _left_by(graph: Graph, hidden: Hidden, *, by_row: bool) -> Graph:
    """The graph without what is hidden, so far as it tells who still has an edge."""
    kept = np.ones(graph.n_papers, bool)
    kept[hidden.papers] = False
    reads = graph.reads - hidden.reads if by_row else reads_outside(graph.reads, hidden.reads)
    wrote, cites = only_columns(graph.wrote, kept), only_rows(graph.cites, kept)
    # Co-authors may come from the hidden papers, so an author who wrote no others has none left.
    keeps_coauthors = (row_degrees(graph.wrote) == 0) | (wrote.sum(axis=1) > 0)
    coauthors = only_rows(graph.coauthors, keeps_coauthors)
    for matrix in (reads, wrote, cites, coauthors):
        matrix.eliminate_zeros()
    return replace(graph, reads=reads, wrote=wrote, cites=cites, coauthors=coauthors)


def _positives(left: Graph, hidden: Hidden) -> Pairs:
    author, paper = (side.repeat(hidden.reads.data.astype(np.int64)) for side in hidden.reads.tocoo().coords)
    is_known = known_nodes(left).hold(author, paper)
    return author[is_known], paper[is_known]


def _negatives(left: Graph, positives: Pairs, hard_share: float, taken: csr_array, rng: Generator) -> Pairs:
    """As many non-edges as positives, both among the papers that have edges and among those that have none."""
    author, paper = positives
    if not len(author):
        return positives
    linked = linked_nodes(left)
    reads, readers = row_degrees(left.reads), column_degrees(left.reads)
    authors = end_chances(linked.authors, reads, octaves(reads[author]))
    is_linked, found = linked.papers[paper], []
    if is_linked.any():
        papers = end_chances(linked.papers, readers, octaves(readers[paper[is_linked]]))
        found.append(draw_non_edges(left, int(is_linked.sum()), hard_share, Chances(authors, papers), taken, rng))
    if len(unlinked := paper[~is_linked]):
        papers = np.bincount(unlinked, minlength=left.n_papers) / len(unlinked)
        found.append(draw_non_edges(left, len(unlinked), 0, Chances(authors, papers), taken, rng))
    author, paper = (np.concatenate(side) for side in zip(*found, strict=True))
    return author, paper
