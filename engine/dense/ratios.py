"""Division as features want it."""

import numpy as np
from numpy import ndarray


def ratio(top: ndarray, bottom: ndarray) -> ndarray:
    """0 where the denominator is."""
    return np.divide(top, bottom, out=np.zeros(top.shape, np.float32), where=bottom != 0)
