"""Reading lists on one snapshot: retrieve candidates, compute their features, and order them with a ranker."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy import ndarray
from pydantic import Field

from citehop.engine.sparse.retrieval import Vector
from citehop.engine.threads import map_in_threads
from citehop.featurestore import Store
from citehop.featurestore.features import Selection, column_names
from citehop.jobs.datasets.selves import own_papers
from citehop.jobs.datasets.splits import Protocol, Split, draw_split
from citehop.jobs.features.catalog import Catalog, current_manifest
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.models.boosters import Boosters
from citehop.models.profiles import Profile
from citehop.models.ranker import MAX_GROUP, Groups, RankerConfig, train_ranker
from citehop.models.retrieval import Retriever
from citehop.schemas.config import fingerprint
from citehop.schemas.graph import GRAPH_INPUTS, RELATIONS, Block
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import conclude, progress_counter, stage

Result = TypeVar("Result")

_VERSION = "3"  # changes whenever retrieval or training would give another ranker
_BLOCK_AUTHORS = 64
_TRAINING_SHARE, _MAX_SPLITS = 0.1, 5
# With fewer lists, or fewer than this per tree, a ranker learns noise.
_LISTS_NEEDED, _LISTS_PER_TREE = 100, 10
# On a few true papers per list, the plain log loss orders them as well as LambdaRank does, in less time.
_LIGHTGBM = {"objective": "binary", "extra_trees": True, "max_bin": 63}


class ListConfig(RankerConfig):
    """Every setting of a recommender's training."""

    features: str = "recommend"
    candidates: int = Field(default=300, ge=10, le=MAX_GROUP)  # retrieved for each author
    lists: int = Field(default=6000, ge=1)  # to train on, at most
    negative_share: float = Field(default=0.25, gt=0, le=1)  # of a list's false candidates, drawn to train on
    trees: int = Field(default=400, ge=1, le=100_000)  # at most
    min_leaf_rows: int = Field(default=200, ge=1)
    feature_share: float = Field(default=0.2, gt=0, le=1)


class Lister:
    """Calls may come from several threads."""

    def __init__(self, store: Store, catalog: Catalog, snapshot: Snapshot, selection: Selection, size: int) -> None:
        runner = ViewRunner(store, snapshot)
        self.graph = runner.graph((*RELATIONS, "content", "years"))
        self.retriever = Retriever(self.graph, own_papers(self.graph, store.ids))
        self.features = OnDemand(runner, catalog, selection)
        self._size = size

    def retrieve(self, authors: ndarray, allowed: ndarray | None, least: int = 0) -> list[Vector]:
        size = max(self._size, least)
        return [self.retriever.candidates(Profile.of(self.graph, author), size, allowed) for author in authors]

    def order(self, authors: ndarray, found: list[Vector], top: int, ranker: Boosters | None) -> list[Vector]:
        """The best of what was `found` for each of the distinct `authors`, by the ranker or else by retrieval."""
        # The ranker has seen nobody without a history.
        ranked = [number for number, author in enumerate(authors) if not Profile.of(self.graph, author).is_empty]
        block, found = _block(authors[ranked], [found[number] for number in ranked]), list(found)
        if ranker is not None and len(block):
            scores = ranker.predict(self.features(block))
            for number in ranked:
                papers = found[number].indices
                found[number], scores = Vector(papers, scores[: len(papers)]), scores[len(papers) :]
        orders = (np.argsort(-scores, kind="stable")[:top] for _, scores in found)
        return [Vector(papers[order], scores[order]) for (papers, scores), order in zip(found, orders, strict=True)]

    def examples(self, split: Split, config: ListConfig, authors: ndarray) -> Groups:
        """The lists as retrieval makes them. One that misses all of the truth is dropped, never repaired."""
        block = _block(authors, self.retrieve(authors, split.allowed))
        true = split.truth[block.author, block.paper] != 0
        drawn = np.random.default_rng([config.seed, authors[0]]).random(len(block)) < config.negative_share
        kept = (true | drawn) & np.isin(block.author, block.author[true])
        if not kept.any():
            return Groups(np.zeros((0, len(self.features.names)), np.float32), np.zeros(0, bool), np.zeros(0, int))
        block = Block(block.author[kept], block.paper[kept])
        return Groups(self.features(block).T, true[kept], np.diff(block.starts))


class Trained(NamedTuple):
    booster: str | None  # None if the data is too small to learn from
    splits: list[str]
    metrics: dict[str, Any]


def training_stamp(store: Store, config: ListConfig) -> str:
    """A hash of all that training would see."""
    selection = Catalog(store).select(config.features)
    manifest = current_manifest(store, selection)
    views = [(manifest.definition(view), columns) for view, columns in selection.items()]
    return fingerprint(_VERSION, config, views, manifest.snapshot_inputs(Snapshot(), GRAPH_INPUTS))


@stage("Training")
def train_lists(
    store: Store,
    catalog: Catalog,
    selection: Selection,
    config: ListConfig,
    name: str,
    base: Snapshot,
    protocol: Protocol,
) -> Trained:
    """Train a ranker on what splits of the snapshot `base` hide. Splits by year step further and further back."""
    rng, snapshot = np.random.default_rng([config.seed, 1]), base
    names: list[str] = []
    pieces: list[Groups] = []
    lists = wanted = 0
    while len(names) < _MAX_SPLITS and lists < config.lists * 0.8:
        split = draw_split(store, f"{name}_{len(names) + 1}", snapshot, protocol, _TRAINING_SHARE, rng)
        if split is None:
            break
        names.append(split.name)
        snapshot = split.snapshot if protocol == "year" else base
        authors = split.authors(config.lists - lists, config.seed + len(names))
        lister = Lister(store, catalog, split.snapshot, selection, config.candidates)
        pieces += in_blocks(partial(lister.examples, split, config), authors, f"split {len(names)}")
        lists, wanted = sum(len(piece.sizes) for piece in pieces), wanted + split.truth[authors].nnz
    if lists < min(_LISTS_NEEDED, config.lists / 2):
        if protocol == "year":  # too few authors return in later years
            conclude("on random splits, since splits by year gave too few lists")
            return train_lists(store, catalog, selection, config, name, base, "random")
        conclude(f"no ranker, since {lists:,} lists are too few")
        return Trained(None, names, {"protocol": protocol, "lists": lists})
    parts = ((piece.features, piece.labels, piece.sizes) for piece in pieces)
    training = Groups(*map(np.concatenate, zip(*parts, strict=True)))
    del pieces
    trees = min(config.trees, max(lists // _LISTS_PER_TREE, 1))
    conclude(f"a ranker of {trees:,} trees on {lists:,} retrieved lists")
    settings = {"trees": trees, "lightgbm": {**_LIGHTGBM, **config.lightgbm}}
    ranker = train_ranker(training, column_names(selection), config.model_copy(update=settings))
    retrieved = float(training.labels.sum() / wanted)
    metrics = {"protocol": protocol, "lists": lists, "rows": len(training.labels), "retrieved_share": retrieved}
    return Trained(ranker.booster, names, metrics)


def in_blocks(work: Callable[[ndarray], Result], authors: ndarray, label: str) -> Iterator[Result]:
    """`work` on blocks of the authors, in order, on every thread."""
    if len(authors) <= _BLOCK_AUTHORS:
        yield work(authors)
        return
    blocks = np.split(authors, range(_BLOCK_AUTHORS, len(authors), _BLOCK_AUTHORS))
    with progress_counter(label, len(authors), "authors") as advance:
        for block, result in zip(blocks, map_in_threads(work, blocks, bounded=False), strict=True):
            advance(len(block))
            yield result


def _block(authors: ndarray, found: list[Vector]) -> Block:
    papers = [vector.indices for vector in found]
    return Block(np.repeat(authors, list(map(len, papers))), np.concatenate([np.zeros(0, np.int32), *papers]))
