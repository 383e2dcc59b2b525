"""Telling that a relation echoes the graph, as a list of authors' tags does that was made from what they read.

No snapshot can take a hidden read out of such a list, so the list would tell the label.
"""

import numpy as np
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import row_degrees

_SAMPLED_ROWS = 2000
_LEAST_EVIDENCE = 20  # edges that chance would leave unexplained
_MOST_UNEXPLAINED = 0.05  # of those; a list that was made a little earlier or later has a few


def is_echo(edges: csr_array, neighbours: csr_array, theirs: csr_array) -> bool:
    """Whether nearly all `edges` of a row are among `theirs`, those of its `neighbours`, and not by chance.

    Chance is measured by giving each row the edges of another.
    """
    candidates = np.flatnonzero((row_degrees(edges) > 0) & (row_degrees(neighbours) > 0))
    rows = np.random.default_rng(0).permutation(candidates)[:_SAMPLED_ROWS]
    reached = neighbours[rows] @ theirs

    def unexplained(some: csr_array) -> int:
        return int(some.nnz - some.multiply(reached).count_nonzero())

    by_chance = unexplained(edges[np.roll(rows, 1)])
    return by_chance >= _LEAST_EVIDENCE and unexplained(edges[rows]) <= _MOST_UNEXPLAINED * by_chance
