"""LightGCN without its training: the settings, the weighted graph, and propagation over it."""

from collections.abc import Sequence
from typing import Literal

import numpy as np
from numpy import ndarray
from pydantic import Field
from scipy.sparse import csr_array

from citehop.engine.sparse.cir import common_interacted_ratio
from citehop.engine.sparse.csr import row_degrees
from citehop.engine.sparse.spmm import spmm
from citehop.models.embeddings.interface import Embedding, EmbeddingModel, Learned, Relation, joint_adjacency
from citehop.schemas.graph import Graph
from citehop.schemas.training import DEFAULT_SEED, Seed


class LightGcnLayers(EmbeddingModel):
    over: tuple[Relation, ...] = Field(default=("reads", "cites", "coauthors"), min_length=1)
    dimensions: int = Field(default=64, ge=1, le=2048)
    layers: int = Field(default=2, ge=0, le=16)
    layer_weights: Literal["uniform", "learned"] = "uniform"
    weighting: Literal["lightgcn", "cagcn", "cagcn*"] = "lightgcn"
    similarity: Literal["jc", "sc", "cn", "lhn"] = "jc"
    gamma: float = Field(default=1, gt=0)
    content: bool = True  # project papers from their content, if there is any
    loss: Literal["bpr", "hinge", "bce"] = "bpr"
    negatives: int = Field(default=1, ge=1, le=100)  # for each read
    popular_negatives: float = Field(default=0.25, ge=0, le=0.5)
    coauthor_negatives: float = Field(default=0.25, ge=0, le=0.5)
    learning_rate: float = Field(default=0.04, gt=0, le=1)
    l2: float = Field(default=0.005, ge=0)
    batches: int = Field(default=4, ge=1, le=100_000)  # in an epoch; each propagates the whole graph
    epochs: int = Field(default=40, ge=1, le=100_000)  # at most
    patience: int = Field(default=4, ge=1)
    stop_on: Literal["auc", "recall"] = "auc"
    early_epoch: int = Field(default=4, ge=1)  # the checkpoint that is kept beside the best
    seed: Seed = DEFAULT_SEED

    @property
    def uses(self) -> tuple[str, ...]:
        optional = ["coauthors"] * bool(self.coauthor_negatives) + ["content"] * self.content
        return tuple(dict.fromkeys(["reads", *self.over, *optional]))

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

    def embed(self, graph: Graph, learned: Learned) -> Embedding:
        # The reads that were set aside for early stopping are part of this propagation.
        return split_nodes(graph, mix_layers(self.adjacency(graph), learned["best"], learned["layer_weights"].tolist()))


def mix_layers(
    adjacency: csr_array, vectors: ndarray, weights: Sequence[float], buffers: Sequence[ndarray | None] = (None, None)
) -> ndarray:
    """Σ weights[k] · adjacencyᵏ · vectors by Horner's rule. The result lands in `buffers[0]`; the other is scratch."""
    if len(weights) == 1:
        return np.float32(weights[0]) * vectors
    mixed = vectors
    for layer in reversed(range(len(weights) - 1)):
        scale = weights[-1] if mixed is vectors else 1
        mixed = spmm(adjacency, mixed, scale=scale, plus=vectors, times=weights[layer], out=buffers[layer % 2])
    return mixed


def split_nodes(graph: Graph, vectors: ndarray) -> Embedding:
    return Embedding(vectors[: graph.n_authors], vectors[graph.n_authors :])
