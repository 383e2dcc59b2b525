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
    rows of a matrix that is scaled by column alone.
    """
    weights = np.zeros(len(products.values), np.float32)
    residual, direction, image = np.zeros((3, len(weights)), np.float32)
    dense, penalties = zeroed_floats(atoms.shape[1]), penalties.astype(np.float32, copy=False)
    operands = *products.rows, *atoms.rows[:2], atoms.column_scale, penalties
    _solve(*operands, iterations, dense, residual, direction, image, weights)
    return products.with_values(weights)


@kernel
def _solve(
    starts: ndarray,
    chosen: ndarray,
    products: ndarray,
    indptr: ndarray,
    indices: ndarray,
    scale: ndarray,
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
        bounds, columns, values = _written_out(chosen[first:last], indptr, indices, scale)
        for _ in range(iterations):
            if error < 1e-12:
                break
            for k in range(first, last):
                share = direction[k]
                for entry in range(bounds[k - first], bounds[k - first + 1]):
                    dense[columns[entry]] += values[entry] * share
            curvature = 0.0
            for k in range(first, last):
                total = penalties[chosen[k]] * direction[k]
                for entry in range(bounds[k - first], bounds[k - first + 1]):
                    total += values[entry] * dense[columns[entry]]
                image[k] = total * (products[k] != 0)
                curvature += direction[k] * image[k]
            step, remaining = error / curvature, 0.0
            for k in range(first, last):
                for entry in range(bounds[k - first], bounds[k - first + 1]):
                    dense[columns[entry]] = 0
                weights[k] += step * direction[k]
                residual[k] -= step * image[k]
                remaining += residual[k] ** 2
            for k in range(first, last):
                direction[k] = residual[k] + remaining / error * direction[k]
            error = remaining


@kernel
def _written_out(rows: ndarray, indptr: ndarray, indices: ndarray, scale: ndarray) -> tuple[ndarray, ndarray, ndarray]:
    """These rows side by side with their values, since every iteration reads them three times."""
    bounds = np.zeros(len(rows) + 1, np.uint64)
    for i, row in enumerate(rows):
        bounds[i + 1] = bounds[i] + np.uint64(indptr[row + 1] - indptr[row])
    columns, values = np.empty(bounds[-1], np.uint32), np.empty(bounds[-1], np.float32)
    for i, row in enumerate(rows):
        for offset in range(bounds[i + 1] - bounds[i]):
            column = indices[np.uint64(indptr[row]) + offset]
            columns[bounds[i] + offset], values[bounds[i] + offset] = column, scale[column]
    return bounds, columns, values
