"""Random walks from an author's reads. A paper's nearness is the walk's chance of being there, over its degree."""

from collections.abc import Callable

import numpy as np
from numpy import ndarray
from scipy.sparse import csr_array, eye_array, hstack, vstack

from citehop.engine.dense.percentiles import count_below
from citehop.engine.dense.ratios import ratio
from citehop.engine.sparse.frontier import HUB_DEGREE, Asked, Frontier, in_batches
from citehop.engine.sparse.matrix import Matrix
from citehop.engine.sparse.paths import matrix_of
from citehop.engine.sparse.sweeps import LANES, Buffers, DenseRows, sources_of
from citehop.engine.threads import map_in_threads, use_threads
from citehop.models.draws import sample
from citehop.models.pooling import named
from citehop.schemas.graph import Block, Graph
from citehop.schemas.view import Columns

DISCOUNT = 0.7

Keep = Callable[[str, Callable[[], Matrix]], Matrix]

_SAMPLED_PAPERS, _SAMPLED_AUTHORS = 1024, 256
_PRUNED_BATCH = 512  # authors, who share the cost of each call
_PAPERS_AT_ONCE = 4096
_ENTRIES_PER_TERM = 2  # a term of a sparse hop costs at least as much as this many entries of a sweep
_FAINTEST = np.float32(1e-11)  # keeps the logarithm of an unreached paper finite


class Diffusion:
    """Two walks: one over citations alone, and one over co-reading and citations. A `top_k` of 0 prunes nothing.

    A step of the second has two halves. `outward` leads from papers to their readers and to themselves, and `onward`
    from there to the readers' reads and to the linked papers.
    """

    def __init__(self, graph: Graph, steps: int, citation_steps: int, top_k: int, seed: int, keep: Keep) -> None:
        """`keep` gives the matrix of a name, from a store or else by calling the function that builds it."""
        self._steps, self._citation_steps, self._top_k = steps, citation_steps, top_k
        self._sample = sample(graph, "paper", _SAMPLED_PAPERS, seed, "diffusion")
        self._sampled_authors = sample(graph, "author", _SAMPLED_AUTHORS, seed, "diffusion")
        reads, links = graph.reads, matrix_of(graph, "C.und")

        # A read that was listed n times starts with weight √n.
        weights = reads.sqrt().astype(np.float32)
        start = Matrix(weights, weighted=True).scaled(ratio(np.ones(graph.n_authors), weights.sum(axis=1)))
        onward = keep("onward", lambda: Matrix(vstack([reads, links.entries], format="csr")))
        outward = keep("outward", lambda: Matrix(hstack([reads.T, eye_array(graph.n_papers)], format="csr")))
        self._onward, self._outward = onward.normalised(0, 1), outward.normalised(0, 1)
        self._to_readers = matrix_of(graph, "R.T:column")
        self._linked = links.normalised(0, 1)
        self._start = start.scaled(columns=self._onward.column_scale)
        self._citation_start = start.scaled(columns=self._linked.column_scale)
        # The graph decides this, and not a batch, since the two ways round differently.
        terms_of_batch = LANES * (matrix_of(graph, "R.T").degrees * links.degrees).sum() / graph.n_authors
        has_hub = links.degrees.max(initial=0) > HUB_DEGREE
        self._sweeps_from_start = has_hub and terms_of_batch * _ENTRIES_PER_TERM > links.entries.nnz
        # `onward` through the readers alone.
        readers = keep("readers", lambda: Matrix(vstack([reads, csr_array(links.shape)], format="csr")))
        self._readers = readers.normalised(0, 1)

    def usual_nearness(self) -> Columns:
        """By paper, the mean and standard deviation of log nearness to a sample of authors. It is never pruned."""
        sampled = self._sampled_authors
        batches = np.split(sampled, range(LANES, len(sampled), LANES))
        total, squares = np.zeros((2, self._onward.shape[1]))
        with use_threads(1 if self._top_k else None):  # on a large graph, each thread's dense rows are large too
            for authors, moments in zip(batches, map_in_threads(self._moments, batches), strict=True):
                mean, variance = moments.astype(np.float64)
                total += len(authors) * mean
                squares += len(authors) * (variance + mean**2)
        mean = total / len(sampled)
        variance = np.maximum(squares / len(sampled) - mean**2, 0)
        return {"mean": mean.astype(np.float32), "sd": np.sqrt(variance).astype(np.float32)}

    def _moments(self, authors: ndarray) -> ndarray:
        """By paper, the mean and the variance of log nearness to these few authors."""
        halfway = Frontier.start(self._start, authors).hop(self._outward)
        front = DenseRows.of(halfway, Buffers(self._outward.shape[1])).hop(self._onward)
        for _ in range(1, self._steps):
            front = front.hop_and_stay(self._to_readers).hop(self._onward)
        moments = np.empty((2, len(front.values)), np.float32)
        for first in range(0, len(front.values), _PAPERS_AT_ONCE):
            papers = slice(first, first + _PAPERS_AT_ONCE)
            logs = np.log(front.columns(papers) + _FAINTEST)
            origin = logs[:, 0].copy()  # measured from one of them, equal values have no spread at all
            logs -= origin[:, None]
            offset = np.einsum("ij->i", logs) / len(authors)
            logs -= offset[:, None]
            moments[:, papers] = origin + offset, np.einsum("ij,ij->i", logs, logs) / len(authors)
        return moments

    def describe(self, block: Block) -> dict[str, ndarray]:
        """The columns of the view `diffusion`, but for those of `against_usual`."""
        size, buffers = (_PRUNED_BATCH, None) if self._top_k else (LANES, Buffers(self._outward.shape[1]))
        batches = []
        for authors, asked, _ in in_batches(block, size):
            batches.append(self._walk(authors, asked, buffers) | self._walk_citations(authors, asked, buffers))
        return {column: np.concatenate([batch[column] for batch in batches]) for column in batches[0]}

    def _walk(self, authors: ndarray, asked: Asked, buffers: Buffers | None) -> dict[str, ndarray]:
        columns = {}
        reported_steps = {"near": 2, "far": self._steps}
        halfway = self._first_hop(self._start, authors, self._outward, buffers)
        for step in range(1, self._steps + 1):
            is_last = step == self._steps
            front = (
                self._last_hop(halfway, self._onward, asked, with_links=True) if is_last else halfway.hop(self._onward)
            )
            columns[f"walk{step}"] = nearness = _value(halfway, self._onward, front, asked)
            for depth, at_step in reported_steps.items():
                if step == at_step:
                    sampled = self._at_sample(front, len(authors))
                    columns[f"{depth}_mass"] = nearness * np.maximum(self._onward.T.degrees[asked.targets], 1)
                    columns[f"{depth}_pct"] = _share_below(sampled, asked.starts, nearness)
                    columns |= named(f"{depth}_linked", front.pool(self._linked, asked))
                    columns |= named(f"{depth}_readers", halfway.pool(self._readers, asked))
            if not is_last:
                halfway = self._outward_from(front)
        logs, rows = np.log(sampled + _FAINTEST), asked.rows  # the last step is always sampled
        return columns | {"author_mean": logs.mean(axis=1)[rows], "author_sd": logs.std(axis=1)[rows]}

    def _walk_citations(self, authors: ndarray, asked: Asked, buffers: Buffers | None) -> dict[str, ndarray]:
        front: Frontier | DenseRows
        if buffers and self._sweeps_from_start:  # as when many have read a paper that all cite
            front = DenseRows.of(Frontier.start(self._citation_start, authors), buffers).hop(self._linked)
        else:
            front = self._first_hop(self._citation_start, authors, self._linked, buffers)
        nearness = front.at(asked)
        columns = {"cite1": nearness, "cite_sum": nearness.copy()}
        for step in range(2, self._citation_steps + 1):
            before, is_last = front, step == self._citation_steps
            front = self._last_hop(before, self._linked, asked) if is_last else before.hop(self._linked)
            columns[f"cite{step}"] = nearness = _value(before, self._linked, front, asked)
            columns["cite_sum"] += DISCOUNT ** (step - 1) * nearness
        return columns | {"cite_pct": _share_below(self._at_sample(front, len(authors)), asked.starts, nearness)}

    def _first_hop(
        self, start: Matrix, authors: ndarray, matrix: Matrix, buffers: Buffers | None
    ) -> Frontier | DenseRows:
        front = Frontier.start(start, authors, self._top_k).hop(matrix)  # from a few entries, far cheaper than a sweep
        return DenseRows.of(front, buffers) if buffers else front

    def _last_hop(
        self, front: Frontier | DenseRows, matrix: Matrix, asked: Asked, *, with_links: bool = False
    ) -> Frontier | DenseRows:
        """Dense rows go only where they are read: to the sample, the asked papers and perhaps those linked to them."""
        if isinstance(front, Frontier):
            return front.hop(matrix)
        wanted = np.zeros(matrix.shape[1], bool)
        wanted[asked.targets] = True
        if with_links:
            wanted |= sources_of(self._linked, wanted)
        wanted[self._sample] = True
        return front.hop(matrix, wanted)

    def _outward_from(self, front: Frontier | DenseRows) -> Frontier | DenseRows:
        return front.hop_and_stay(self._to_readers) if isinstance(front, DenseRows) else front.hop(self._outward)

    def _at_sample(self, front: Frontier | DenseRows, rows: int) -> ndarray:
        if isinstance(front, DenseRows):
            return np.ascontiguousarray(front.columns(self._sample).T)
        size = len(self._sample)
        return front.at(Asked.of(np.arange(rows + 1) * size, np.tile(self._sample, rows))).reshape(rows, size)


def against_usual(nearness: ndarray, mean: ndarray, sd: ndarray) -> dict[str, ndarray]:
    """Each pair's log nearness, standardised by its paper's `usual_nearness`."""
    z = (np.log(nearness + _FAINTEST) - mean) / (sd + np.float32(0.1))
    return {"paper_mean": mean, "paper_sd": sd, "paper_z": z}


def _value(before: Frontier | DenseRows, matrix: Matrix, after: Frontier | DenseRows, asked: Asked) -> ndarray:
    """`before @ matrix` at the asked papers. Pruned rows have lost their faint values after the hop, but not before."""
    return before.pull(matrix, asked) if isinstance(before, Frontier) else after.at(asked)


def _share_below(sampled: ndarray, starts: ndarray, values: ndarray) -> ndarray:
    return count_below(np.sort(sampled), starts, values, tie=0) / sampled.shape[1]
