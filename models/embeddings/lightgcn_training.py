"""Training LightGCN in torch. On a CPU, autograd runs through the engine's kernels; on CUDA, through torch's."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy import ndarray
from torch.nn import functional

from citehop.engine.simd.lanes import aligned_zeros
from citehop.engine.sparse.csr import column_degrees, linked
from citehop.engine.threads import thread_count
from citehop.models.embeddings.content import unit_content
from citehop.models.embeddings.interface import Embedding, LearnedArrays
from citehop.models.embeddings.lightgcn_layers import LightGcnLayers, mix_layers, split_nodes
from citehop.models.embeddings.lightgcn_operations import EngineOperations, TorchOperations
from citehop.models.embeddings.sampling import NegativeSampler, StoppingSlice
from citehop.models.torch_threads import torch_threads
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Graph
from citehop.schemas.progress import progress

_INITIAL_SPREAD = 0.01
_FEWEST_TO_JUDGE = 20

State = tuple[ndarray, ndarray]  # the vectors before propagation, and the layers' weights


class Training:
    """One model's parameters on one graph, an epoch at a time."""

    def __init__(self, model: LightGcnLayers, graph: Graph, device: str = "cpu") -> None:
        if device == "cuda" and not torch.cuda.is_available():
            raise ConfigError("torch finds no CUDA device. Leave out --device cuda.")
        self._model, self._graph, self._device = model, graph, device
        self._rng = np.random.default_rng(model.seed)
        self._adjacency = model.adjacency(graph)
        self._rate, self._l2 = model.rate_and_l2(self._adjacency)
        self.operations = (
            EngineOperations(self._adjacency, model.dimensions)
            if device == "cpu"
            else TorchOperations(self._adjacency, device)
        )
        self._negatives = NegativeSampler(graph, model.popular_negatives, model.coauthor_negatives)
        self._reads = graph.reads.tocoo()
        self._own = self._random(self._adjacency.shape[0], model.dimensions)
        self._logits = torch.zeros(model.layers + 1, device=device, requires_grad=model.layer_weights == "learned")
        self._parameters = [self._own, self._logits]
        self._content = None
        if model.content and graph.content is not None:
            self._content = torch.from_numpy(unit_content(graph, centred=True)).to(device)
            self._projection = self._random(self._content.shape[1], model.dimensions)
            self._parameters.append(self._projection)
            # A paper with no reader is only ever a negative, and a vector learned from that would drown its content.
            unread = (column_degrees(graph.reads) == 0) & graph.content.any(axis=1)
            self._only_projected = torch.from_numpy(graph.n_authors + np.flatnonzero(unread)).to(device)
            self._own.detach()[self._only_projected] = 0
        self._optimiser = torch.optim.Adam(self._parameters, self._rate, model.betas, fused=True)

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

    def epoch(self, share_of_rate: float = 1) -> None:
        self._optimiser.param_groups[0]["lr"] = share_of_rate * self._rate
        trained = [parameter for parameter in self._parameters if parameter.requires_grad]
        for author, papers in self.batches():
            scores = self.operations.scores(self._vectors(), self._logits.softmax(0), author, papers)
            loss = pairwise_loss(self._model.loss, scores)
            # `grad` hands back the engine's buffer as it is, where `backward` would copy it.
            for parameter, slope in zip(trained, torch.autograd.grad(loss, trained), strict=True):
                parameter.grad = slope
            # The gradient of l2/2 × the batch's mean squared length, without gathering the batch's vectors.
            uses = np.bincount(papers[:, 1:].ravel(), minlength=len(self._own)) / self._model.negatives
            np.add.at(uses, np.r_[author, papers[:, 0]], 1.0)
            self.operations.add_to_gradient(self._own, uses * (self._l2 / len(author)))
            if self._content is not None:
                self._own.grad[self._only_projected] = 0
            self._optimiser.step()

    def state(self) -> State:
        """A copy, which later epochs leave as it is."""
        with torch.no_grad():
            vectors, weights = self._vectors().cpu().numpy().copy(), self._logits.softmax(0).cpu().numpy()
        if not np.isfinite(vectors.sum()):
            raise ConfigError(f"LightGCN diverged at learning_rate {self._rate:.3g}. Lower it.")
        return vectors, weights

    def embedding(self, state: State) -> Embedding:
        return split_nodes(self._graph, mix_layers(self._adjacency, state[0], state[1].tolist()))


def pairwise_loss(kind: str, scores: torch.Tensor) -> torch.Tensor:
    """Column 0 holds the scores of read papers, and the others those of their negatives."""
    if kind == "softmax":
        return -scores.T.contiguous().log_softmax(dim=0)[0].mean()  # torch is slow along short rows
    read, unread = scores[:, :1], scores[:, 1:]
    if kind == "bce":
        return functional.softplus(-read).mean() + functional.softplus(unread).mean()
    return (functional.softplus(unread - read) if kind == "bpr" else functional.relu(1 + unread - read)).mean()


def train(model: LightGcnLayers, graph: Graph, device: str) -> LearnedArrays:
    schedule = _train_all_epochs if model.stop_on == "epochs" else _train_until_no_gain
    with torch_threads(thread_count()):
        (best, layer_weights), early, best_epoch = schedule(model, graph, device)
    is_unknown = _unknown_nodes(model, graph)
    best[is_unknown] = early[is_unknown] = 0
    return {"best": best, "early": early, "layer_weights": layer_weights, "best_epoch": np.array(best_epoch)}


def _train_all_epochs(model: LightGcnLayers, graph: Graph, device: str) -> tuple[State, ndarray, int]:
    """The rate holds for half of the epochs. Then it falls, which settles the noise of large steps."""
    training = Training(model, graph, device)
    for epoch in progress(range(1, model.epochs + 1), "LightGCN", unit="epochs"):
        share_left = 1 - (epoch - 1) / model.epochs
        training.epoch(share_of_rate=min(2 * share_left, 1))
        if epoch == min(model.early_epoch, model.epochs):
            early = training.state()[0]
    return training.state(), early, model.epochs


def _train_until_no_gain(model: LightGcnLayers, graph: Graph, device: str) -> tuple[State, ndarray, int]:
    held = StoppingSlice(graph, model.stop_on, np.random.default_rng([model.seed, 1]))
    can_judge = len(held.author) >= _FEWEST_TO_JUDGE
    training = Training(model, held.rest if can_judge else graph, device)
    best, best_epoch, best_figure = training.state(), 0, -np.inf
    for epoch in progress(range(1, model.epochs + 1), "LightGCN", unit="epochs"):
        training.epoch()
        state = training.state()
        figure = held.judge(training.embedding(state)) if can_judge else epoch
        if epoch <= model.early_epoch:
            early = state[0]
        if figure > best_figure:
            best, best_epoch, best_figure = state, epoch, figure
        elif epoch - best_epoch >= model.patience:
            break
    return best, early, best_epoch


def _unknown_nodes(model: LightGcnLayers, graph: Graph) -> ndarray:
    """Those with no edge and no content, whose vectors are only noise."""
    authors, papers = linked(graph.only({"reads", *model.over}))
    if model.content and graph.content is not None:
        papers |= graph.content.any(axis=1)
    return ~np.r_[authors, papers]
