"""Reductions over runs of an array, of a kind that numpy's `reduceat` lacks."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel


@kernel
def three_largest(starts: ndarray, values: ndarray) -> ndarray:
    """As (3, runs), the largest of each `values[starts[i]:starts[i + 1]]`, in order. Zeros pad a short run."""
    largest = np.empty((3, len(starts) - 1), np.float32)
    for run in range(len(starts) - 1):
        first = second = third = np.float32(0)
        for value in values[starts[run] : starts[run + 1]]:
            third = max(third, min(second, value))
            second = max(second, min(first, value))
            first = max(first, value)
        largest[0, run], largest[1, run], largest[2, run] = first, second, third
    return largest
