"""Scores that need no training, for data without references, or with too few to learn from."""

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.frontier import Asked
from citehop.models.audience.evidence import RETRIEVING, Evidence, Found

_LINK_WEIGHT = 0.03


def expertise(evidence: Evidence, found: Found, asked: Asked) -> ndarray:
    """The mean TF-IDF cosine of an author's three closest papers, and up to `_LINK_WEIGHT` for links in the graph.

    An author of fewer papers has cosines of 0 for the rest. Nothing is scaled by paper, so all scores are comparable.
    """
    closeness = evidence.closest_papers(found.papers, asked).mean(axis=0)
    links = np.zeros(len(closeness))
    for name, weight in RETRIEVING.items():
        if not name.startswith("text"):
            links += weight * found.signals[name].at(asked)
    return closeness + _LINK_WEIGHT * links / (1 + links)
