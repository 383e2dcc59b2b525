"""Dense arrays that each thread keeps between calls, so that a call costs what it touches and not the graph's width."""

import threading

import numpy as np
from numpy import ndarray


class Scratch(threading.local):
    """Every item is `blank`, and a kernel must leave it so, unless the array only ever lists things."""

    def __init__(self, dtype: type, blank: float = 0) -> None:
        self._array: ndarray = np.empty(0, dtype)
        self._blank = blank

    def __call__(self, size: int) -> ndarray:
        if len(self._array) < size:
            self._array = np.full(size, self._blank, self._array.dtype)
        return self._array[:size]
