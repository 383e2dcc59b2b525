"""The costly parts of a LightGCN step, twice: through the engine's kernels for a CPU, and in torch for any device."""

import warnings
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from torch.nn import functional

from citehop.engine.dense.dots import pair_dots
from citehop.engine.dense.rows import add_rows
from citehop.engine.simd.lanes import aligned_zeros
from citehop.engine.sparse.spmm import spmm

# Past this share of the graph's entries, cutting out and transposing a batch's rows costs more than it saves.
_MOST_ENTRIES_TO_CUT = 0.5


class EngineOperations:
    """Scores of pairs after propagation, as one autograd step on buffers that are allocated once.

    The loss reads only the batch's nodes. So the layers are mixed at those rows alone, the last hop forward ends
    there, and the first hop back starts there.
    """

    def __init__(self, adjacency: csr_array, dimensions: int) -> None:
        self._adjacency, self._transpose = adjacency, adjacency.T.tocsr()  # CAGCN's weights are asymmetric
        self._degrees = np.diff(adjacency.indptr)
        self._layers = [aligned_zeros(adjacency.shape[0], dimensions) for _ in range(2)]
        self._mixed, self._towards = (aligned_zeros(adjacency.shape[0], dimensions) for _ in range(2))

    def scores(self, vectors: torch.Tensor, weights: torch.Tensor, author: ndarray, papers: ndarray) -> torch.Tensor:
        """Of node `author[i]` for each node of `papers[i]`. Take their gradient before asking for others."""
        return _ScoresThroughEngine.apply(vectors, weights, self, author, papers)

    def add_to_gradient(self, vectors: torch.Tensor, factors: ndarray) -> None:
        """Each row of `vectors`, times its factor."""
        nodes = np.flatnonzero(factors != 0)
        assert vectors.grad is not None
        add_rows(vectors.grad.numpy(), nodes, vectors.detach().numpy(), nodes, factors[nodes])

    def forward(self, vectors: ndarray, weights: list[float], author: ndarray, papers: ndarray) -> ndarray:
        place = self._choose_nodes(author, papers)
        self._pairs = place[np.repeat(author, papers.shape[1])], place[papers.ravel()]
        nodes, places = self._nodes, np.arange(len(self._nodes))
        mixed, layer = self._mixed[: len(nodes)], vectors
        mixed.fill(0)
        add_rows(mixed, places, layer, nodes, weights[0])
        for hop, weight in enumerate(weights[1:-1]):
            layer = spmm(self._adjacency, layer, out=self._layers[hop % 2])
            add_rows(mixed, places, layer, nodes, weight)
        if len(weights) > 1:
            spmm(self._into_nodes, layer, scale=weights[-1], plus=mixed, out=mixed)
        return pair_dots(mixed, mixed, *self._pairs).reshape(papers.shape)

    def backward(self, slopes: ndarray, weights: list[float]) -> ndarray:
        """From the slopes of the last scores to those of the vectors, by Horner's rule."""
        nodes, places = self._nodes, np.arange(len(self._nodes))
        (author, paper), mixed, towards = self._pairs, self._mixed[: len(nodes)], self._towards[: len(nodes)]
        towards.fill(0)
        add_rows(towards, author, mixed, paper, slopes.ravel())
        add_rows(towards, paper, mixed, author, slopes.ravel())
        gradient = self._layers[0]
        if len(weights) == 1:
            gradient.fill(0)
        else:
            spmm(self._out_of_nodes, towards, scale=weights[-1], out=gradient)
        for hop, weight in enumerate(reversed(weights[1:-1]), start=1):
            add_rows(gradient, nodes, towards, places, weight)
            gradient = spmm(self._transpose, gradient, out=self._layers[hop % 2])
        add_rows(gradient, nodes, towards, places, weights[0])
        return gradient

    def slopes_of_weights(self, vectors: ndarray, count: int) -> ndarray:
        """After `backward`. The layers were not kept, since few models learn their weights."""
        towards, layer, slopes = self._towards[: len(self._nodes)], vectors, np.empty(count, np.float32)
        for hop in range(count):
            layer = spmm(self._adjacency, layer) if hop else layer
            slopes[hop] = pair_dots(layer, towards, self._nodes, np.arange(len(towards))).sum()
        return slopes

    def _choose_nodes(self, author: ndarray, papers: ndarray) -> ndarray:
        """Settle the nodes at which the layers are mixed, and return each node's place among them."""
        is_used = np.zeros(len(self._degrees), bool)
        is_used[author] = is_used[papers] = True
        self._nodes = np.flatnonzero(is_used)
        if self._degrees[self._nodes].sum() > _MOST_ENTRIES_TO_CUT * self._adjacency.nnz:
            self._nodes = np.arange(len(is_used))
            self._into_nodes, self._out_of_nodes = self._adjacency, self._transpose
        else:
            self._into_nodes = self._adjacency[self._nodes]
            self._out_of_nodes = self._into_nodes.T.tocsr()
        place = np.empty(len(is_used), np.int64)
        place[self._nodes] = np.arange(len(self._nodes))
        return place


class _ScoresThroughEngine(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, vectors: Any, weights: Any, engine: Any, author: ndarray, papers: ndarray) -> Any:
        saved.engine, saved.vectors, saved.weights = engine, vectors.detach().numpy(), weights.tolist()
        return torch.from_numpy(engine.forward(saved.vectors, saved.weights, author, papers))

    @staticmethod
    def backward(saved: Any, slopes: Any) -> Any:
        of_vectors, of_weights = torch.from_numpy(saved.engine.backward(slopes.numpy(), saved.weights)), None
        if saved.needs_input_grad[1]:
            of_weights = torch.from_numpy(saved.engine.slopes_of_weights(saved.vectors, len(saved.weights)))
        return of_vectors, of_weights, None, None, None


class TorchOperations:
    """The same with torch's own operations, on any device."""

    def __init__(self, adjacency: csr_array, device: str) -> None:
        parts = (torch.from_numpy(part) for part in (adjacency.indptr, adjacency.indices, adjacency.data))
        with warnings.catch_warnings(action="ignore"):  # torch calls its CSR tensors beta
            self.adjacency = torch.sparse_csr_tensor(*parts, adjacency.shape, device=device, check_invariants=False)

    def scores(self, vectors: torch.Tensor, weights: torch.Tensor, author: ndarray, papers: ndarray) -> torch.Tensor:
        mixed = weights[0] * vectors
        for weight in weights[1:]:
            vectors = torch.sparse.mm(self.adjacency, vectors)
            mixed = mixed + weight * vectors
        left, right = (
            functional.embedding(torch.from_numpy(side).to(mixed.device), mixed) for side in (author, papers)
        )
        return (left[:, None] * right).sum(dim=2)

    def add_to_gradient(self, vectors: torch.Tensor, factors: ndarray) -> None:
        assert vectors.grad is not None
        vectors.grad.addcmul_(vectors.detach(), torch.from_numpy(factors[:, None]).to(vectors))
