"""Strangers: authors and papers of which a snapshot knows nothing.

A node that exists only through a hidden edge is a stranger too, so among labelled rows "no edges" would mean positive.
Such rows are never trained on. A model learns about strangers from ordinary rows with one end masked.

## Strangers

A *stranger* is an author or paper of which a snapshot knows nothing: no edge, and no title, year or content of its own.
A node that exists only through a hidden read is one, and gets exactly the features of a made-up id. So "no edges" would
come to mean "positive".

- Holdouts have no row with a stranger. In your own sets such rows are scored, but neither trained on nor counted in the
  metrics. `export --training` leaves them out too, while a plain export and `Store.features` keep every row.
- The model learns about strangers from copies of ordinary rows with one end masked. An unknown author's score then
  follows the paper's popularity, and an unknown paper's the author's activity.
- A paper that has a title, a year or content but no edges is trained on, with its labels weighed to the usual
  proportion, so that its content decides.
- Negatives are often drawn among the ids that have reads. So in your own sets, positives with an end that has no reads
  are weighed down, until that end is no likelier than one with few.
- Models with point-in-time views know a node from its first event, and train on every row.
"""

from typing import NamedTuple

import numpy as np
from numpy import ndarray
from numpy.random import Generator

from citehop.engine.sparse.csr import linked, row_degrees
from citehop.schemas.graph import UNKNOWN, Graph

_MOST_MASKED = 4096  # rows for each end
_MOST_READS = 20_000  # of the authors whose papers are masked, since the engine's work goes by them
_FEWEST_AUTHORS = 128
_FEW = 0.2  # the share of rows with the fewest reads
_BOTH_MASKED_SHARE = 4


class Nodes(NamedTuple):
    """A mask of authors and one of papers."""

    authors: ndarray
    papers: ndarray

    def hold(self, author: ndarray, paper: ndarray) -> ndarray:
        """Whether both ends of each pair are among them."""
        return self.authors[author] & self.papers[paper]


class Masked(NamedTuple):
    """Copies of some rows, with `UNKNOWN` for one end or both."""

    origin: ndarray  # the row that each is a copy of
    author: ndarray
    paper: ndarray


def linked_nodes(graph: Graph) -> Nodes:
    """Those with an edge. One to a venue or a tag does not count, since only a known node may show such edges."""
    return Nodes(*linked(graph))


def known_nodes(graph: Graph) -> Nodes:
    """All but the strangers. A paper with no edges is still known by its title, year or content."""
    nodes = linked_nodes(graph)
    return nodes if graph.described is None else Nodes(nodes.authors, nodes.papers | graph.described)


def neutral_weights(labels: ndarray, weights: ndarray, is_stranger: ndarray, is_unlinked: ndarray) -> ndarray:
    """Weights under which having no edges says nothing about the label.

    Strangers' rows get 0. Those whose paper is known but unlinked get the other rows' share of positives.
    """
    neutral = np.where(is_stranger, 0.0, weights)
    usual = np.bincount(labels[~is_unlinked], neutral[~is_unlinked], minlength=2)
    neutral[is_unlinked] = _in_proportion(labels[is_unlinked], neutral[is_unlinked], usual)
    return neutral


def capped_for_no_reads(labels: ndarray, weights: ndarray, reads: ndarray) -> ndarray:
    """Weights under which an end with no `reads` in its snapshot is no likelier positive than one with few.

    People draw their negatives among the authors or papers that have reads. One whose only reads are hidden would
    then seem to be positive, and so would every real newcomer.
    """
    has_none, has_some = reads == 0, (reads > 0) & (weights > 0)
    if not has_some.any():
        return weights
    has_few = has_some & (reads <= np.quantile(reads[has_some], _FEW))
    negatives, positives = np.bincount(labels[has_none], weights[has_none], minlength=2)
    few_negatives, few_positives = np.bincount(labels[has_few], weights[has_few], minlength=2)
    if positives * few_negatives <= negatives * few_positives:
        return weights
    allowed_positives = negatives * few_positives / few_negatives
    return weights * np.where(has_none & (labels == 1), allowed_positives / positives, 1)


def even_across_sets(labels: ndarray, weights: ndarray, set_of_row: ndarray) -> ndarray:
    """Weights under which every set has the same share of positives."""
    usual, even = np.bincount(labels, weights, minlength=2), weights.copy()
    for number in np.unique(set_of_row):
        own = set_of_row == number
        even[own] = _in_proportion(labels[own], weights[own], usual)
    return even


def masked_weights(masked: Masked, labels: ndarray, weights: ndarray) -> ndarray:
    """The weights of the rows that were copied, evened out so that chance favours no label under any mask."""
    usual = np.bincount(labels, weights, minlength=2)
    labels, weights = labels[masked.origin], weights[masked.origin]
    kinds = 2 * (masked.author == UNKNOWN) + (masked.paper == UNKNOWN)
    for kind in np.unique(kinds):
        weights[kinds == kind] = _in_proportion(labels[kinds == kind], weights[kinds == kind], usual)
    return weights


def _in_proportion(labels: ndarray, weights: ndarray, usual: ndarray) -> ndarray:
    """Weigh down the label that is too common, until the two labels' totals are in the `usual` proportion."""
    if not usual.all():
        return weights
    plenty = np.bincount(labels, weights, minlength=2) / usual
    return weights * (plenty.min() / np.maximum(plenty, 1e-300))[labels]


def mask_rows(graph: Graph, author: ndarray, paper: ndarray, usable: ndarray, rng: Generator) -> Masked:
    """Mask some of the `usable` rows, chosen without regard to their labels."""
    rows = rng.permutation(np.flatnonzero(usable))
    size = min(len(rows) // 2, _MOST_MASKED)
    new_author = rows[:size]
    authors = rng.permutation(np.unique(author[rows]))
    reads_so_far = row_degrees(graph.reads)[authors].cumsum()
    some_authors = authors[: max(int(reads_so_far.searchsorted(_MOST_READS)), _FEWEST_AUTHORS)]
    new_paper = rng.permutation(rows[np.isin(author[rows], some_authors)])[:size]
    if graph.described is not None and graph.described.any():
        # A masked paper loses its content too. Many would teach that content does not count for a paper with no edges.
        new_paper = new_paper[: np.count_nonzero(~linked_nodes(graph).papers[paper[rows]])]
    both_new = rows[size:][: size // _BOTH_MASKED_SHARE]

    def unknown(some: ndarray) -> ndarray:
        return np.full(len(some), UNKNOWN)

    return Masked(
        origin=np.r_[new_author, new_paper, both_new],
        author=np.r_[unknown(new_author), author[new_paper], unknown(both_new)],
        paper=np.r_[paper[new_author], unknown(new_paper), unknown(both_new)],
    )
