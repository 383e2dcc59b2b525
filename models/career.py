"""What authors wrote and when, with a paper counting for less the older it is."""

import numpy as np
from numpy import ndarray
from scipy.sparse import diags_array

from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.models.embeddings.interface import unit_rows
from citehop.schemas.graph import Block, Graph


def recency_of(graph: Graph, half_life: float) -> ndarray:
    """For each paper, a weight that halves every `half_life` years. An undated paper counts half."""
    half_lives = np.nan_to_num(np.clip(_ages(graph) / half_life, 0, 20), nan=1)
    return (0.5**half_lives).astype(np.float32)


def _years(graph: Graph) -> ndarray:
    return np.full(graph.n_papers, np.nan, np.float32) if graph.years is None else graph.years


def _ages(graph: Graph) -> ndarray:
    # The present is where the snapshot's papers end, not where the dataset's do.
    years = _years(graph)
    return np.fmax.reduce(years[column_degrees(graph.wrote) > 0], initial=np.nan) - years


class Careers:
    def __init__(self, graph: Graph, half_life: float) -> None:
        wrote, self._cites = binary(graph.wrote), binary(graph.cites)
        team = column_degrees(graph.wrote)
        self._years, age = _years(graph), _ages(graph)
        self.recency = recency_of(graph, half_life)
        self._recent = wrote @ diags_array(self.recency)
        self._papers, self._activity = row_degrees(wrote), wrote @ self.recency
        self._latest = np.full(graph.n_authors, np.nan, np.float32)
        author, paper = wrote.tocoo().coords
        np.fmax.at(self._latest, author, self._years[paper])
        momentum = self.recency @ self._cites  # a paper's citations, each weighed by how recent it is
        author_momentum = ratio(wrote @ momentum, self._papers)
        self.of_paper = {
            "paper_age": age,
            "paper_momentum": momentum,
            "paper_momentum_share": ratio(momentum, column_degrees(graph.cites)),
            "paper_team": team,
            "paper_team_momentum": ratio(author_momentum @ wrote, team),
        }
        self._content = np.zeros((graph.n_papers, 1), np.float32) if graph.content is None else unit_rows(graph.content)

    def describe(self, block: Block) -> dict[str, ndarray]:
        """The columns of the view `career` that are no paths."""
        own, content = self._recent[block.authors], self._content
        # Two tastes for each author: the content of their own papers, and that of the papers which those cite.
        tastes = np.stack([unit_rows(own @ content), unit_rows(own @ self._cites @ content)], axis=1)
        cosines = np.empty((2, len(block)), np.float32)
        for taste, (_, keys) in zip(tastes, block.by_author(), strict=True):
            cosines[:, keys] = (content[block.paper[keys]] * taste[:, None]).sum(axis=2)
        return {
            "career_content": cosines[0],
            "career_content_cited": cosines[1],
            "career_papers": self._papers[block.author],
            "career_activity": self._activity[block.author],
            "career_gap": self._latest[block.author] - self._years[block.paper],
            **{name: column[block.paper] for name, column in self.of_paper.items()},
        }
