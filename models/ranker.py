"""LightGBM LambdaRank on groups of candidates."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray
from pydantic import Field

from citehop.models.boosting import lightgbm_parameters, lightgbm_threads, naming_refusals
from citehop.models.categories import Categories
from citehop.models.processes import uses_library
from citehop.schemas.errors import InputError
from citehop.schemas.progress import progress_counter
from citehop.schemas.training import TreeConfig

MAX_GROUP = 10_000
"""LightGBM's limit on the rows of one group."""


class RankerConfig(TreeConfig):
    trees: int = Field(default=300, ge=1, le=100_000)
    learning_rate: float = Field(default=0.05, gt=0, le=1)
    leaves: int = Field(default=31, ge=2, le=131_072)
    l2: float = Field(default=10.0, ge=0)
    min_leaf_rows: int = Field(default=50, ge=1)
    feature_share: float = Field(default=0.5, gt=0, le=1)  # of the columns, drawn for each tree
    top: int = Field(default=20, ge=1)  # the loss, and NDCG on validation, look this far down a list
    patience: int = Field(default=50, ge=1)  # trees without a gain on validation before training stops


class CandidateLists(NamedTuple):
    """Candidate lists, one after another."""

    features: ndarray  # float32, (rows, columns), in either order
    labels: ndarray  # per row, 0 or 1
    sizes: ndarray  # rows per list
    chances: ndarray | None = None  # per row, with which it was kept, if some were likelier to be than others

    @classmethod
    def joined(cls, pieces: Sequence["CandidateLists"]) -> "CandidateLists":
        gathered = GatheredLists()
        for piece in pieces:
            gathered.add(piece)
        return gathered.whole()

    def only(self, columns: Sequence[int]) -> "CandidateLists":
        """The same lists with these columns."""
        if list(columns) == list(range(self.features.shape[1])):
            return self
        return self._replace(features=self.features[:, columns])


class GatheredLists:
    """Joins lists as they are made, so that no row is held twice."""

    def __init__(self) -> None:
        self._features = bytearray()  # unlike an array, it grows in place
        self._pieces: list[CandidateLists] = []  # each without its features' rows

    def __len__(self) -> int:
        return sum(len(piece.sizes) for piece in self._pieces)

    def add(self, piece: CandidateLists) -> None:
        self._features += piece.features.astype(np.float32, copy=False).tobytes()
        self._pieces.append(piece._replace(features=piece.features[:0].copy()))

    def whole(self) -> CandidateLists:
        no_rows, labels, sizes, chances = zip(*self._pieces, strict=True)
        return CandidateLists(
            np.frombuffer(self._features, np.float32).reshape(-1, no_rows[0].shape[1]),
            np.concatenate(labels),
            np.concatenate(sizes),
            None if chances[0] is None else np.concatenate(chances),
        )


class TrainedRanker(NamedTuple):
    booster: str  # LightGBM text, for `Boosters`
    trees: int


@uses_library("lightgbm")
def train_ranker(
    training: CandidateLists, names: Sequence[str], config: RankerConfig, validation: CandidateLists | None = None
) -> TrainedRanker:
    """The same trees on any number of threads. With `validation`, only those up to its best NDCG are kept."""
    import lightgbm

    if not training.labels.any():
        raise InputError("No candidate list holds a true item, so there is nothing to learn from. Bring more data.")
    params = lightgbm_parameters(
        config,
        objective="lambdarank",
        lambdarank_truncation_level=config.top,
        metric="ndcg",
        eval_at=[config.top],
        feature_fraction=config.feature_share,
    ) | {"num_threads": lightgbm_threads(training.features)}

    categories = Categories.seen_in(training.features, names)

    def binned(groups: CandidateLists, reference: Any = None) -> Any:
        return lightgbm.Dataset(
            categories.coded(groups.features),
            groups.labels,
            reference,
            group=groups.sizes,
            # A row that was kept once in n times stands for n rivals, which is as one with n times the odds.
            init_score=None if groups.chances is None else -np.log(groups.chances),
            feature_name=list(names),
            categorical_feature=list(categories.values) or "auto",
            params=params,
        )

    rows = binned(training)
    watched = [binned(validation, rows)] if validation is not None and validation.labels.any() else []
    with naming_refusals(), progress_counter("train", config.trees, "trees") as advance:
        callbacks: list[Any] = [lambda _: advance()]
        if watched:
            callbacks.append(lightgbm.early_stopping(config.patience, verbose=False))
        booster = lightgbm.train(params, rows, config.trees, watched, callbacks=callbacks)
    # The parameters that follow the trees name the thread count.
    text = booster.model_to_string().partition("\nparameters:")[0]
    return TrainedRanker(categories.added_to(text), booster.num_trees())
