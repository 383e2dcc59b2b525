"""Training LightGCN in torch. On a CPU, autograd runs through the engine's kernels; on CUDA, through torch's."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from numpy import ndarray
from scipy.sparse import csr_array
from torch.nn import functional

from citehop.engine.dense.dots import pair_dots
from citehop.engine.simd.lanes import aligned_zeros
from citehop.engine.sparse.csr import column_degrees, row_degrees
from citehop.engine.sparse.spmm import spmm
from citehop.engine.threads import thread_count
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import Embedding, Learned
from citehop.models.embeddings.lightgcn_layers import LightGcnLayers, mix_layers, split_nodes
from citehop.models.embeddings.sampling import NegativeSampler, StoppingSlice
from citehop.models.torch_threads import torch_threads
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Graph
from citehop.schemas.progress import progress

_INITIAL_SPREAD = 0.01
_FEWEST_TO_JUDGE = 20


class EngineOperations:
    """Scores of pairs after propagation, as one autograd step on buffers that are allocated once."""

    def __init__(self, adjacency: csr_array, dimensions: int) -> None:
        self.adjacency, self.transpose = adjacency, adjacency.T.tocsr()  # CAGCN's weights are asymmetric
        self.buffers = [aligned_zeros(adjacency.shape[0], dimensions) for _ in range(3)]

    def scores(self, vectors: torch.Tensor, weights: torch.Tensor, author: ndarray, papers: ndarray) -> torch.Tensor:
        """Of node `author[i]`, in ascending order, for each node of `papers[i]`."""
        return _ScoresThroughEngine.apply(vectors, weights, self, author, papers)


class _ScoresThroughEngine(torch.autograd.Function):
    @staticmethod
    def forward(saved: Any, vectors: Any, weights: Any, engine: Any, author: ndarray, papers: ndarray) -> Any:
        saved.given = vectors.detach().numpy(), weights.tolist(), engine, np.repeat(author, papers.shape[1]), papers
        base, mix, _, rows, _ = saved.given
        saved.mixed = mix_layers(engine.adjacency, base, mix, engine.buffers)
        return torch.from_numpy(pair_dots(saved.mixed, saved.mixed, rows, papers.ravel()).reshape(papers.shape))

    @staticmethod
    def backward(saved: Any, slopes: Any) -> Any:
        base, mix, engine, rows, papers = saved.given
        # The batch as a symmetric matrix of slopes turns the scatter of gradients into one more SpMM.
        indptr = np.r_[0, np.bincount(rows, minlength=len(base)).cumsum()].astype(np.int32)
        upper = csr_array((slopes.numpy().ravel(), papers.ravel(), indptr), (len(base),) * 2)
        lower = upper.T.tocsr()
        both = np.r_[upper.data, lower.data], np.r_[upper.indices, lower.indices], upper.indptr + lower.indptr
        towards = spmm(csr_array(both, upper.shape), saved.mixed, out=engine.buffers[2])
        if not saved.needs_input_grad[1]:
            return torch.from_numpy(mix_layers(engine.transpose, towards, mix, engine.buffers)), None, None, None, None
        layers = [torch.from_numpy(towards)]
        for _ in mix[1:]:
            layers.append(torch.from_numpy(spmm(engine.transpose, layers[-1].numpy())))
        of_weights = torch.stack([layer.ravel() @ torch.from_numpy(base).ravel() for layer in layers])
        return sum(weight * layer for weight, layer in zip(mix, layers, strict=True)), of_weights, None, None, None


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


class Training:
    """One model's parameters on one graph, an epoch at a time."""

    def __init__(self, model: LightGcnLayers, graph: Graph, device: str = "cpu") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ConfigError("torch finds no CUDA device. Leave out --device cuda.")
        self._model, self._graph, self._device = model, graph, device
        self._rng = np.random.default_rng(model.seed)
        self._adjacency = model.adjacency(graph)
        self.operations = (
            EngineOperations(self._adjacency, model.dimensions)
            if device == "cpu"
            else TorchOperations(self._adjacency, device)
        )
        self._negatives = NegativeSampler(graph, model.popular_negatives, model.coauthor_negatives)
        self._reads = graph.reads.tocoo()
        self._own = self._random(self._adjacency.shape[0], model.dimensions)
        self._logits = torch.zeros(model.layers + 1, device=device, requires_grad=model.layer_weights == "learned")
        groups: list[dict[str, Any]] = [{"params": [self._own, self._logits]}]
        self._content = None
        if model.content and graph.content is not None:
            self._content = torch.from_numpy(unit_content(graph, centred=True)).to(device)
            self._projection = self._random(self._content.shape[1], model.dimensions)
            groups.append({"params": [self._projection]})
            # A paper with no reader is only ever a negative, and a vector learned from that would drown its content.
            unread = (column_degrees(graph.reads) == 0) & graph.content.any(axis=1)
            self._only_projected = torch.from_numpy(graph.n_authors + np.flatnonzero(unread)).to(device)
            self._own.detach()[self._only_projected] = 0
        self._optimiser = torch.optim.Adam(groups, model.learning_rate, fused=True)

    def _random(self, rows: int, columns: int) -> torch.Tensor:
        values = aligned_zeros(rows, columns)
        self._rng.random(out=values, dtype=np.float32)
        return torch.from_numpy(values).sub_(0.5).mul_(_INITIAL_SPREAD * 12**0.5).to(self._device).requires_grad_()

    def _vectors(self) -> torch.Tensor:
        """A paper's is the projection of its content plus a vector of its own, for what content cannot tell."""
        if self._content is None:
            return self._own
        authors, papers = self._own.split([self._graph.n_authors, self._graph.n_papers])
        return torch.cat([authors, papers.addmm(self._content, self._projection)])

    def batches(self) -> Iterator[tuple[ndarray, ndarray]]:
        """An epoch, as nodes: authors in ascending order, and for each a paper that they read and then negatives."""
        model, reads = self._model, self._reads
        batch_of_read = self._rng.integers(model.batches, size=reads.nnz, dtype=np.int32)
        for batch in range(model.batches):
            if len(chosen := np.flatnonzero(batch_of_read == batch)):
                author = reads.row[chosen]
                unread = self._negatives(np.repeat(author, model.negatives), self._rng).reshape(len(author), -1)
                yield author, np.column_stack([reads.col[chosen], unread]) + self._graph.n_authors

    def epoch(self) -> None:
        for author, papers in self.batches():
            scores = self.operations.scores(self._vectors(), self._logits.softmax(0), author, papers)
            loss = pairwise_loss(self._model.loss, scores)
            # `grad` hands back the engine's buffer as it is, where `backward` would copy it.
            trained = [each for group in self._optimiser.param_groups for each in group["params"] if each.requires_grad]
            for parameter, slope in zip(trained, torch.autograd.grad(loss, trained), strict=True):
                parameter.grad = slope
            # The gradient of l2/2 × the batch's mean squared length, without gathering the batch's vectors.
            nodes = len(self._own)
            uses = np.bincount(np.r_[author, papers[:, 0]], minlength=nodes).astype(np.float32)
            uses += np.bincount(papers[:, 1:].ravel(), minlength=nodes) / self._model.negatives
            weight = torch.from_numpy(uses[:, None]).to(self._device)
            self._own.grad.addcmul_(self._own.detach(), weight, value=self._model.l2 / len(author))
            if self._content is not None:
                self._own.grad[self._only_projected] = 0
            self._optimiser.step()

    def state(self) -> tuple[ndarray, ndarray]:
        """Copies of the vectors before propagation, and of the layers' weights."""
        with torch.no_grad():
            return self._vectors().cpu().numpy().copy(), self._logits.softmax(0).cpu().numpy()

    def embedding(self, state: tuple[ndarray, ndarray]) -> Embedding:
        return split_nodes(self._graph, mix_layers(self._adjacency, state[0], state[1].tolist()))


def pairwise_loss(kind: str, scores: torch.Tensor) -> torch.Tensor:
    """Column 0 holds the scores of read papers, and the others those of their negatives."""
    read, unread = scores[:, :1], scores[:, 1:]
    if kind == "bce":
        return functional.softplus(-read).mean() + functional.softplus(unread).mean()
    return (functional.softplus(unread - read) if kind == "bpr" else functional.relu(1 + unread - read)).mean()


def train_until_no_gain(model: LightGcnLayers, graph: Graph, device: str) -> Learned:
    held = StoppingSlice(graph, model.stop_on, np.random.default_rng([model.seed, 1]))
    can_judge = len(held.author) >= _FEWEST_TO_JUDGE
    with torch_threads(thread_count()):
        training = Training(model, held.rest if can_judge else graph, device)
        best, best_epoch, best_figure, early = training.state(), 0, -np.inf, None
        for epoch in progress(range(1, model.epochs + 1), "LightGCN", unit="epochs"):
            training.epoch()
            state = training.state()
            if not np.isfinite(state[0].sum()):
                raise ConfigError(f"LightGCN diverged at learning_rate {model.learning_rate}. Lower it.")
            figure = held.judge(training.embedding(state)) if can_judge else epoch
            if epoch <= model.early_epoch:
                early = state[0]
            if figure > best_figure:
                best, best_epoch, best_figure = state, epoch, figure
            elif epoch - best_epoch >= model.patience:
                break
    assert early is not None
    for vectors in (best[0], early):
        vectors[_unknown_nodes(model, graph)] = 0
    return {"best": best[0], "early": early, "layer_weights": best[1], "best_epoch": np.array(best_epoch)}


def _unknown_nodes(model: LightGcnLayers, graph: Graph) -> ndarray:
    """Those with no edge and no content, whose vectors are only noise."""
    seen = graph.only({"reads", *model.over})
    authors = sum(map(row_degrees, (seen.reads, seen.coauthors, seen.wrote)))
    papers = sum(map(column_degrees, (seen.reads, seen.wrote, seen.cites)), row_degrees(seen.cites))
    if model.content and graph.content is not None:
        papers += graph.content.any(axis=1)
    return np.r_[authors, papers] == 0
