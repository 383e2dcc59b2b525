"""LightGCN without its training: the settings, the weighted graph, and propagation over it."""

from collections.abc import Sequence
from typing import Annotated, Literal

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import csr_array

from citehop.engine.sparse.cir import common_interacted_ratio
from citehop.engine.sparse.csr import row_degrees
from citehop.engine.sparse.spmm import spmm
from citehop.models.embeddings.interface import Embedding, EmbeddingModel, LearnedArrays, RelationName, joint_adjacency
from citehop.schemas.graph import Graph
from citehop.schemas.training import DEFAULT_SEED, Seed

Decay = Annotated[float, Field(ge=0, lt=1)]

# For vectors that propagation leaves at their length.
_RATE, _L2 = 0.009, 0.03
_PROBE_COLUMNS = 16


class LightGcnLayers(EmbeddingModel):
    over: tuple[RelationName, ...] = Field(default=("reads", "cites", "coauthors"), min_length=1)
    """The relations propagated over."""
    dimensions: int = Field(default=64, ge=1, le=2048)
    """The length of a vector."""
    layers: int = Field(default=2, ge=0, le=16)
    """Hops of propagation."""
    layer_weights: Literal["uniform", "learned"] = "uniform"
    """How the layers are mixed. Learned weights are a softmax."""
    weighting: Literal["lightgcn", "cagcn", "cagcn*"] = "lightgcn"
    """The weights of the edges."""
    similarity: Literal["jc", "sc", "cn", "lhn"] = "jc"
    """CAGCN's similarity of two neighbours."""
    gamma: float = Field(default=1, gt=0)
    """CAGCN's γ."""
    content: bool = True
    """Where there is content, a paper is its learned projection plus a vector of its own."""
    loss: Literal["softmax", "bpr", "hinge", "bce"] = "softmax"
    """`softmax` sets a read against all its negatives at once, and the others against each."""
    negatives: int = Field(default=4, ge=1, le=100)
    """For each read. More suit top-N lists, and take longer."""
    popular_negatives: float = Field(default=0, ge=0, le=0.5)
    """The share of negatives drawn from the most-read 30% of papers."""
    coauthor_negatives: float = Field(default=0, ge=0, le=0.5)
    """The share drawn from co-authors' reads. The rest are uniform."""
    learning_rate: float | None = Field(default=None, gt=0, le=1)
    """Adam's. By default 0.009 / gain, where the gain is the factor by which propagation scales random vectors."""
    betas: tuple[Decay, Decay] = (0.8, 0.9)
    """Adam's. With its usual memory of a thousand steps, the first large gradients would stall a run of a hundred."""
    l2: float | None = Field(default=None, ge=0)
    """The penalty on a batch's squared vectors before propagation. By default 0.03 × gain²."""
    batches: int = Field(default=4, ge=1, le=100_000)
    """Steps in an epoch. Each propagates the graph."""
    epochs: int = Field(default=40, ge=1, le=100_000)
    """Passes over the reads, at most."""
    stop_on: Literal["epochs", "auc", "recall"] = "epochs"
    """`epochs` runs them all, at a rate that falls in the second half. `auc` and a smooth Recall@20 stop early."""
    patience: int = Field(default=4, ge=1)
    """Epochs without a gain before an early stop."""
    early_epoch: int = Field(default=4, ge=1)
    """The epoch of the checkpoint that is kept beside the best."""
    seed: Seed = DEFAULT_SEED

    @property
    def uses(self) -> tuple[str, ...]:
        used: list[str] = ["reads", *self.over]
        if self.coauthor_negatives:
            used.append("coauthors")
        if self.content:
            used.append("content")
        return tuple(dict.fromkeys(used))

    @property
    def extra(self) -> str | None:
        return "gnn"

    def adjacency(self, graph: Graph) -> csr_array:
        """Entry (t, j) weighs the message from j to t. Nodes are the authors and then the papers."""
        joint = joint_adjacency(graph, self.over)
        degrees, lengths = row_degrees(joint), np.diff(joint.indptr)
        target = np.repeat(np.arange(len(degrees)), lengths)
        weights = 1 / np.sqrt(degrees[target] * degrees[joint.indices])
        if self.weighting != "lightgcn":
            ratio = common_interacted_ratio(joint, self.similarity).data
            share = self.gamma * ratio / np.bincount(target, ratio)[target]
            weights = share + weights if self.weighting == "cagcn*" else share * np.bincount(target, weights)[target]
        return csr_array((weights.astype(np.float32), joint.indices, joint.indptr), joint.shape)

    def rate_and_l2(self, adjacency: csr_array) -> tuple[float, float]:
        """Those given, or else those that suit the gain: the factor by which propagation scales random vectors.

        Scores come from propagated vectors. Where the gain is half, the vectors before propagation must grow twice
        as long, by steps twice as large and against a quarter of the penalty.
        """
        probe = np.random.default_rng(0).standard_normal((adjacency.shape[0], _PROBE_COLUMNS), np.float32)
        mixed = mix_layers(adjacency, probe, [1 / (self.layers + 1)] * (self.layers + 1))
        gain = float(np.linalg.norm(mixed.astype(np.float64)) / np.linalg.norm(probe))
        rate = self.learning_rate or _RATE / gain
        l2 = _L2 * gain**2 if self.l2 is None else self.l2
        return rate, l2

    def embed(self, graph: Graph, learned: LearnedArrays) -> Embedding:
        # The reads that were set aside for early stopping are part of this propagation.
        return split_nodes(graph, mix_layers(self.adjacency(graph), learned["best"], learned["layer_weights"].tolist()))


def mix_layers(adjacency: csr_array, vectors: ndarray, weights: Sequence[float]) -> ndarray:
    """Σ weights[k] · adjacencyᵏ · vectors by Horner's rule."""
    if len(weights) == 1:
        return np.float32(weights[0]) * vectors
    mixed = vectors
    for layer in reversed(range(len(weights) - 1)):
        scale = weights[-1] if mixed is vectors else 1
        mixed = spmm(adjacency, mixed, scale=scale, plus=vectors, times=weights[layer])
    return mixed


def split_nodes(graph: Graph, vectors: ndarray) -> Embedding:
    return Embedding(vectors[: graph.n_authors], vectors[graph.n_authors :])
