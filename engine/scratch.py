"""Dense arrays that each thread keeps between calls, so that a call costs what it touches and not the graph's width."""

import threading

import numpy as np
from numpy import ndarray


class Scratch(threading.local):
    """Every item is `blank` or else 0, and a kernel must leave it so, unless the array only ever lists things."""

    def __init__(self, dtype: type, blank: float | None = None) -> None:
        self._array: ndarray = np.empty(0, dtype)
        self._blank = blank

    def __call__(self, size: int) -> ndarray:
        if len(self._array) < size:
            self._array = np.zeros(size, self._array.dtype)  # which takes no memory until it is written
            if self._blank is not None:
                self._array.fill(self._blank)
        return self._array[:size]


zeroed_floats = Scratch(np.float32)
"""For kernels that need one such array at a time. Sharing it keeps it in the processor's cache."""
