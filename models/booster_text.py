"""The text in which LightGBM saves a model."""

from typing import NamedTuple

import numpy as np
from numpy import ndarray

MISSING_ZERO, MISSING_NAN = 1, 2  # which values a split takes for missing, if any
_CATEGORICAL, _DEFAULT_LEFT = 1, 2  # bits of a split's `decision_type`; the next two are its kind of missing value


class Decisions(NamedTuple):
    """Of each split of every tree in turn."""

    is_categorical: ndarray
    missing: ndarray  # 0, `MISSING_ZERO` or `MISSING_NAN`
    missing_goes_left: ndarray


class BoosterText:
    """The fields of a LightGBM model, as they are written."""

    def __init__(self, text: str) -> None:
        header, *blocks = text.partition("end of trees")[0].split("\nTree=")
        self.header, self.trees = _fields(header), [_fields(block) for block in blocks]
        self.is_averaged = "\naverage_output" in header

    def joined(self, field: str, dtype: type) -> ndarray:
        """That field of every tree in turn."""
        return np.array(" ".join(tree[field] for tree in self.trees).split(), dtype)

    def decisions(self) -> Decisions:
        bits = self.joined("decision_type", np.int64)
        return Decisions(bits & _CATEGORICAL != 0, bits >> 2 & 3, bits & _DEFAULT_LEFT != 0)


def _fields(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
