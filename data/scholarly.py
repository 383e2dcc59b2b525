"""A generated scholarly graph of any size: topics, time order, preferential citation, teams, content and titles."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv as pa_csv
from numpy import ndarray
from numpy.random import Generator
from scipy.sparse import csr_array, triu

FIRST_YEAR, YEARS = 1995, 30
_PAPERS_PER_TOPIC, _TOPICS_PER_FIELD, _TEAM = 400, 8, 4
QUALITIES = ("Sparse", "Robust", "Seasonal", "Coupled", "Adaptive", "Regional", "Stochastic", "Long-term")
METHODS = ("models", "estimates", "observations", "simulations", "inversions", "surveys", "bounds", "records")
PLACES = ("alpine", "coastal", "polar", "tropical", "urban", "deep-sea", "volcanic", "desert", "boreal", "lunar")
SUBJECTS = ("erosion", "aquifers", "aerosols", "glaciers", "faults", "soils", "currents", "sediments", "storms")


@dataclass(frozen=True)
class ScholarlyGraph:
    """Ids count from 0, and papers are in time order. Each relation is an array of distinct (from, to) rows."""

    n_authors: int
    topic: ndarray
    year: ndarray
    wrote: ndarray
    cites: ndarray
    coauthors: ndarray
    reads: ndarray  # what an author's papers cite, and some browsing around that
    seed: int

    @property
    def n_papers(self) -> int:
        return len(self.topic)

    def content(self, dimensions: int = 32) -> ndarray:
        """A vector per paper: its field's, plus its topic's, plus noise."""
        rng = np.random.default_rng([self.seed, 1])
        centres = rng.standard_normal((2, self.topic.max() + 1, dimensions), np.float32)
        noise = rng.standard_normal((self.n_papers, dimensions), np.float32)
        return centres[0, self.topic // _TOPICS_PER_FIELD] + centres[1, self.topic] + 1.5 * noise

    def titles(self) -> list[str]:
        style = np.random.default_rng([self.seed, 2]).integers(len(QUALITIES), size=(self.n_papers, 2))
        return [
            f"{QUALITIES[quality]} {METHODS[method]} of {PLACES[topic % len(PLACES)]} "
            f"{SUBJECTS[topic // _TOPICS_PER_FIELD % len(SUBJECTS)]}"
            for (quality, method), topic in zip(style.tolist(), self.topic.tolist(), strict=True)
        ]

    def split(self, n_pairs: int) -> tuple[ndarray, ndarray, ndarray]:
        """Training reads; `n_pairs` to score, mixing training reads, withheld reads and random pairs; their labels."""
        rng = np.random.default_rng([self.seed, 3])
        shuffled = self.reads[rng.permutation(len(self.reads))]
        withheld = min(len(shuffled) // 4, n_pairs // 4)
        train = shuffled[withheld:]
        true = shuffled[: withheld + min(len(train), n_pairs // 8)]
        sizes = (self.n_authors, self.n_papers)
        pairs = np.r_[
            true, np.column_stack([rng.integers(size, size=n_pairs - len(true), dtype=np.int32) for size in sizes])
        ]
        pairs = pairs[rng.permutation(n_pairs)]
        return train, pairs, _matrix(self.reads, sizes)[pairs[:, 0], pairs[:, 1]] != 0

    def write_course_layout(self, folder: Path, n_pairs: int) -> ndarray:
        """Write the course's four files, and return the labels of the pairs to score."""
        train, pairs, labels = self.split(n_pairs)
        folder.mkdir(parents=True, exist_ok=True)
        files = {
            "bipartite_train": train,
            "bipartite_test": pairs,
            "paper_file": self.cites,
            "author_file": self.coauthors,
        }
        options = pa_csv.WriteOptions(include_header=False, delimiter=" ")
        for stem, edges in files.items():
            pa_csv.write_csv(pa.table(list(edges.T), ["from", "to"]), folder / f"{stem}_ann.txt", options)
        return labels


def generate(n_authors: int, n_papers: int, seed: int = 0) -> ScholarlyGraph:
    """With 12 papers to an author, an author reads about 90 papers and a paper cites about 4."""
    rng = np.random.default_rng(seed)
    n_topics = max(n_papers // _PAPERS_PER_TOPIC, _TOPICS_PER_FIELD)
    # Each year brings more papers than the one before.
    year = (np.sqrt(np.arange(n_papers) / n_papers) * YEARS).astype(np.int32)
    lead = _weighted(rng.lognormal(0, 0.8, n_authors), n_papers, rng)
    home = rng.integers(n_topics, size=n_authors // _TEAM + 1)
    topic = _nearby(home[lead // _TEAM], 0.3, n_topics, rng)
    cites = _citations(topic, year, n_topics, rng)

    # The tracked authors wrote only some of the papers: a lead, often a team-mate, now and then an outsider.
    own = np.flatnonzero(rng.random(n_papers) < 0.6)
    joint, visited = (own[rng.random(len(own)) < share] for share in (0.35, 0.02))
    mates = np.minimum(lead[joint] // _TEAM * _TEAM + rng.integers(_TEAM, size=len(joint)), n_authors - 1)
    writers = np.r_[lead[own], mates, rng.integers(n_authors, size=len(visited))]
    wrote = _matrix(np.column_stack([writers, np.r_[own, joint, visited]]), (n_authors, n_papers))

    citing = _matrix(cites, (n_papers, n_papers))
    cited = wrote @ citing
    browsed = _edges(cited @ citing)
    reads = cited + _matrix(browsed[rng.random(len(browsed)) < 0.3], cited.shape)
    coauthors = _edges(triu(wrote @ wrote.T, 1, format="csr"))
    return ScholarlyGraph(
        n_authors, topic, FIRST_YEAR + year, _edges(wrote), _edges(citing), coauthors, _edges(reads), seed
    )


def _citations(topic: ndarray, year: ndarray, n_topics: int, rng: Generator) -> ndarray:
    """Year by year, papers cite earlier ones near their topic, favouring the fit, the recent and the much cited."""
    fitness, received = rng.lognormal(0, 0.7, len(topic)), np.zeros(len(topic))
    by_topic = np.argsort(topic, kind="stable")
    bounds = np.searchsorted(topic[by_topic], np.arange(n_topics + 1))
    found = [np.zeros((0, 2), np.int64)]
    for now in np.unique(year)[1:]:
        appeal = np.where(year < now, fitness * (received + 2) ** 0.8 * 0.8 ** (now - year), 0)
        cumulative = np.r_[0, appeal[by_topic].cumsum()]
        new = np.flatnonzero(year == now)
        citing = np.repeat(new, rng.negative_binomial(2, 0.3, len(new)))
        wanted = _nearby(topic[citing], 0.2, n_topics, rng)
        low, high = cumulative[bounds[wanted]], cumulative[bounds[wanted + 1]]
        drawn = np.searchsorted(cumulative, low + rng.random(len(citing)) * (high - low), "right") - 1
        cited = by_topic[np.minimum(drawn, len(topic) - 1)]
        earlier = (high > low) & (year[cited] < now)
        found.append(np.column_stack([citing, cited])[earlier])
        received += np.bincount(cited[earlier], minlength=len(topic))
    return np.concatenate(found)


def _nearby(topic: ndarray, stray: float, n_topics: int, rng: Generator) -> ndarray:
    """The same topics, except that a share `stray` moves within the field and a few move anywhere."""
    chance = rng.random(len(topic))
    in_field = topic - topic % _TOPICS_PER_FIELD + rng.integers(_TOPICS_PER_FIELD, size=len(topic))
    moved = np.where(chance < stray / 5, rng.integers(n_topics, size=len(topic)), in_field % n_topics)
    return np.where(chance < stray, moved, topic)


def _weighted(weights: ndarray, count: int, rng: Generator) -> ndarray:
    return rng.choice(len(weights), count, p=weights / weights.sum())


def _matrix(edges: ndarray, shape: tuple[int, ...]) -> csr_array:
    return csr_array((np.ones(len(edges), np.float32), tuple(edges.T)), shape=shape)


def _edges(matrix: csr_array) -> ndarray:
    matrix.sort_indices()
    return np.column_stack(matrix.tocoo().coords).astype(np.int32)
