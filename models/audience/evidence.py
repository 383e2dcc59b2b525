"""What links a paper to each author: the few hundred authors worth ranking, and their features.

A paper has several *neighbourhoods* of other papers, such as its references or the papers nearest in text. Each leads
to authors by several *routes*, such as who wrote those papers and who has cited them lately. A *signal* is one
neighbourhood by one route. All are sparse hops, so a paper costs the same in a catalogue of any size.
"""

from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.dense.runs import three_largest
from citehop.engine.sparse.csr import entries, linked_papers
from citehop.engine.sparse.frontier import Asked, Frontier
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.retrieval import fuse
from citehop.models.audience.activity import Activity
from citehop.models.audience.papers import Papers, index_of
from citehop.models.profiles import Profile
from citehop.models.wordindex import WordIndex
from citehop.schemas.graph import UNKNOWN, Graph

_NEIGHBOURS = 100  # papers in a neighbourhood
_BUSY_SHARE = 8  # one candidate in this many is there for being active
# Different papers seldom pass a cosine of 0.5, even by one team. In a few words they may agree by chance.
_COSINE_OF_COPY, _WORDS_OF_COPY = 0.7, 12
# The signals that find candidates, and their weights.
RETRIEVING = {
    "text_wrote_lately": 1.0,
    "text_read_lately": 1.0,
    "cited_read_lately": 1.0,
    "references_wrote_lately": 0.5,
    "coupled_wrote_lately": 1.0,
    "coupled_read": 0.5,
    "own_wrote_lately": 1.0,
    "own_read_lately": 0.7,
    "coread_read": 1.0,
    "coread_wrote_lately": 0.3,
    "citers_read": 0.5,
    "readers_coauthors": 1.0,
    "team_coauthors": 0.3,
}


class Found(NamedTuple):
    """A row for each paper of a batch."""

    papers: Papers
    near: dict[str, Frontier]  # the neighbourhoods, over papers
    signals: dict[str, Frontier]  # over authors
    readers: Frontier  # who has read the paper already

    @property
    def has_evidence(self) -> ndarray:
        return np.diff(np.sum([front.starts for front in (self.readers, *self.signals.values())], axis=0)) > 0


class Evidence:
    """Of one snapshot. Calls may come from several threads."""

    def __init__(self, graph: Graph, index: WordIndex) -> None:
        self.graph, self.index, self.activity = graph, index, Activity(graph)
        self._reads, self._wrote, self._cites, self._coauthors = (matrix_of(graph, symbol) for symbol in "RWCS")
        reads, wrote, cites = self._reads, self._wrote, self._cites
        # The index holds papers of the snapshot's future too, which must not weigh on its words.
        self.text = index.tfidf(among=linked_papers(graph)).prepared()

        recency, rarity = self.activity.recency, (reads.T.degrees + 1) ** -0.5
        self._rarity = rarity
        self._to_late_writers = wrote.T.scaled(rows=recency)
        self._to_late_papers = wrote.scaled(columns=recency)
        self._to_readers = reads.T.scaled(rows=rarity)
        self._to_late_citers = cites.T.scaled(rows=rarity)
        self._to_coupled = cites.T.scaled(rows=(cites.T.degrees + 1) ** -0.25, columns=(cites.degrees + 1) ** -0.5)
        self._to_coread = reads.scaled(rows=(reads.degrees + 1) ** -0.5, columns=rarity)
        self._to_references = cites.normalised(0.5, 0.25)
        self._to_citers = cites.T.normalised(0.5, 0.25)
        self._to_coauthors = self._coauthors.normalised(0.5, 0.5)

    def profile(self, paper: int) -> Profile:
        """A paper of the snapshot."""
        return Profile.drafting(self.graph, "", _row(self._wrote.T, paper), _row(self._cites, paper), paper=paper)

    def readers_of(self, profile: Profile) -> ndarray:
        """Who has read the paper already."""
        return _row(self._reads.T, index_of(profile))

    def search(self, papers: Papers) -> Found:
        readers = papers.selves.hop(self._reads.T)
        near = self._neighbourhoods(papers, readers)
        signals = {}
        for name, neighbours in near.items():
            signals[f"{name}_wrote"] = neighbours.hop(self._wrote.T, 0)
            signals[f"{name}_wrote_lately"] = neighbours.hop(self._to_late_writers, 0)
            signals[f"{name}_read"] = neighbours.hop(self._to_readers, 0)
            signals[f"{name}_read_lately"] = self._late_readers(neighbours)
        signals["team_coauthors"] = papers.teams.hop(self._to_coauthors)
        signals["team_circle"] = papers.teams.hop(self._to_coauthors, _NEIGHBOURS).hop(self._to_coauthors, 0)
        signals["readers_coauthors"] = readers.hop(self._to_coauthors)
        return Found(papers, near, signals, readers)

    def copies(self, found: Found, number: int) -> ndarray:
        """The papers with nearly the same text as one of the batch: its preprint under another title, say."""
        words = found.papers.words.indptr
        if words[number + 1] - words[number] < _WORDS_OF_COPY:
            return np.zeros(0, np.int32)
        nearest = found.near["text"].row(number)  # whose values are squared cosines
        return nearest.nodes[nearest.values >= _COSINE_OF_COPY**2].astype(np.int32)

    def writers_of(self, papers: Sequence[int]) -> ndarray:
        return np.concatenate([np.zeros(0, np.int32), *(_row(self._wrote.T, paper) for paper in papers)])

    def candidates(
        self, found: Found, count: int, banned: Sequence[ndarray], allowed: ndarray | None = None
    ) -> list[ndarray]:
        """For each paper, up to `count` authors outside its `banned` ones, where the mask `allowed` holds."""
        busiest = self.activity.busiest
        if allowed is not None:
            busiest = busiest[allowed[busiest]]
        weights = np.array(list(RETRIEVING.values()))
        sources = [found.signals[name] for name in RETRIEVING]
        lists = []
        for number, left_out in enumerate(banned):
            blend, _ = fuse([source.row(number) for source in sources], weights, left_out)
            if allowed is not None:
                is_allowed = allowed[blend.nodes]
                blend = Frontier.of(blend.nodes[is_allowed], blend.values[is_allowed], blend.width)
            _, authors, scores = blend.top(count).rows
            authors = authors[np.lexsort((authors, -scores))[: count - count // _BUSY_SHARE]]
            busy = busiest[: count + len(left_out)]
            busy = busy[~np.isin(busy, np.r_[authors, left_out])]
            lists.append(np.r_[authors, busy[: count - len(authors)]])
        return lists

    def features(self, found: Found, asked: Asked) -> dict[str, ndarray]:
        """By name, a value for each asked author. None depends on who else is asked about."""
        rows, authors = asked.rows, asked.targets
        columns = dict(zip(self.activity.columns, self.activity.table[authors].T, strict=True))
        sizes = {"wrote": "papers", "wrote_lately": "late_papers", "read": "reads", "read_lately": "late_reads"}
        for name, signal in found.signals.items():
            values = columns[name] = signal.at(asked)
            if size := sizes.get(name.partition("_")[2]):
                columns[f"{name}_share"] = values / (columns[size] + 1)
        closest = self.closest_papers(found.papers, asked)
        columns |= {"closest_paper": closest[0], "closest_papers": closest.mean(axis=0)}
        return columns | {name: values[rows] for name, values in self._of_papers(found).items()}

    def closest_papers(self, papers: Papers, asked: Asked) -> ndarray:
        """As (3, asked), the TF-IDF cosines of each author's three papers that are closest to the paper."""
        position, written = entries(self.graph.wrote, asked.targets)
        cosines = self.text.at(papers.words, asked.rows[position], written)
        starts = np.r_[0, self._wrote.degrees[asked.targets].cumsum(dtype=np.int64)]
        return three_largest(starts, cosines)

    def _neighbourhoods(self, papers: Papers, readers: Frontier) -> dict[str, Frontier]:
        nearest = self.text.nearest(papers.words, _NEIGHBOURS)
        starts, nodes = nearest.indptr.astype(np.int64), nearest.indices.astype(np.uint32)
        text = Frontier(starts, nodes, np.square(nearest.data), self.graph.n_papers, 0, True).without(papers.indices)
        references = papers.references
        sizes = references.each(np.diff(references.starts))
        coupled = references.with_values(sizes**-0.5).hop(self._to_coupled, _NEIGHBOURS)
        coupled = coupled.without(papers.indices).map(np.square)
        own = papers.teams.hop(self._to_late_papers, _NEIGHBOURS).without(papers.indices)
        coread = readers.with_values(readers.each(self._rarity[papers.indices])).hop(self._to_coread, _NEIGHBOURS)
        citers = papers.selves.hop(self._cites.T, _NEIGHBOURS)
        # What these cite, and what cites them, marks out the field more widely than any one of them does.
        kin = _joined([(text, 1), (references, 1), (coupled, 1), (own, 0.5), (citers, 1)])
        return {
            "text": text,
            "cited": kin.hop(self._to_references, 3 * _NEIGHBOURS).without(papers.indices),
            "citing": kin.hop(self._to_citers, 3 * _NEIGHBOURS).without(papers.indices),
            "references": references,
            "coupled": coupled,
            "own": own,
            "citers": citers,
            "coread": coread.without(papers.indices).map(np.square),
        }

    def _late_readers(self, papers: Frontier) -> Frontier:
        if self.activity.late_reads is not None:
            return papers.with_values(papers.values * self._rarity[papers.nodes]).hop(self.activity.late_reads, 0)
        return papers.hop(self._to_late_citers, 0).hop(self._to_late_writers)

    def _of_papers(self, found: Found) -> dict[str, ndarray]:
        """What makes a paper likely to be read by anybody."""
        papers, activity = found.papers, self.activity
        teams, references = papers.teams, papers.references
        citers = found.near["citers"]

        def over_team(column: str) -> ndarray:
            return teams.with_values(activity.columns[column][teams.nodes]).reduce(np.maximum)

        return {
            "paper_is_draft": papers.indices == UNKNOWN,
            "paper_age": activity.ages[papers.indices],
            "paper_readers": self._reads.T.degrees[papers.indices],
            "paper_late_citers": citers.with_values(activity.recency[citers.nodes]).reduce(np.add),
            "paper_words": np.diff(papers.words.indptr),
            "paper_references": np.diff(references.starts),
            "paper_late_references": references.with_values(activity.recency[references.nodes]).reduce(np.add),
            "team_size": np.diff(teams.starts),
            "team_citations": over_team("late_citations"),
            "team_papers": over_team("late_papers"),
            "nearest_text": found.near["text"].reduce(np.maximum),
        }


def _joined(weighted: Sequence[tuple[Frontier, float]]) -> Frontier:
    """Each row with the entries of all the frontiers, those of each summing to its weight. A node may repeat."""
    shares = []
    for front, weight in weighted:
        sums = np.maximum(front.each(front.reduce(np.add)), 1e-20)
        shares.append(front.with_values(weight * front.values / sums))
    return reduce(Frontier.plus, shares)._replace(top_k=0, bounded=True)


def _row(matrix: Matrix, node: int) -> ndarray:
    indptr, indices, _ = matrix.rows
    return indices[indptr[node] : indptr[node + 1]].view(np.int32)
