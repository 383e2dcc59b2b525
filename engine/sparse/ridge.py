"""Ridge regression of sparse rows on a few other rows each."""

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel
from citehop.engine.scratch import zeroed_floats
from citehop.engine.simd.lanes import prefetch
from citehop.engine.sparse.frontier import Frontier
from citehop.engine.sparse.matrix import Matrix


def ridge_weights(products: Frontier, atoms: Matrix, penalties: ndarray, iterations: int) -> Frontier:
    """For each row y, the w that minimises ‖y − Σ wₖ·atomₖ‖² + Σ penaltyₖ·wₖ², by conjugate gradients.

    `products` holds y·atomₖ for the atoms that y may use. An entry of 0 rules its atom out. The atoms are the
    rows of a weighted matrix without scales.
    """
    weights = np.zeros(len(products.values), np.float32)
    residual, direction, image = np.zeros((3, len(weights)), np.float32)
    dense, penalties = zeroed_floats(atoms.shape[1]), penalties.astype(np.float32, copy=False)
    indptr, indices, values = atoms.rows
    assert values is not None
    _solve(*products.rows, indptr, indices, values, penalties, iterations, dense, residual, direction, image, weights)
    return products.with_values(weights)


@kernel
def _solve(
    starts: ndarray,
    chosen: ndarray,
    products: ndarray,
    indptr: ndarray,
    indices: ndarray,
    values: ndarray,
    penalties: ndarray,
    iterations: int,
    dense: ndarray,
    residual: ndarray,
    direction: ndarray,
    image: ndarray,
    weights: ndarray,
) -> None:
    for row in range(len(starts) - 1):
        first, last = starts[row], starts[row + 1]
        error = 0.0
        for k in range(first, last):
            residual[k] = direction[k] = products[k]
            error += products[k] ** 2
            prefetch(indices, indptr[chosen[k]])
            prefetch(values, indptr[chosen[k]])
        for _ in range(iterations):
            if error < 1e-12:
                break
            for k in range(first, last):
                share = direction[k]
                for entry in range(np.uint64(indptr[chosen[k]]), np.uint64(indptr[chosen[k] + 1])):
                    dense[indices[entry]] += values[entry] * share
            curvature = 0.0
            for k in range(first, last):
                total = penalties[chosen[k]] * direction[k]
                for entry in range(np.uint64(indptr[chosen[k]]), np.uint64(indptr[chosen[k] + 1])):
                    total += values[entry] * dense[indices[entry]]
                image[k] = total * (products[k] != 0)
                curvature += direction[k] * image[k]
            step, remaining = error / curvature, 0.0
            for k in range(first, last):
                for entry in range(np.uint64(indptr[chosen[k]]), np.uint64(indptr[chosen[k] + 1])):
                    dense[indices[entry]] = 0
                weights[k] += step * direction[k]
                residual[k] -= step * image[k]
                remaining += residual[k] ** 2
            for k in range(first, last):
                direction[k] = residual[k] + remaining / error * direction[k]
            error = remaining
