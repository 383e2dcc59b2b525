"""Using a stored model: its boosters, and the rows that it learned from."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.pairsets import read_part
from citehop.featurestore.vocabulary import Vocabulary
from citehop.models.boosters import Boosters
from citehop.models.fusion import Fusion
from citehop.schemas.errors import ConfigError
from citehop.schemas.graph import Block
from citehop.schemas.manifest import Model


def load_boosters(store: Store, model: Model) -> Boosters:
    return Boosters([store.files.read_bytes(file).decode() for file in model.boosters])


def load_fusion(store: Store, model: Model) -> Fusion:
    """A ranker's trees and networks."""
    networks = {part: store.files.read_array(file) for part, file in model.files.items()}
    trees = load_boosters(store, model) if model.boosters else None
    return Fusion(trees, networks or None, model.decision["tree_weight"])


def load_scorer(store: Store, model: Model) -> Callable[[np.ndarray, Block], np.ndarray]:
    """Any model as a function from a block's features to its scores. A ranker's are standardised in each list."""
    if model.kind == "ranker":
        fusion = load_fusion(store, model)
        return lambda features, block: fusion.own_scores(features, block.list_starts)
    boosters = load_boosters(store, model)
    return lambda features, _: boosters.predict(features)


def scoring_threads(store: Store, model: Model) -> AbstractContextManager[None]:
    """Hold this while threads call the model's scorer."""
    return load_fusion(store, model).scoring() if model.kind == "ranker" else nullcontext()


def may_have_seen(store: Store, model: Model) -> Callable[[Block], np.ndarray]:
    """For a model that draws its own rows: a test of whether it may have trained on a block's keys."""
    if model.kind == "ranker":
        until = model.decision.get("until", np.inf)  # store format 1 did not keep it
        return lambda block: np.asarray(block.time) < until
    graph = store.graph(uses=()).only(["reads"])
    return lambda block: graph.has_read(block.author, block.paper)


def check_pairs(store: Store, name: str, pairs: str) -> None:
    """Refuse a pair set that the model `name` cannot score."""
    model, pair_set = store.manifest.model(name), store.manifest.pair_set(pairs)
    if not model.columns:
        raise ConfigError(f"Model {name!r} is a {model.kind}, which has no features of pairs to score them by.")
    if model.kind == "recommender" and not model.boosters:
        raise ConfigError(f"Model {name!r} has no trees to score with, since its data was too small to train on.")
    if model.kind != "ranker":
        return
    if "time" not in pair_set.key_columns:
        raise ConfigError(f"Model {name!r} is a ranker, which needs times, and {pairs!r} has no column `time`.")
    parts = (read_part(store.files, pair_set, number) for number in range(len(pair_set.parts)))
    blocks = (part.block(store.ids, store.time_axis) for part in parts)
    if not any(np.diff(block.list_starts).max() > 1 for block in blocks):
        raise ConfigError(
            f"Model {name!r} scores a candidate against the others of its source and time, and each pair of {pairs!r} "
            "stands alone. Give each source and time two candidates or more."
        )


def pair_keys(rows: pa.Table) -> pa.ChunkedArray:
    """Each row's author and paper as one text, so that tables match whether their ids are integers or text."""
    return pc.binary_join_element_wise(rows["author"].cast(pa.string()), rows["paper"].cast(pa.string()), "\0")


class UnseenScorer:
    """Scores a pair that the model trained on with the one fold that did not see its label.

    If the model could have learned a label from the author's other rows, that fold scores all of the author's pairs.
    """

    def __init__(self, store: Store, model: Model) -> None:
        trained = store.files.read_table(model.files["oof"], ["author", "paper", "fold"])
        self._by_pair = _FoldsByKey(pair_keys(trained), trained["fold"])
        self._by_author = None
        if model.decision.get("remembers_authors"):
            self._by_author = _FoldsByKey(trained["author"].cast(pa.string()), trained["fold"])
        self._boosters = [Boosters([store.files.read_bytes(file).decode()]) for file in model.boosters]

    def correct(self, keys: pa.Table, features: np.ndarray, scores: np.ndarray) -> np.ndarray:
        """Replace the `scores` of those keys in place, and return which pairs were trained on."""
        pair_folds = self._by_pair.find(pair_keys(keys))
        folds = pair_folds if self._by_author is None else self._by_author.find(keys["author"].cast(pa.string()))
        for fold in np.unique(folds[folds >= 0]):
            scores[folds == fold] = self._boosters[fold].predict(features[:, folds == fold])
        return pair_folds >= 0


class _FoldsByKey:
    def __init__(self, keys: pa.ChunkedArray, folds: pa.ChunkedArray) -> None:
        self._keys = Vocabulary(pa.chunked_array([keys.unique()]))
        self._folds = folds.take(pc.index_in(self._keys.ids, keys.combine_chunks())).fill_null(-1).to_numpy()

    def find(self, keys: pa.ChunkedArray) -> np.ndarray:
        """-1 for a key that no fold has."""
        return self._folds[self._keys.encode(keys)]
