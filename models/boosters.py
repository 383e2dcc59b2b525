"""Fast prediction with boosters saved as LightGBM text."""

import re
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.dense.trees import MAX_LEAVES, Forest, Missing, Splits, Trees
from citehop.engine.threads import thread_count
from citehop.models.booster_text import BoosterText
from citehop.models.categories import SUFFIX, Categories
from citehop.models.contributions import Explainer
from citehop.models.processes import uses_library

# By LightGBM's missing type (none, zero, NaN), then by whether the default side is the left.
_MISSING = np.array(
    [
        [Missing.AS_ZERO, Missing.AS_ZERO],
        [Missing.ZERO_RIGHT, Missing.ZERO_LEFT],
        [Missing.NAN_RIGHT, Missing.NAN_LEFT],
    ]
)
_COVERED_OBJECTIVES = re.compile(r"binary sigmoid:(?P<slope>\S+)|regression|lambdarank|rank_xendcg")


def numbered_names(names: Sequence[str], chosen: Sequence[int]) -> list[str]:
    """For a model that is not kept, names of the `chosen` columns. Views that share no set may share their names."""
    suffixes = (SUFFIX if names[at].endswith(SUFFIX) else "" for at in chosen)
    return [f"column{number}{suffix}" for number, suffix in enumerate(suffixes)]


class Boosters:
    """The mean prediction of some LightGBM models.

    The tree kernel serves numeric trees of up to 256 leaves with a binary, ranking or L2 objective.
    LightGBM itself serves the rest, such as trees that split on categories. The models must share their categories.
    """

    def __init__(self, texts: Sequence[str]) -> None:
        self.texts = tuple(texts)
        self._categories = Categories.kept_in(texts[0]) if texts else Categories({})
        parsed = [model for model in map(_parse, texts) if model is not None]
        self.uses_kernel = len(parsed) == len(texts)
        if self.uses_kernel:
            self._forest = Forest([trees for trees, _ in parsed])
            self._slopes = [slope for _, slope in parsed]

    def predict(self, features: ndarray) -> ndarray:
        """One score per row of float32 `features`, shaped (features, rows)."""
        features = self._categories.coded(features.T).T
        if self.uses_kernel:
            sums = self._forest.sums(features)
            scores = [_sigmoid(slope * raw) if slope else raw for slope, raw in zip(self._slopes, sums, strict=True)]
        else:
            scores = _predict_by_lightgbm(self.texts, features)
        return np.mean(scores, axis=0)

    def predict_in_turn(self, features: ndarray) -> ndarray:
        """Each row's score by one model alone, the models taking turns."""
        scores, count = np.empty(features.shape[1]), len(self.texts)
        for number, text in enumerate(self.texts):
            scores[number::count] = Boosters([text]).predict(features[:, number::count].copy())
        return scores

    def contributions(self, features: ndarray) -> ndarray:
        """Per row, each feature's share of the raw score (TreeSHAP), and then the base value."""
        features = self._categories.coded(features.T).T
        if not self.uses_kernel:
            return np.mean(_predict_by_lightgbm(self.texts, features, pred_contrib=True), axis=0)
        # Importing LightGBM would take half of the time of `explain`.
        return np.array([np.mean([own.of(row) for own in self._explainers], axis=0) for row in features.T])

    @cached_property
    def _explainers(self) -> list[Explainer]:
        return [Explainer(text) for text in self.texts]

    def gains(self) -> ndarray:
        """Per feature, by how much the splits on it lowered the loss."""
        models = [BoosterText(text) for text in self.texts]
        split_on = np.concatenate([model.joined("split_feature", np.int64) for model in models])
        gain = np.concatenate([model.joined("split_gain", np.float64) for model in models])
        return np.bincount(split_on, gain.clip(0), int(models[0].header["max_feature_idx"]) + 1)


def _sigmoid(log_odds: ndarray) -> ndarray:
    """Importing scipy's would take longer than scoring a reading list."""
    return 1 / (1 + np.exp(np.minimum(-log_odds, 700)))


@uses_library("lightgbm")
def _predict_by_lightgbm(texts: tuple[str, ...], features: ndarray, **options: bool) -> list[ndarray]:
    return [booster.predict(features.T, num_threads=thread_count(), **options) for booster in _loaded(texts)]


@lru_cache(maxsize=8)  # a model and its folds, which score block after block
def _loaded(texts: tuple[str, ...]) -> list[Any]:
    import lightgbm

    return [lightgbm.Booster(model_str=text) for text in texts]


@lru_cache(maxsize=16)  # a job meets each fold's trees in training, in calibrating and in scoring
def _parse(text: str) -> tuple[Trees, float] | None:
    """The trees and the sigmoid's slope (0 for none), or None if the kernel does not cover the model."""
    model = BoosterText(text)
    objective = _COVERED_OBJECTIVES.fullmatch(model.header.get("objective", ""))
    if not objective or not model.trees or model.is_averaged:
        return None
    trees, joined = model.trees, model.joined
    decisions, leaf_counts = model.decisions(), joined("num_leaves", np.int64)
    if decisions.is_categorical.any() or leaf_counts.max() > MAX_LEAVES or joined("is_linear", np.int64).any():
        return None
    splits: list[tuple[int, int, int]] = []
    leaves: list[int] = []
    for number, tree in enumerate(trees):
        splits_before = len(leaves) - number  # each tree has one split fewer than leaves
        _lay_out(tree, splits_before, splits, leaves)
    order, first_leaf, first_right_leaf = np.array(splits, np.int64).reshape(-1, 3).T
    missing = _MISSING[decisions.missing, decisions.missing_goes_left.astype(int)]
    laid_out = Splits(
        joined("split_feature", np.int64)[order],
        joined("threshold", np.float64)[order],
        missing[order],
        first_leaf,
        first_right_leaf,
    )
    return Trees(laid_out, leaf_counts, joined("leaf_value", np.float64)[leaves]), float(objective["slope"] or 0)


def _lay_out(tree: dict[str, str], split_base: int, splits: list[tuple[int, int, int]], leaves: list[int]) -> None:
    """Append the tree's splits in preorder and its leaves from left to right."""
    left, right = ([int(child) for child in tree[side].split()] for side in ("left_child", "right_child"))
    leaf_base = len(leaves)

    def visit(node: int) -> None:
        if node < 0:
            leaves.append(leaf_base + ~node)
            return
        position, first_leaf = len(splits), len(leaves) - leaf_base
        splits.append((0, 0, 0))
        visit(left[node])
        splits[position] = (split_base + node, first_leaf, len(leaves) - leaf_base)
        visit(right[node])

    visit(0 if left else -1)
