"""Reading lists on one snapshot: retrieve candidates, compute their features, and order them with a ranker."""

from collections.abc import Callable, Iterator, Sequence
from typing import TypeVar

import numpy as np
from numpy import ndarray
from pydantic import Field

from citehop.engine.sparse.retrieval import Vector
from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.jobs.datasets.selves import own_papers
from citehop.jobs.datasets.splits import Split
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.runtime.executors import map_blocks
from citehop.models.profiles import Profile
from citehop.models.ranker import MAX_GROUP, CandidateLists, RankerConfig
from citehop.models.retrieval import Retriever, searching_once
from citehop.schemas.graph import RELATIONS, Block
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import progress_counter

Result = TypeVar("Result")
Ranker = Callable[[ndarray], ndarray]
"""From features, shaped (columns, keys), to a score per key."""

LIST_INPUTS = (*RELATIONS, "content", "years")
_BLOCK_AUTHORS = 64


class ListConfig(RankerConfig):
    """Every setting of a recommender's training."""

    features: str = "recommend"
    candidates: int = Field(default=250, ge=10, le=MAX_GROUP)  # retrieved for each author
    lists: int = Field(default=20_000, ge=1)  # to train on, at most
    wanted_lists: int = Field(default=4000, ge=1)  # a further split fits its views anew, so none is drawn past this
    negative_share: float = Field(default=0.12, gt=0, le=1)  # of a list's false candidates, drawn to train on
    close_rivals: int = Field(default=0, ge=0)  # a false candidate's chance is at least this over its place
    trees: int = Field(default=350, ge=1, le=100_000)  # at most
    learning_rate: float = Field(default=0.06, gt=0, le=1)
    min_leaf_rows: int = Field(default=200, ge=1)
    feature_share: float = Field(default=0.2, gt=0, le=1)


class Lister:
    """Calls may come from several threads."""

    def __init__(
        self,
        store: Store,
        catalog: Catalog,
        snapshot: Snapshot,
        selection: Selection,
        size: int,
        runner: ViewRunner | None = None,
    ) -> None:
        """`runner` is one on that snapshot, if the caller has one."""
        runner = runner or ViewRunner(store, snapshot)
        self.graph = runner.graph(LIST_INPUTS)
        self.retriever = Retriever(self.graph, own_papers(self.graph, store.ids))
        self.features = OnDemand(runner, catalog, selection)
        self._size = size

    def retrieve(self, authors: ndarray, allowed: ndarray | None, least: int = 0) -> list[Vector]:
        return self.retriever.candidates_of(authors, max(self._size, least), allowed)

    def order(self, authors: ndarray, found: list[Vector], top: int, ranker: Ranker | None) -> list[Vector]:
        """The best of what was `found` for each of the distinct `authors`, by the ranker or else by retrieval."""
        return self.orders(authors, found, top, [ranker])[0]

    def orders(
        self, authors: ndarray, found: list[Vector], top: int, rankers: Sequence[Ranker | None]
    ) -> list[list[Vector]]:
        """The `order` by each of the rankers, which share one computation of the features."""
        # A ranker has seen nobody without a history.
        ranked = [number for number, author in enumerate(authors) if not Profile.of(self.graph, author).is_empty]
        block = _block(authors[ranked], [found[number] for number in ranked])
        features = self.features(block) if len(block) and any(rankers) else None

        def order_by(ranker: Ranker | None) -> list[Vector]:
            scored = list(found)
            if ranker is not None and features is not None:
                scores, first = ranker(features), 0
                for number in ranked:
                    papers = found[number].indices
                    scored[number] = Vector(papers, scores[first : first + len(papers)])
                    first += len(papers)
            return [best_first(vector, top) for vector in scored]

        return list(map(order_by, rankers))

    @searching_once()
    def examples(self, split: Split, config: ListConfig, authors: ndarray) -> CandidateLists:
        """The lists as retrieval makes them. One that misses all of the truth is dropped, never repaired."""
        block = _block(authors, self.retrieve(authors, split.allowed))
        true = split.truth[block.author, block.paper] != 0
        places = np.arange(len(block)) - np.repeat(block.starts[:-1], np.diff(block.starts)) + 1
        chances = np.clip(config.close_rivals / places, config.negative_share, 1)
        drawn = np.random.default_rng([config.seed, authors[0]]).random(len(block)) < chances
        kept = (true | drawn) & np.isin(block.author, block.author[true])
        uneven_chances = chances[kept] if config.close_rivals else None
        if not kept.any():
            no_rows = np.zeros((0, len(self.features.names)), np.float32)
            return CandidateLists(no_rows, np.zeros(0, bool), np.zeros(0, int), uneven_chances)
        block = Block(block.author[kept], block.paper[kept])
        return CandidateLists(self.features(block).T, true[kept], np.diff(block.starts), uneven_chances)


def in_blocks(
    work: Callable[[ndarray], Result], authors: ndarray, label: str, unit: str = "authors"
) -> Iterator[Result]:
    """`work` on blocks of the authors, in order, on the job's executor."""
    if len(authors) <= _BLOCK_AUTHORS:
        yield work(authors)
        return
    blocks = np.split(authors, range(_BLOCK_AUTHORS, len(authors), _BLOCK_AUTHORS))
    with progress_counter(label, len(authors), unit) as advance:
        for block, result in zip(blocks, map_blocks(work, blocks, bounded=False), strict=True):
            advance(len(block))
            yield result


def best_first(scored: Vector, top: int) -> Vector:
    """The `top` papers. The earlier candidate wins a tie."""
    papers, scores = scored
    order = np.argsort(-scores, kind="stable")[:top]
    return Vector(papers[order], scores[order])


def _block(authors: ndarray, found: list[Vector]) -> Block:
    papers = [vector.indices for vector in found]
    return Block(np.repeat(authors, list(map(len, papers))), np.concatenate([np.zeros(0, np.int32), *papers]))
