"""Why a draft might cite a paper, in one line of counts that can be checked against the data."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.sparse.csr import entries
from citehop.models.profiles import Profile
from citehop.schemas.graph import Graph

_PHRASES_SHOWN = 2


class DraftReasons:
    """Calls may come from several threads."""

    def __init__(self, graph: Graph) -> None:
        self._graph, self._cited_by, self._written_by = graph, graph.cites.T.tocsr(), graph.wrote.T.tocsr()

    def summaries(self, draft: Profile, nearest: ndarray, papers: ndarray) -> list[str]:
        """A line for each of the papers. `nearest` are the papers that are closest to the draft in text."""
        graph = self._graph
        own = entries(graph.wrote, draft.team)[1]
        citing_references = entries(self._cited_by, draft.reads)[1]
        close = "close in text" if draft.text else "close in text to its references"
        # In the order that a line names them.
        counts = {
            close: np.isin(papers, nearest),
            "cited by {n} paper{s} " + close: _links(self._cited_by, papers, nearest),
            "written by {n} of its authors": _links(self._written_by, papers, draft.team),
            "cited beside its references in {n} paper{s}": _links(self._cited_by, papers, citing_references),
            "cited in {n} paper{s} by its authors": _links(self._cited_by, papers, own),
            "cited by {n} of its references": _links(self._cited_by, papers, draft.reads),
            "cites {n} of its references": _links(graph.cites, papers, draft.reads),
            "written by {n} of its authors' co-authors": _links(self._written_by, papers, draft.coauthors),
            "cites {n} paper{s} " + close: _links(graph.cites, papers, nearest),
        }
        citations = self._cited_by.indptr[papers + 1] - self._cited_by.indptr[papers]
        lines = []
        for of_paper, cited in zip(np.column_stack(list(counts.values())).tolist(), citations.tolist(), strict=True):
            found = [(phrase, count) for phrase, count in zip(counts, of_paper, strict=True) if count]
            unlinked = "no close link to the draft; {n} citation{s}" if cited else "no close link to the draft"
            shown = found[:_PHRASES_SHOWN] or [(unlinked, cited)]
            lines.append("; ".join(phrase.format(n=f"{count:,}", s="s" * (count != 1)) for phrase, count in shown))
        return lines


def _links(matrix: csr_array, papers: ndarray, among: ndarray) -> ndarray:
    """For each paper, how many entries of its row are `among` these."""
    if not len(among):
        return np.zeros(len(papers), int)
    position, linked = entries(matrix, papers)
    return np.bincount(position[np.isin(linked, among)], minlength=len(papers))
