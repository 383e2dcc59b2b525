"""Features and scores of any pair on the whole graph, for the server and for SQL. All that is prepared is kept."""

import threading
from collections.abc import Callable, Collection, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache, partial
from itertools import pairwise

import numpy as np
import pyarrow as pa
from numpy import ndarray

from citehop.engine.threads import map_in_threads, thread_count
from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.featurestore.finder import Finder
from citehop.featurestore.functions import PairFunction
from citehop.featurestore.pairsets import BLOCK_AUTHORS, BLOCK_ROWS
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.computing import OnDemand, ViewRunner
from citehop.jobs.training.compatibility import check_features
from citehop.jobs.training.trained import load_scorer
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model, Snapshot
from citehop.schemas.progress import progress
from citehop.schemas.view import Producer, View

_SETS_KEPT = 64
_BLOCKS_PER_THREAD = 8  # authors differ in cost, so threads finish together only if the blocks are many
_FEWEST_AUTHORS = 16  # in a block, since some kernels take that many at once


class _SharingRunner(ViewRunner):
    """Prepares each view once, however many sets and models have it."""

    def __init__(self, store: Store, few_keys: bool) -> None:
        super().__init__(store, Snapshot(), few_keys=few_keys)
        self._producers: dict[tuple[str, ...], Producer] = {}

    def prepare(self, view: View, wanted: Collection[str]) -> Producer:
        key = (view.name, *view.columns_for(wanted))
        if key not in self._producers:
            self._producers[key] = super().prepare(view, wanted)
        return self._producers[key]


class Prepared:
    """The feature sets and models of one version of a store, each made ready at its first use."""

    def __init__(self, store: Store, *, few_keys: bool = False) -> None:
        self.store, self.catalog, self.runner = store, Catalog(store), _SharingRunner(store, few_keys)
        # Only what succeeds is kept, so the names that requests make up cost no memory.
        self.model = cache(self._checked_model)
        self.scorer = cache(lambda name: load_scorer(store, self.model(name)))
        self.model_features = cache(lambda name: OnDemand(self.runner, self.catalog, self.model(name).columns))
        self.set_features = lru_cache(_SETS_KEPT)(lambda sets: OnDemand(self.runner, self.catalog, self.select(sets)))

    def select(self, sets: Sequence[str]) -> Selection:
        # The catalogue checks a set's columns against each other, so these become one set in a copy of it.
        catalog, together = copy(self.catalog), "+".join(sets)
        if len(sets) > 1:
            catalog.sets = {**catalog.sets, together: list(sets)}
        return catalog.select(together)

    def own_name(self, name: str) -> str:
        """The version in use goes by NAME even if it is asked for as NAME@N, so that it is loaded once."""
        manifest = self.store.manifest
        plain = manifest.model_name(name)
        return plain if manifest.find_model(name) is manifest.models.get(plain) else name

    def scoring_model(self, name: str) -> Model:
        model = self.model(name)
        if not (model.boosters or model.kind == "ranker"):
            raise ConfigError(f"Model {name!r} has no trees to score with, since its data was too small to train on.")
        return model

    def _checked_model(self, name: str) -> Model:
        check_features(self.store, self.catalog, name)
        return self.store.manifest.model(name)


class AnyPairs:
    """The `PairSource` behind SQL's `features` and `score`."""

    def __init__(self, store: Store) -> None:
        self._store, self._prepared = store, Prepared(store, few_keys=True)
        self._lock = threading.Lock()  # DuckDB's threads would otherwise each prepare the same view

    def encode(self, side: str, texts: pa.Array) -> ndarray:
        return self._finders[side].encode(texts)

    def has_read(self, author: ndarray, paper: ndarray) -> ndarray:
        with self._lock:
            graph = self._prepared.runner.graph()
        return graph.has_read(author, paper)

    def features(self, name: str) -> PairFunction:
        with self._lock:
            features = self._prepared.set_features((name,))
        return PairFunction(features.names, partial(_in_blocks, features))

    def score(self, name: str) -> PairFunction:
        prepared, name = self._prepared, self._prepared.own_name(name)
        with self._lock:
            if prepared.scoring_model(name).kind == "ranker":
                raise ConfigError(
                    f"Model {name!r} is a ranker, which scores a candidate against the others of its source and time. "
                    "Give those, with their times, to `citehop score`."
                )
            features, scorer = prepared.model_features(name), prepared.scorer(name)
        return PairFunction(["score"], partial(_in_blocks, lambda block: scorer(features(block), block)[None]))

    @cached_property
    def _finders(self) -> dict[str, Finder]:
        store = self._store
        return {side: Finder(store, store.manifest.dataset, side, ids) for side, ids in store.ids.items()}


def _in_blocks(compute: Callable[[Block], ndarray], author: ndarray, paper: ndarray) -> ndarray:
    """The values of pairs that are sorted by author, shaped (columns, pairs)."""
    whole = Block(author, paper)
    authors_per_block = len(whole.authors) // (_BLOCKS_PER_THREAD * thread_count())
    between_authors = whole.starts[:: np.clip(authors_per_block, _FEWEST_AUTHORS, BLOCK_AUTHORS)]
    cuts = np.unique(np.r_[between_authors, np.arange(0, len(whole), BLOCK_ROWS), len(whole)])
    if len(cuts) == 2:
        return compute(whole)
    pieces = [slice(*ends) for ends in pairwise(cuts)]
    computed = map_in_threads(lambda rows: compute(Block(author[rows], paper[rows])), pieces)
    return np.hstack(list(progress(computed, "pairs", len(pieces), "blocks")))
