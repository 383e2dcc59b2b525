"""Where values stand among sorted reference values."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel

_ABREAST = 16  # searches that advance together, so that none waits for its own last load


def count_below(references: ndarray, starts: ndarray, values: ndarray, tie: float = 0.5) -> ndarray:
    """For `values[starts[i]:starts[i + 1]]`, how many of the sorted `references[i]` are smaller. A tie counts `tie`."""
    out = np.empty(len(values), np.float32)
    references, values = (np.ascontiguousarray(array, np.float32) for array in (references, values))
    _count_below(references, starts.astype(np.int64), values, float(tie), out)
    return out


@kernel
def _count_below(references: ndarray, starts: ndarray, values: ndarray, tie: float, out: ndarray) -> None:
    width = np.uint64(references.shape[1])
    lows = np.empty(_ABREAST, np.uint64)
    for group in range(len(starts) - 1):
        row = references[group]
        for first in range(starts[group], starts[group + 1], _ABREAST):
            count = min(_ABREAST, starts[group + 1] - first)
            lows[:] = 0
            size = width
            while size > 1:
                half = size >> np.uint64(1)
                for i in range(count):
                    lows[i] += half * np.uint64(row[lows[i] + half] < values[np.uint64(first + i)])
                size -= half
            for i in range(count):
                value = values[first + i]
                below = through = lows[i] + np.uint64(row[lows[i]] < value)
                if below < width and row[below] == value:
                    size = width - below
                    while size > 1:
                        half = size >> np.uint64(1)
                        through += half * np.uint64(row[through + half] <= value)
                        size -= half
                    through += np.uint64(1)
                out[first + i] = below + tie * (through - below) if value == value else np.nan
