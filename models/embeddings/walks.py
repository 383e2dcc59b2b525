"""DeepWalk, node2vec and BFMR2vec: skip-gram on random walks."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, model_validator

from citehop.engine.sparse.csr import undirected
from citehop.engine.sparse.walks import MetapathWalker, Move, NeighbourWalker, Walker
from citehop.models.embeddings.interface import (
    Embedding,
    EmbeddingModel,
    LearnedArrays,
    RelationName,
    joint_adjacency,
    mean_of_neighbours,
)
from citehop.models.embeddings.skipgram import Corpus, SkipGram, train_skipgram
from citehop.schemas.graph import Graph

_BEST_RESTART = {"bfs": 0, "app": 0.3, "pp": 0.4, "papp": 0.2}  # as Zhao and Chen report them


class Walks(SkipGram, EmbeddingModel):
    """Without `bfmr`, node2vec on the undirected union of the relations `over`; with p = q = 1 that is DeepWalk.

    BFMR walks hold papers alone. Where walks hold no authors, an author's vector is the mean of their papers':
    those they wrote if the data says, and else those they read.
    """

    over: tuple[RelationName, ...] = Field(default=("reads", "cites", "coauthors"), min_length=1)
    """The relations to walk on, as one undirected graph."""
    p: float = Field(default=1, ge=0.001, le=1000)
    """Node2vec's return parameter. Above 1, a walk goes straight back less often."""
    q: float = Field(default=1, ge=0.001, le=1000)
    """Node2vec's in-out parameter. Above 1, a walk stays nearer to where it came from."""
    bfmr: Literal["bfs", "app", "pp", "papp"] | None = None
    """Make this kind of BFMR walk instead."""
    restart: float | None = Field(default=None, ge=0, le=1)
    """The chance that a BFMR walk returns to its start after each paper. By default 0.3 for `app`, 0.4 for `pp` and 0.2
    for `papp`."""
    walks: int = Field(default=10, ge=1, le=1000)
    """Walks from each node."""
    length: int = Field(default=40, ge=2, le=10_000)
    """Nodes in a walk."""

    @model_validator(mode="after")
    def _settings_belong_together(self) -> Self:
        if self.bfmr and (self.p, self.q, self.over) != (1, 1, Walks.model_fields["over"].default):
            raise ValueError("p, q and over do not apply to bfmr walks")
        if self.restart is not None and not self.bfmr:
            raise ValueError("restart applies only to bfmr walks")
        return self

    @property
    def _walks_hold_authors(self) -> bool:
        return not self.bfmr and set(self.over) != {"cites"}

    @property
    def uses(self) -> tuple[str, ...]:
        if self.bfmr:
            return ("cites", "wrote")
        return self.over if self._walks_hold_authors else ("reads", "cites", "wrote")

    @property
    def needs(self) -> tuple[str, ...]:
        return ("wrote",) if self.bfmr else ()

    @property
    def extra(self) -> str | None:
        return "gensim" if self.trainer == "gensim" else None

    def corpus(self, graph: Graph) -> Corpus:
        """Its nodes are the authors and then the papers; for BFMR, the papers alone."""
        walker: Walker
        if self.bfmr:
            adjacency = undirected(graph)
            cite, to_author, to_paper = Move(graph.cites), Move(graph.wrote.T.tocsr(), False), Move(graph.wrote)
            app = [to_author, to_paper, cite]
            moves = {"bfs": [], "app": app, "pp": [cite], "papp": [cite, *app]}[self.bfmr]
            restart = _BEST_RESTART[self.bfmr] if self.restart is None else self.restart
            walker, can_move = MetapathWalker(adjacency, moves, restart), np.diff(adjacency.indptr) > 0
            if self.bfmr == "app":
                can_move |= np.diff(to_author.relation.indptr) > 0
        else:
            adjacency = joint_adjacency(graph, self.over)
            walker, can_move = NeighbourWalker(adjacency, self.p, self.q), np.diff(adjacency.indptr) > 0
        rng, nodes = np.random.default_rng(self.seed), np.flatnonzero(can_move).astype(np.int32)
        starts = np.concatenate([rng.permutation(nodes) for _ in range(self.walks)])
        return Corpus(walker, len(can_move), starts, self.length, self.seed)

    def learn(self, graph: Graph, device: str = "cpu") -> LearnedArrays:
        inputs, outputs = train_skipgram(self.corpus(graph), self)
        first_paper = len(inputs) - graph.n_papers
        author_inputs, paper_inputs = np.split(inputs, [first_paper])
        author_outputs, paper_outputs = np.split(outputs, [first_paper])
        if not self._walks_hold_authors:
            own = graph.wrote if graph.wrote.nnz or self.bfmr else graph.reads
            author_inputs = mean_of_neighbours(own, paper_inputs)
            author_outputs = mean_of_neighbours(own, paper_outputs)
        # In opposite orders, so that a dot product pairs each side's inputs with the other's outputs.
        return {
            "authors": np.hstack([author_inputs, author_outputs]),
            "papers": np.hstack([paper_outputs, paper_inputs]),
        }

    def embed(self, graph: Graph, learned: LearnedArrays) -> Embedding:
        return Embedding(learned["authors"], learned["papers"], has_outputs=True)
