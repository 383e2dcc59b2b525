"""Arithmetic within candidate lists. List i is `values[starts[i]:starts[i + 1]]`."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import fast_kernel, kernel

DECIMALS = 8
_COUNTED = 1024  # up to this length, comparing all pairs in vector lanes beats sorting


def z_scores(values: ndarray, starts: ndarray) -> ndarray:
    """(value − mean) / deviation in each list, or 0 where all are equal. NaN takes no part, and stays NaN."""
    out = np.empty(len(values), values.dtype)
    _z_scores(np.require(values, requirements=["C", "W"]), starts, out)
    return out


def percentiles(values: ndarray, starts: ndarray) -> ndarray:
    """The share of each list that is lower, with ties counting half. NaN takes no part, and stays NaN."""
    out = np.empty(len(values), np.float32)
    _percentiles(np.require(values, np.float32, ["C", "W"]), starts, out)
    return out


def true_ranks(scores: ndarray, starts: ndarray, is_true: ndarray, counted: ndarray | None = None) -> ndarray:
    """The rank of each list's true item among its `counted` others, a tie counting half; NaN where it has none."""
    owner = np.repeat(np.arange(len(starts) - 1), np.diff(starts))
    truth = np.full(len(starts) - 1, np.nan)
    truth[owner[is_true]] = scores[is_true]
    ahead = ((scores > truth[owner]) + 0.5 * (scores == truth[owner])) * ~is_true
    ranks = 1 + np.bincount(owner, ahead if counted is None else ahead * counted, len(truth))
    return np.where(np.isnan(truth), np.nan, ranks)


def probability_text(scores: ndarray) -> ndarray:
    """The softmax of each row as CSV bytes with `DECIMALS` decimals. Each line sums to exactly 1."""
    shares = np.exp(scores - scores.max(1, keepdims=True), dtype=np.float64)
    units = (shares * (10**DECIMALS / shares.sum(1, keepdims=True))).astype(np.uint32)
    units[np.arange(len(units)), scores.argmax(1)] += 10**DECIMALS - units.sum(1, np.uint32)
    text = np.empty((*units.shape, DECIMALS + 3), np.uint8)
    _spell(units.ravel(), text.reshape(-1, DECIMALS + 3))
    text[:, -1, -1] = ord("\n")
    return text.ravel()


@kernel
def _spell(units: ndarray, text: ndarray) -> None:
    for cell in range(len(units)):
        rest = np.uint64(units[cell])
        for place in range(DECIMALS + 1, 1, -1):
            text[cell, place] = np.uint64(48) + rest % np.uint64(10)
            rest //= np.uint64(10)
        text[cell, 0], text[cell, 1], text[cell, DECIMALS + 2] = np.uint64(48) + rest, 46, 44  # digit, point, comma


@fast_kernel
def _z_scores(values: ndarray, starts: ndarray, out: ndarray) -> None:
    for number in range(len(starts) - 1):
        own, result = values[starts[number] : starts[number + 1]], out[starts[number] : starts[number + 1]]
        total, count, squares = 0.0, 0.0, 0.0
        for row in range(len(own)):
            total += 0.0 if np.isnan(own[row]) else own[row]
            count += 0.0 if np.isnan(own[row]) else 1.0
        mean = total / max(count, 1)
        for row in range(len(own)):
            squares += 0.0 if np.isnan(own[row]) else (own[row] - mean) ** 2
        deviation = np.sqrt(squares / max(count, 1))
        scale = 1 / deviation if deviation > 1e-12 * abs(mean) else 0.0
        for row in range(len(own)):
            result[row] = (own[row] - mean) * scale


@kernel
def _percentiles(values: ndarray, starts: ndarray, out: ndarray) -> None:
    others = np.empty(len(values) + 32, np.float32)
    for number in range(len(starts) - 1):
        own, result = values[starts[number] : starts[number + 1]], out[starts[number] : starts[number + 1]]
        # Most values are often 0, so those are counted once.
        count = zeros = negatives = 0
        for row in range(len(own)):
            others[count] = own[row]
            count += abs(own[row]) > 0
            zeros += own[row] == 0
            negatives += own[row] < 0
        padded = (count + 31) // 32 * 32
        others[count:padded] = np.nan
        if count > _COUNTED:
            others[:count].sort()
        scale = 0.5 / (count + zeros)
        for row in range(len(own)):
            value = own[row]
            if value == 0:
                result[row] = (2 * negatives + zeros) * scale
            elif np.isnan(value):
                result[row] = np.nan
            else:
                halves = np.int32(0)
                if count > _COUNTED:
                    ordered = others[:count]
                    halves = np.int32(np.searchsorted(ordered, value) + np.searchsorted(ordered, value, "right"))
                else:
                    for other in range(padded):
                        halves = np.int32(halves + np.int32(others[other] < value) + np.int32(others[other] <= value))
                result[row] = (halves + 2 * zeros * (value > 0)) * scale
