"""Skip-gram steps with one set of negatives per window, which makes each step a small dense product."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.simd.lanes import (
    LINE,
    WIDTH,
    add,
    claim,
    divide,
    fma,
    load,
    multiply,
    splat,
    store,
    subtract,
    totals,
)

_GROUP = 6  # output vectors updated at once: they and their changes fill 12 of the 16 registers


def train_on_walks(
    inputs: ndarray, outputs: ndarray, walks: ndarray, reaches: ndarray, negatives: ndarray, rate: float
) -> None:
    """One SGD step per position of `walks`, in place and without locks. A walk ends at its first -1.

    The input vectors of the nodes within `reaches[w, i]` of position i move towards the output vector of
    `walks[w, i]`, and away from those of `negatives[w, i]`. The vectors' length is a multiple of 8.
    """
    if (
        inputs.shape != outputs.shape
        or inputs.shape[1] % WIDTH
        or not walks.shape == reaches.shape == negatives.shape[:2]
    ):
        raise ValueError("The vectors, walks, reaches and negatives do not fit each other.")
    _train(inputs, outputs, walks, reaches, negatives, np.float32(rate))


@kernel
def _train(
    inputs: ndarray, outputs: ndarray, walks: ndarray, reaches: ndarray, negatives: ndarray, rate: np.float32
) -> None:
    size, longest, drawn = inputs.shape[1], walks.shape[1], negatives.shape[2]
    context = np.zeros(longest + 1, np.int64)
    gradients = np.zeros((longest + 1, WIDTH), np.float32)
    targets, upcoming = np.zeros(_GROUP, np.int64), np.zeros(_GROUP, np.int64)
    rates, labels = np.zeros(WIDTH, np.float32), np.zeros(WIDTH, np.float32)
    zero, one = splat(0), splat(1)
    for w in range(len(walks)):
        length = 0
        while length < longest and walks[w, length] >= 0:
            length += 1
        for i in range(length):
            centre, count = walks[w, i], 0
            for j in range(max(i - reaches[w, i], 0), min(i + reaches[w, i] + 1, length)):
                context[count] = walks[w, j] * size
                count += j != i
            context[count] = context[0]  # scores are taken two at a time
            following = min(i + 1, length - 1)
            upcoming[0] = walks[w, following] * size
            for k in range(min(drawn, _GROUP - 1)):
                upcoming[k + 1] = negatives[w, following, k] * size
            # Each input vector is fetched well before a window reaches it, even in the next walk.
            ahead = walks[w, i + 12] if i + 12 < length else walks[min(w + 1, len(walks) - 1), (i + 12) % length]
            ahead = max(ahead, 0) * size

            for first in range(0, drawn + 1, _GROUP):
                for k in range(_GROUP):
                    is_centre = first + k == 0
                    target = negatives[w, i, first + k - 1] if 0 < first + k <= drawn else centre
                    targets[k] = target * size
                    labels[k] = is_centre
                    rates[k] = rate if is_centre or target != centre else 0
                t0, t1, t2, t3, t4, t5 = targets[0], targets[1], targets[2], targets[3], targets[4], targets[5]

                for c in range(0, count, 2):
                    a0 = a1 = a2 = a3 = a4 = a5 = b0 = b1 = b2 = b3 = b4 = b5 = zero
                    row_a, row_b = context[c], context[c + 1]
                    for d in range(0, size, WIDTH):
                        a, b = load(inputs, row_a + d), load(inputs, row_b + d)
                        o = load(outputs, t0 + d)
                        a0, b0 = fma(a, o, a0), fma(b, o, b0)
                        o = load(outputs, t1 + d)
                        a1, b1 = fma(a, o, a1), fma(b, o, b1)
                        o = load(outputs, t2 + d)
                        a2, b2 = fma(a, o, a2), fma(b, o, b2)
                        o = load(outputs, t3 + d)
                        a3, b3 = fma(a, o, a3), fma(b, o, b3)
                        o = load(outputs, t4 + d)
                        a4, b4 = fma(a, o, a4), fma(b, o, b4)
                        o = load(outputs, t5 + d)
                        a5, b5 = fma(a, o, a5), fma(b, o, b5)
                    store(gradients, c * WIDTH, totals((a0, a1, a2, a3, a4, a5, zero, zero)))
                    store(gradients, (c + 1) * WIDTH, totals((b0, b1, b2, b3, b4, b5, zero, zero)))

                for c in range(count):
                    # exp(-x) as (1 - x/1024)^1024 gives the sigmoid to within 0.0003.
                    power = fma(load(gradients, c * WIDTH), splat(-1 / 1024), one)
                    for _ in range(10):
                        power = multiply(power, power)
                    error = subtract(load(labels, 0), divide(one, add(one, power)))
                    store(gradients, c * WIDTH, multiply(error, load(rates, 0)))

                for d in range(0, size, WIDTH):
                    if d % LINE == 0:
                        claim(inputs, ahead + d)
                        for k in range(_GROUP):
                            claim(outputs, upcoming[k] + d)
                    o0, o1, o2 = load(outputs, t0 + d), load(outputs, t1 + d), load(outputs, t2 + d)
                    o3, o4, o5 = load(outputs, t3 + d), load(outputs, t4 + d), load(outputs, t5 + d)
                    a0 = a1 = a2 = a3 = a4 = a5 = zero
                    for c in range(count):
                        at = context[c] + d
                        a = load(inputs, at)
                        g = splat(gradients[c, 0])
                        a0, b = fma(g, a, a0), fma(g, o0, a)
                        g = splat(gradients[c, 1])
                        a1, b = fma(g, a, a1), fma(g, o1, b)
                        g = splat(gradients[c, 2])
                        a2, b = fma(g, a, a2), fma(g, o2, b)
                        g = splat(gradients[c, 3])
                        a3, b = fma(g, a, a3), fma(g, o3, b)
                        g = splat(gradients[c, 4])
                        a4, b = fma(g, a, a4), fma(g, o4, b)
                        g = splat(gradients[c, 5])
                        a5, b = fma(g, a, a5), fma(g, o5, b)
                        store(inputs, at, b)
                    # Loaded again, because a node may be drawn twice.
                    store(outputs, t0 + d, add(load(outputs, t0 + d), a0))
                    store(outputs, t1 + d, add(load(outputs, t1 + d), a1))
                    store(outputs, t2 + d, add(load(outputs, t2 + d), a2))
                    store(outputs, t3 + d, add(load(outputs, t3 + d), a3))
                    store(outputs, t4 + d, add(load(outputs, t4 + d), a4))
                    store(outputs, t5 + d, add(load(outputs, t5 + d), a5))
