"""Cross-fitting: a labelled set that would hide much of the graph is dealt into groups, which each hide only their own.

Nothing here reads a label, so no label can shape a snapshot.

## Cross-fitting

A labelled set that would hide over {MOST_HIDDEN_WHOLE:%} of the reads, such as the train file that the reads came from,
is dealt into up to {_MOST_GROUPS} groups. Each group sees the graph without its own rows, which is about
{HIDDEN_BY_GROUP:%} smaller. So the features cost as much as that many holdouts. The reads that one citing paper makes
share a group. A set with fewer than {FEWEST_READS} reads among its pairs stays in one piece.

Labels play no part in the dealing. The groups are alike in size and in their share of reads, or trees could tell a
row's group from the size of its graph, and its label from its group.

In a cross-fitted bibliography, trees could recognise an author and notice that one of their papers is hidden. So each
author keeps to one fold in training.
"""

from math import ceil

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.featurestore.relations import Relations

MOST_HIDDEN_WHOLE = 0.25
"""A set that hides no more than this share of the reads stays in one piece."""

HIDDEN_BY_GROUP = 0.1  # as much as a drawn holdout hides
_MOST_GROUPS = 20
FEWEST_READS = 100


def is_large(relations: Relations, pairs: csr_array) -> bool:
    """Whether hiding these pairs at once would leave too little of the graph."""
    reads_among_pairs = relations.all_reads().multiply(pairs).count_nonzero()
    return reads_among_pairs >= FEWEST_READS and _hidden_share(relations, pairs) > MOST_HIDDEN_WHOLE


def count_groups(relations: Relations, pairs: csr_array) -> int:
    if not is_large(relations, pairs):
        return 1
    count = ceil(_hidden_share(relations, pairs) / HIDDEN_BY_GROUP)
    # A pair that several papers make hides them all, so a bibliography's groups overlap and must be smaller.
    hidden_by_first = _hidden_share(relations, pairs_of_group(relations, pairs, 0, count))
    return min(max(count, round(count * hidden_by_first / HIDDEN_BY_GROUP)), _MOST_GROUPS)


def pairs_of_group(relations: Relations, pairs: csr_array, group: int, count: int) -> csr_array:
    own = deal(relations, pairs, count) == group
    author, paper = pairs.tocoo().coords
    return csr_array((pairs.data[own], (author[own], paper[own])), shape=pairs.shape)


def deal(relations: Relations, pairs: csr_array, count: int) -> ndarray:
    """The group of each entry of `pairs`.

    The groups are alike in how much they hide and in their share of reads. Otherwise trees could tell a row's group
    from the size of its graph, and its label from its group.
    """
    rng = np.random.default_rng(0)
    author, paper = pairs.tocoo().coords
    is_read = relations.all_reads()[author, paper] != 0
    citing = _citing_paper(relations, pairs)[is_read]

    # The reads that one paper makes go together, since hiding one hides them all. Any other read goes alone.
    alone = -1 - np.arange(len(citing))
    units, unit_of_read, rows = np.unique(np.where(citing > 0, citing, alone), return_inverse=True, return_counts=True)
    reads_made = (column_degrees(relations.wrote) * row_degrees(relations.cites))[np.maximum(units, 0)]
    largest_first = np.lexsort((rng.random(len(units)), -reads_made, -rows))
    there_and_back = np.r_[np.arange(count), np.arange(count)[::-1]]
    group_of_unit = np.empty(len(units), np.int8)
    group_of_unit[largest_first] = np.resize(there_and_back, len(units))

    groups = np.empty(pairs.nnz, np.int8)
    groups[is_read] = group_of_unit[unit_of_read]
    # The other pairs hide nothing. Each group gets its share of them.
    others = rng.permutation(np.flatnonzero(~is_read))
    evenly_spaced = np.arange(len(others)) * is_read.sum() // max(len(others), 1)
    groups[others] = np.sort(groups[is_read])[evenly_spaced]
    return groups


def _citing_paper(relations: Relations, pairs: csr_array) -> ndarray:
    """For each entry of `pairs`, one paper that makes it, or 0."""
    found = np.zeros(pairs.nnz, np.int64)
    author, citing, cited = relations.citations_behind(pairs)
    if len(citing):
        positions = csr_array((np.arange(pairs.nnz), pairs.indices, pairs.indptr), shape=pairs.shape)
        np.maximum.at(found, positions[author, cited], citing)
    return found


def _hidden_share(relations: Relations, pairs: csr_array) -> float:
    left = relations.without_given(pairs).without_citing_papers(pairs)
    return float(1 - left.all_reads().nnz / relations.all_reads().nnz)
