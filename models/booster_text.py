"""The text in which LightGBM saves a model."""

import numpy as np
from numpy import ndarray

CATEGORICAL, DEFAULT_LEFT = 1, 2  # bits of a split's `decision_type`; the next two say which values are missing


class BoosterText:
    """The fields of a LightGBM model, as they are written."""

    def __init__(self, text: str) -> None:
        header, *blocks = text.partition("end of trees")[0].split("\nTree=")
        self.header, self.trees = _fields(header), [_fields(block) for block in blocks]
        self.is_averaged = "\naverage_output" in header

    def joined(self, field: str, dtype: type) -> ndarray:
        """That field of every tree in turn."""
        return np.array(" ".join(tree[field] for tree in self.trees).split(), dtype)


def _fields(block: str) -> dict[str, str]:
    return dict(line.split("=", 1) for line in block.splitlines() if "=" in line)
