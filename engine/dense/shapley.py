"""Each feature's share of what some trees give one row: TreeSHAP (Lundberg, Erion and Lee, 2018).

Of a feature on the path to a leaf, let z be the share of training rows that follow the path at its splits, and o be 1
if this row does, else 0. The leaf, of value v, then adds to the Shapley value of feature i

    v · (oᵢ − zᵢ) · ∫₀¹ ∏ⱼ (zⱼ·(1 − t) + oⱼ·t) dt        over the path's other features j

The integrand is a polynomial, so Gauss–Legendre quadrature gives the integral exactly.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from numpy import ndarray

from citehop.engine.compiling import kernel


class Nodes(NamedTuple):
    """Of all the trees together: every split, and then every leaf."""

    parent: ndarray  # -1 for a root
    share: ndarray  # of the parent's training rows
    feature: ndarray  # of each split
    value: ndarray  # of each leaf


def shapley_values(nodes: Nodes, is_taken: ndarray, n_features: int, longest_path: int) -> ndarray:
    """By feature, and then the trees' mean value. A node `is_taken` if its parent would send the row there."""
    shares = np.zeros(n_features + 1)
    _add_leaves(*nodes, is_taken, *_quadratures((min(longest_path, n_features) + 1) // 2), shares)
    return shares


@cache
def _quadratures(most: int) -> tuple[ndarray, ndarray]:
    """Row n holds the n points of the rule on 0..1, and likewise their weights."""
    points, weights = np.zeros((2, most + 1, most))
    for count in range(1, most + 1):
        own_points, own_weights = np.polynomial.legendre.leggauss(count)
        points[count, :count], weights[count, :count] = (own_points + 1) / 2, own_weights / 2
    return points, weights


@kernel
def _add_leaves(
    parent: ndarray,
    share: ndarray,
    feature: ndarray,
    value: ndarray,
    is_taken: ndarray,
    points: ndarray,
    weights: ndarray,
    shares: ndarray,
) -> None:
    n_features = len(shares) - 1
    on_path, z, o = np.empty(n_features, np.int64), np.empty(n_features), np.empty(n_features)
    place_of = np.full(n_features, -1)  # of a feature in those three
    for leaf in range(len(value)):
        node, length, reach = len(feature) + leaf, 0, 1.0
        while parent[node] >= 0:
            split_on = feature[parent[node]]
            if place_of[split_on] < 0:
                place_of[split_on], on_path[length], z[length], o[length] = length, split_on, 1, 1
                length += 1
            z[place_of[split_on]] *= share[node]
            o[place_of[split_on]] *= is_taken[node]
            reach *= share[node]
            node = parent[node]
        shares[n_features] += reach * value[leaf]
        count = (length + 1) // 2
        for point in range(count):
            t, product = points[count, point], value[leaf] * weights[count, point]
            for j in range(length):
                product *= z[j] + (o[j] - z[j]) * t
            for i in range(length if product else 0):
                shares[on_path[i]] += product * (o[i] - z[i]) / (z[i] + (o[i] - z[i]) * t)
        for i in range(length):
            place_of[on_path[i]] = -1
