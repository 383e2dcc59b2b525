"""What each feature adds to a model's raw score of one row."""

import numpy as np
from numpy import ndarray

from citehop.engine.dense.shapley import Nodes, shapley_values
from citehop.models.booster_text import MISSING_NAN, MISSING_ZERO, BoosterText

_ZERO = np.float32(1e-35)  # what LightGBM takes for 0


class Explainer:
    """TreeSHAP for one model with numeric splits."""

    def __init__(self, text: str) -> None:
        model = BoosterText(text)
        self._thresholds, self._decisions = model.joined("threshold", np.float64), model.decisions()
        leaves = model.joined("num_leaves", np.int64)
        splits = leaves - 1  # of each tree
        self._longest_path, n_splits = int(splits.max()), len(self._thresholds)
        # For each split, how many splits and leaves the trees before its own have.
        first_split = np.repeat(splits.cumsum() - splits, splits)
        first_leaf = np.repeat(leaves.cumsum() - leaves, splits)
        # A tree numbers its splits from 0 up, and its leaves from -1 down.
        self._left, self._right = (
            np.where(child >= 0, first_split + child, n_splits + first_leaf + ~child)
            for child in (model.joined("left_child", np.int64), model.joined("right_child", np.int64))
        )
        parent = np.full(n_splits + leaves.sum(), -1)
        parent[self._left] = parent[self._right] = np.arange(n_splits)
        rows = np.r_[model.joined("internal_count", np.float64), model.joined("leaf_count", np.float64)]
        share = rows / rows[parent].clip(1)
        self._nodes = Nodes(
            parent, share, model.joined("split_feature", np.int64), model.joined("leaf_value", np.float64)
        )

    def of(self, row: ndarray) -> ndarray:
        values = row[self._nodes.feature].astype(np.float64)
        is_nan = np.isnan(values)
        values[is_nan | (abs(values) <= _ZERO)] = 0
        _, missing, missing_goes_left = self._decisions
        is_missing = np.where(missing == MISSING_NAN, is_nan, (missing == MISSING_ZERO) & (values == 0))
        goes_left = np.where(is_missing, missing_goes_left, values <= self._thresholds)
        is_taken = np.zeros(len(self._nodes.parent), bool)
        is_taken[np.where(goes_left, self._left, self._right)] = True
        return shapley_values(self._nodes, is_taken, len(row), self._longest_path)
