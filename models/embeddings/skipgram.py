"""Skip-gram with negative sampling on walks: citehop's kernel, or gensim as the reference."""

from collections.abc import Iterator
from dataclasses import dataclass
from math import ceil, prod
from typing import Literal

import numpy as np
from numpy import ndarray
from pydantic import Field

from citehop.engine.dense.skipgram import train_on_walks
from citehop.engine.simd.lanes import WIDTH, aligned_zeros
from citehop.engine.sparse.walks import Walker
from citehop.engine.threads import map_in_threads, thread_count
from citehop.schemas.config import Config
from citehop.schemas.errors import ConfigError
from citehop.schemas.progress import progress
from citehop.schemas.training import DEFAULT_SEED, Seed

_FINAL_RATE = 0.0001
_STEPS_PER_CHUNK = 1 << 16
# Unrelated walks reuse negatives while these are in this core's cache, which spares most traffic between cores.
_WALKS_PER_DRAW = 8


class SkipGram(Config):
    dimensions: int = Field(default=128, ge=1, le=2048)
    """The length of each vector."""
    window: int = Field(default=5, ge=1, le=100)
    """How many nodes on either side of a node count as its context."""
    negatives: int = Field(default=5, ge=1, le=100)
    """Random nodes that each window is told apart from."""
    epochs: int = Field(default=1, ge=1, le=1000)
    """Passes over the walks."""
    learning_rate: float = Field(default=0.06, gt=0, le=0.2)
    """The size of the first step. It falls linearly."""
    trainer: Literal["citehop", "gensim"] = "citehop"
    """`gensim` is the slower reference, and needs the extra `gensim`."""
    seed: Seed = DEFAULT_SEED
    """The seed of the walks and of the first vectors."""


@dataclass(frozen=True)
class Corpus:
    """Walks from `starts`, made again chunk by chunk whenever they are wanted, so that none is kept."""

    walker: Walker
    nodes: int
    starts: ndarray
    length: int
    seed: int

    @property
    def chunk_size(self) -> int:
        # Even a small corpus has enough chunks for the learning rate to fall smoothly.
        return max(min(_STEPS_PER_CHUNK // self.length, len(self.starts) // 64), 1)

    @property
    def chunks(self) -> range:
        return range(ceil(len(self.starts) / self.chunk_size))

    def chunk(self, number: int) -> ndarray:
        starts = self.starts[number * self.chunk_size : (number + 1) * self.chunk_size]
        seed = np.random.SeedSequence([self.seed, number]).generate_state(1, np.uint64)[0]
        return self.walker.walks(starts, self.length, int(seed))

    def counts(self) -> ndarray:
        counts = np.zeros(self.nodes + 1, np.int64)  # the padding, -1, lands in the last
        for walks in map_in_threads(self.chunk, self.chunks):
            np.add.at(counts, walks.ravel(), 1)
        return counts[:-1]

    def __iter__(self) -> Iterator[list[int]]:
        for number in self.chunks:
            for walk in self.chunk(number).tolist():
                yield walk if walk[-1] >= 0 else walk[: walk.index(-1)]


def train_skipgram(corpus: Corpus, settings: SkipGram) -> tuple[ndarray, ndarray]:
    """Input and output vectors by node; zeros for a node on no walk. Threads share them without locks."""
    counts = corpus.counts()
    if not counts.any():
        return aligned_zeros(corpus.nodes, settings.dimensions), aligned_zeros(corpus.nodes, settings.dimensions)
    inputs, outputs = (_with_gensim if settings.trainer == "gensim" else _with_kernel)(corpus, counts, settings)
    if not np.abs(inputs).max() < 1e4:
        raise ConfigError(f"Skip-gram diverged at learning_rate {settings.learning_rate}. Lower it.")
    return inputs, outputs


def _with_kernel(corpus: Corpus, counts: ndarray, settings: SkipGram) -> tuple[ndarray, ndarray]:
    size = settings.dimensions
    padded_size = ceil(size / WIDTH) * WIDTH
    inputs, outputs = aligned_zeros(corpus.nodes, padded_size), aligned_zeros(corpus.nodes, padded_size)
    rng = np.random.default_rng(settings.seed)
    rng.random(out=inputs, dtype=np.float32)
    inputs -= 0.5
    inputs *= size**-0.5  # wider than word2vec starts, which spends its first steps growing
    inputs[:, size:] = 0
    inputs[counts == 0] = 0
    table = _table_of_negatives(counts, rng)
    draw_shape = (ceil(corpus.chunk_size / _WALKS_PER_DRAW), corpus.length, settings.negatives)
    draw_size = prod(draw_shape)
    steps = len(corpus.chunks) * settings.epochs

    def train(step: int) -> None:
        walks = corpus.chunk(step % len(corpus.chunks))
        reaches = np.random.default_rng([settings.seed, step]).integers(1, settings.window + 1, walks.shape, np.int32)
        # Going round the shuffled table gives each node its exact share.
        first_slot = step * draw_size % len(table)
        drawn = table.take(first_slot + np.arange(draw_size), mode="wrap").reshape(draw_shape)
        negatives = np.repeat(drawn, _WALKS_PER_DRAW, axis=0)[: len(walks)]
        rate = settings.learning_rate + (_FINAL_RATE - settings.learning_rate) * step / steps
        train_on_walks(inputs, outputs, walks, reaches, negatives, rate)

    for _ in progress(map_in_threads(train, range(steps)), "skip-gram", steps, "chunks"):
        pass
    return inputs[:, :size], outputs[:, :size]


def _table_of_negatives(counts: ndarray, rng: np.random.Generator) -> ndarray:
    """Nodes in random order. Each fills a share of the table that follows its count to the power 3/4."""
    length = max(8 * len(counts), 1 << 16)
    cumulative = np.cumsum(counts**0.75)
    slots = np.diff(np.rint(cumulative / cumulative[-1] * length), prepend=0).astype(np.int64)
    return rng.permutation(np.repeat(np.arange(len(counts), dtype=np.int32), slots))


def _with_gensim(corpus: Corpus, counts: ndarray, settings: SkipGram) -> tuple[ndarray, ndarray]:
    from gensim.models import Word2Vec

    model = Word2Vec(
        vector_size=settings.dimensions,
        window=settings.window,
        negative=settings.negatives,
        alpha=settings.learning_rate,
        min_alpha=_FINAL_RATE,
        sg=1,
        sample=0,
        min_count=1,
        seed=settings.seed,
        workers=thread_count(),
    )
    model.build_vocab_from_freq({node: count for node, count in enumerate(counts.tolist()) if count})
    model.train(corpus, total_examples=len(corpus.starts), epochs=settings.epochs)
    inputs, outputs = (aligned_zeros(corpus.nodes, settings.dimensions) for _ in range(2))
    inputs[model.wv.index_to_key], outputs[model.wv.index_to_key] = model.wv.vectors, model.syn1neg
    return inputs, outputs
