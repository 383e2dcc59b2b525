"""Long random walks from an author's reads, each divided by the degree of the paper that it reaches.

Dividing by the degree compares the walk with one that has run for ever, so it measures nearness, not popularity.
"""

from dataclasses import dataclass
from functools import reduce

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import csr_array, hstack, vstack

from citehop.engine.sparse.spreading import LANES, Asked, Buffers, Frontier, Lanes, Link
from citehop.jobs.views._links import described, divided, identity, named, scaled, weighted_reads
from citehop.schemas.config import Config
from citehop.schemas.graph import Block, Graph, binary, undirected
from citehop.schemas.training import DEFAULT_SEED
from citehop.schemas.view import Columns, Context, Producer, View

_SAMPLE = 1024
_SAMPLE_AUTHORS = 256
_DISCOUNT = 0.7
_FAINTEST = np.float32(1e-11)


class Params(Config):
    steps: int = Field(default=4, ge=2, le=32)
    citation_steps: int = Field(default=4, ge=2, le=32)
    # Exact walks cost authors × edges. The limit counts nodes, which all snapshots of a dataset share,
    # so that a model never trains on exact values and scores pruned ones.
    exact_up_to: float = Field(default=2e9, ge=0)  # authors × (authors + papers)
    top_k: int = Field(default=1500, ge=1, le=100_000)
    seed: int = Field(default=DEFAULT_SEED, ge=0)

    def is_exact(self, n_authors: int, n_papers: int) -> bool:
        return n_authors * (n_authors + n_papers) <= self.exact_up_to


def declare(name: str, params: Params) -> View:
    walk, hops = "a walk over co-reading and citations", "undirected citation hop(s)"
    columns = {f"{name}_walk{k}": f"Nearness after {k} step(s) of {walk}" for k in range(1, params.steps + 1)}
    for depth, steps in (("near", 2), ("far", params.steps)):
        value = f"nearness after {steps} steps"
        columns[f"{name}_{depth}_mass"] = f"Chance that {walk} is at the paper after {steps} steps"
        columns[f"{name}_{depth}_pct"] = f"Share of a fixed sample of papers with less {value}"
        columns |= described(f"{name}_{depth}_linked", value, "the papers linked to the paper")
        columns |= described(f"{name}_{depth}_readers", f"nearness after {steps - 1} step(s)", "the paper's readers")
    for side, others in (("author", "papers"), ("paper", "authors")):
        usual = f"of log nearness after {params.steps} steps, between the {side} and a fixed sample of {others}"
        columns |= {f"{name}_{side}_mean": f"Mean {usual}", f"{name}_{side}_sd": f"Standard deviation {usual}"}
    columns[f"{name}_paper_z"] = "The pair's log nearness, standardised by the paper's mean and standard deviation"
    columns |= {f"{name}_cite{k}": f"Nearness after {k} {hops}" for k in range(1, params.citation_steps + 1)}
    columns[f"{name}_cite_sum"] = f"The sum of those, discounted by {_DISCOUNT} a hop"
    columns[f"{name}_cite_pct"] = f"Share of a fixed sample of papers that are less near after all {hops}"

    def prepare(context: Context) -> Producer:
        walker = _Walker.on(context.graph, params)
        usual = context.fitted("diffusion", params, walker.usual_nearness)

        def produce(block: Block) -> Columns:
            values, mean, sd = walker.read(block), usual["mean"][block.paper], usual["sd"][block.paper]
            z = (np.log(values[f"walk{params.steps}"] + _FAINTEST) - mean) / (sd + np.float32(0.1))
            values |= {"paper_mean": mean, "paper_sd": sd, "paper_z": z}
            return {f"{name}_{column}": own for column, own in values.items()}

        return produce

    return View(name, columns, prepare, params, uses=("reads", "cites"), regime=params.is_exact)


@dataclass(frozen=True)
class _Walker:
    """A step has two halves: from papers to their readers and themselves, then on to reads and linked papers."""

    params: Params
    exact: bool
    sample: ndarray
    degree: ndarray
    seeds: Link
    outward: Link
    onward: Link
    citation_seeds: Link
    linked: Link
    readers: Link

    @classmethod
    def on(cls, graph: Graph, params: Params) -> "_Walker":
        reads, links, start = binary(graph.reads), undirected(graph), scaled(weighted_reads(graph))
        link_degree = np.maximum(links.sum(axis=0), 1)
        degree = np.maximum(reads.sum(axis=0) + links.sum(axis=0), 1)
        no_papers = csr_array((graph.n_papers, graph.n_papers), dtype=np.float32)
        return cls(
            params,
            exact=params.is_exact(graph.n_authors, graph.n_papers),
            sample=np.random.default_rng(params.seed).permutation(np.arange(1, graph.n_papers))[:_SAMPLE],
            degree=degree,
            seeds=Link(divided(start, columns=degree)),
            outward=Link(hstack([scaled(reads.T, 0, 1), identity(graph.n_papers)], format="csr")),
            onward=Link(divided(vstack([reads, links], format="csr"), columns=degree)),
            citation_seeds=Link(divided(start, columns=link_degree)),
            linked=Link(scaled(links, 0, 1)),
            readers=Link(vstack([scaled(reads, 0, 1), no_papers], format="csr")),
        )

    def usual_nearness(self) -> Columns:
        """By paper, the mean and standard deviation of log nearness to a sample of authors. It is never pruned."""
        sample = np.random.default_rng(self.params.seed).permutation(np.arange(1, self.seeds.sources))
        sample = sample[:_SAMPLE_AUTHORS]
        total, squares = np.zeros((2, len(self.degree)))
        buffers = Buffers(self.outward.targets)
        for first in range(0, len(sample), LANES):
            authors = sample[first : first + LANES]
            front = Frontier.start(self.seeds, authors, 0).hop_into_lanes(self.outward, buffers).hop(self.onward)
            for _ in range(1, self.params.steps):
                front = front.hop(self.outward).hop(self.onward)
            logs = np.log(front.values[:, : len(authors)] + _FAINTEST)
            total += np.einsum("ij->i", logs)
            squares += np.einsum("ij,ij->i", logs, logs)
        mean = total / max(len(sample), 1)
        sd = np.sqrt(np.maximum(squares / max(len(sample), 1) - mean**2, 0))
        return {"mean": mean.astype(np.float32), "sd": sd.astype(np.float32)}

    def read(self, block: Block) -> dict[str, ndarray]:
        # Pruned rows go in larger batches, to share the cost of each call.
        size, buffers = (LANES, Buffers(self.outward.targets)) if self.exact else (512, None)
        batches = []
        for first in range(0, max(len(block.authors), 1), size):
            starts = block.starts[first : first + size + 1]
            asked = Asked.of(starts - starts[0], block.paper[starts[0] : starts[-1]])
            authors = block.authors[first : first + size]
            batches.append({**self._walk(authors, asked, buffers), **self._cite(authors, asked, buffers)})
        return {column: np.concatenate([batch[column] for batch in batches]) for column in batches[0]}

    def _walk(self, authors: ndarray, asked: Asked, buffers: Buffers | None) -> dict[str, ndarray]:
        columns = {}
        middle = self._leave(self.seeds, authors, self.outward, buffers)
        for step in range(1, self.params.steps + 1):
            front = middle.hop(self.onward)
            columns[f"walk{step}"] = nearness = self._at(front, middle, self.onward, asked)
            for depth in ["near"] * (step == 2) + ["far"] * (step == self.params.steps):
                sampled = self._sampled(front, len(authors))
                columns[f"{depth}_mass"] = nearness * self.degree[asked.targets]
                columns[f"{depth}_pct"] = _share_below(sampled, nearness, asked)
                columns |= named(f"{depth}_linked", front.gather(self.linked, asked))
                columns |= named(f"{depth}_readers", middle.gather(self.readers, asked))
            if step < self.params.steps:
                middle = front.hop(self.outward)
        logs, rows = np.log(sampled + _FAINTEST), asked.rows
        return {**columns, "author_mean": logs.mean(axis=1)[rows], "author_sd": logs.std(axis=1)[rows]}

    def _cite(self, authors: ndarray, asked: Asked, buffers: Buffers | None) -> dict[str, ndarray]:
        front = self._leave(self.citation_seeds, authors, self.linked, buffers)
        hops = [front.at(asked)]
        for _ in range(1, self.params.citation_steps):
            before, front = front, front.hop(self.linked)
            hops.append(self._at(front, before, self.linked, asked))
        return {
            **{f"cite{k}": nearness for k, nearness in enumerate(hops, 1)},
            "cite_sum": reduce(lambda later, nearness: nearness + np.float32(_DISCOUNT) * later, reversed(hops)),
            "cite_pct": _share_below(self._sampled(front, len(authors)), hops[-1], asked),
        }

    def _leave(self, seeds: Link, authors: ndarray, link: Link, buffers: Buffers | None) -> Frontier | Lanes:
        start = Frontier.start(seeds, authors, self.params.top_k)
        return start.hop_into_lanes(link, buffers) if buffers else start.hop(link)

    def _at(self, front: Frontier | Lanes, before: Frontier | Lanes, link: Link, asked: Asked) -> ndarray:
        """A pruned front has lost its faint values, which the one before it can still give."""
        return front.at(asked) if self.exact else before.gather(link, asked).total

    def _sampled(self, front: Frontier | Lanes, rows: int) -> ndarray:
        size = len(self.sample)
        return front.at(Asked.of(np.arange(rows + 1) * size, np.tile(self.sample, rows))).reshape(rows, size)


def _share_below(sampled: ndarray, values: ndarray, asked: Asked) -> ndarray:
    below = np.empty(len(values), np.float32)
    for row, ordered in enumerate(np.sort(sampled)):
        own = slice(asked.starts[row], asked.starts[row + 1])
        below[own] = ordered.searchsorted(values[own])
    return below / sampled.shape[1]
