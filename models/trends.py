"""What is being cited now on an author's subject, whether or not any path leads there from the author."""

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array

from citehop.engine.dense.dots import cross_dots, pair_dots
from citehop.engine.dense.ratios import ratio
from citehop.engine.simd.lanes import padded
from citehop.engine.sparse.csr import binary, column_degrees, row_degrees
from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.matrix import Matrix, thinned
from citehop.models.career import recency_of
from citehop.models.draws import lots, weighted_sample
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import unit_rows
from citehop.schemas.graph import Block, Graph

SHARPNESSES = {"broad": 4, "narrow": 10}  # a paper with the cosine c to the author's subject counts exp(this × c)
_REFERENCES_SHARE = 0.3  # of each paper that the author cites in their subject, beside their own papers
_SAMPLED, _MOST_CITERS = 1024, 100


class Trends:
    """A paper's *pull* on an author is its recency times its likeness to their subject, over the usual likeness."""

    def __init__(self, graph: Graph, half_life: float, seed: int) -> None:
        wrote, cites = binary(graph.wrote), binary(graph.cites)
        is_written = column_degrees(wrote) > 0
        self._content = padded(unit_content(graph, centred=True))
        self._recency = recency_of(graph, half_life) * is_written
        self._own, self._cites = Matrix(wrote).scaled(columns=self._recency).to_scipy(), cites
        paper_lots = lots(graph, "paper", seed, "trends")
        self._usual = weighted_sample(paper_lots, self._recency, min(_SAMPLED, max(int(is_written.sum()), 1)))
        # Each stands for an equal share of the undrawn papers' recency, unless it is so recent as to be drawn for sure.
        drawn = self._recency[self._usual]
        self._usual_weights = np.maximum(drawn, (self._recency.sum() - drawn.sum()) / _SAMPLED)
        citers = Matrix(cites).T.scaled(columns=self._recency).to_scipy()
        self._citers = Matrix(thinned(citers, _MOST_CITERS, paper_lots), weighted=True)
        self._momentum = self._recency @ cites

        latest = self._recency**2
        rush = latest @ cites
        fashion = unit_rows(csr_array(latest[None]) @ self._content)
        self._of_paper = {
            "rush": rush,
            "rate": rush / np.maximum(1 - latest, 0.2),
            "references": cites @ rush / (row_degrees(cites) + 1),
            "fashion": cross_dots(fashion, self._content, np.zeros(1, int), np.arange(graph.n_papers))[0],
        }

    def describe(self, block: Block) -> dict[str, ndarray]:
        own = self._own[block.authors]
        subjects = unit_rows((own + _REFERENCES_SHARE * (own @ self._cites)).sorted_indices() @ self._content)
        every = np.arange(len(subjects))
        person = every.repeat(np.diff(block.starts))
        citers = Frontier.start(self._citers, block.paper)
        to_citers = pair_dots(subjects, self._content, citers.each(person), citers.nodes)
        to_paper = pair_dots(subjects, self._content, person, block.paper)
        to_usual = cross_dots(subjects, self._content, every, self._usual)
        columns = {}
        for name, sharpness in SHARPNESSES.items():
            weights = self._usual_weights
            usual = ratio((np.exp(sharpness * to_usual) * weights).sum(axis=1), weights.sum())[person]
            cited = ratio(citers.with_values(citers.values * np.exp(sharpness * to_citers)).reduce(np.add), usual)
            columns[f"{name}_pull"] = ratio(self._recency[block.paper] * np.exp(sharpness * to_paper), usual)
            columns[f"{name}_cited"] = cited / max(self._recency.sum(), 1)
            columns[f"{name}_cited_share"] = cited / (self._momentum[block.paper] + 1)
        return columns | {name: values[block.paper] for name, values in self._of_paper.items()}
