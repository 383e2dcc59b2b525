"""Why an author is in a paper's audience, in one line."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray

from citehop.engine.sparse.csr import entries
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.paths import matrix_of
from citehop.models.audience.evidence import Evidence, Found

_CLOSE = 0.1  # the cosine from which a paper may be called close in text
_PHRASES_SHOWN = 3
_TITLE_SHOWN = 60  # characters

Titles = Callable[[ndarray], Sequence[str | None]]
"""From papers' indices to their titles."""


def reasons(evidence: Evidence, found: Found, asked: Asked, titles: Titles, *, are_citations: bool) -> list[str]:
    """A line for each asked author. Every count is of edges that the graph has."""
    graph, papers = evidence.graph, found.papers
    to_readers, to_writers, to_coauthors = (matrix_of(graph, symbol) for symbol in ("R.T", "W.T", "S"))
    reads, read = ("cites", "cited") if are_citations else ("read", "read")
    text = found.near["text"]
    close = text.with_values(text.values >= _CLOSE**2)
    teams_papers = papers.teams.hop(matrix_of(graph, "W")).without(papers.indices)
    counted = [
        (f"{reads} it already", papers.selves, to_readers),
        ("wrote {n} of its references", papers.references, to_writers),
        (f"{reads} {{n}} of its references", papers.references, to_readers),
        ("works with {n} of its authors", papers.teams, to_coauthors),
        (f"works with {{n}} who {read} it", found.readers, to_coauthors),
        (f"{reads} {{n}} paper{{s}} by its authors", teams_papers, to_readers),
        (f"{reads} {{n}} paper{{s}} close in text", close, to_readers),
        (f"{reads} {{n}} paper{{s}} {read} by its readers", found.near["coread"], to_readers),
        ("wrote {n} paper{s} with references in common", found.near["coupled"], to_writers),
        (f"{reads} {{n}} paper{{s}} that cite it", found.near["citers"], to_readers),
    ]
    said = [[line] if line else [] for line in _own_papers(evidence, found, asked, titles)]
    for phrase, nodes, matrix in counted:
        counts = _marks(nodes).pull(matrix, asked) if len(nodes.nodes) else np.zeros(0)
        for position in np.flatnonzero(counts).tolist():
            if len(said[position]) < _PHRASES_SHOWN:
                count = int(counts[position])
                said[position].append(phrase.format(n=f"{count:,}", s="s" * (count != 1)))
    return ["; ".join(phrases) or "no close link to it" for phrases in said]


def _marks(front: Frontier) -> Frontier:
    return front.with_values(front.values > 0)


def _own_papers(evidence: Evidence, found: Found, asked: Asked, titles: Titles) -> list[str]:
    """For each author, a phrase on their papers that are close in text; empty if there is none."""
    position, written = entries(evidence.graph.wrote, asked.targets)
    cosines = evidence.text.at(found.papers.words, asked.rows[position], written)
    is_close = cosines >= _CLOSE
    closest_first = np.argsort(-cosines[is_close], kind="stable")
    position, written = position[is_close][closest_first], written[is_close][closest_first]
    authors, first, counts = np.unique(position, return_index=True, return_counts=True)
    phrases = [""] * len(asked.targets)
    for author, count, title in zip(authors.tolist(), counts.tolist(), titles(written[first]), strict=True):
        title = title or "a paper"
        shown = title if len(title) <= _TITLE_SHOWN else f"{title[:_TITLE_SHOWN].rstrip()}…"
        phrases[author] = f"wrote “{shown}”" + (f" and {count - 1:,} more" if count > 1 else "") + ", close in text"
    return phrases
