"""Scoring candidate lists with trees, set networks or both."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass

import numpy as np
from numpy import ndarray

from citehop.engine.dense.list_scores import true_ranks, z_scores
from citehop.models.boosters import Boosters
from citehop.models.processes import runs_apart
from citehop.models.ranker import CandidateLists
from citehop.models.setnet import Weights, network_scores
from citehop.models.torch_threads import torch_threads


@dataclass(frozen=True)
class Fusion:
    trees: Boosters | None
    networks: Weights | None
    tree_weight: float  # it counts only where there are both

    def scoring(self) -> AbstractContextManager[None]:
        """Hold this while scoring, so that torch starts no threads under ours."""
        return torch_threads(1) if self.networks and not runs_apart("torch") else nullcontext()

    def scores(self, features: ndarray, starts: ndarray) -> dict[str, ndarray]:
        """By `tree`, `network` and `fusion`, so far as there are any. The last is the model's own.

        `features` is (columns, rows). The scores of each model are standardised in each list.
        """
        scores = {}
        if self.trees:
            scores["tree"] = z_scores(self.trees.predict(features), starts)
        if self.networks:
            scores["network"] = z_scores(network_scores(self.networks, features.T, starts), starts)
        if self.trees and self.networks:
            scores["fusion"] = _mix(scores, self.tree_weight)
        return scores

    def own_scores(self, features: ndarray, starts: ndarray) -> ndarray:
        *_, own = self.scores(features, starts).values()
        return own

    def best_tree_weight(self, validation: CandidateLists) -> float:
        """The weight, in twentieths, with the best MRR."""
        starts, weights = np.r_[0, validation.sizes.cumsum()], np.linspace(1, 0, 21).round(2)
        with self.scoring():
            scores = self.scores(validation.features.T, starts)
        mrr = [np.mean(1 / true_ranks(_mix(scores, weight), starts, validation.labels)) for weight in weights]
        return float(weights[np.argmax(mrr)])


@dataclass(frozen=True)
class Panel:
    """Variants of a model, each of which reads some of the columns, so that features are computed once for all."""

    models: Mapping[str, Fusion]
    columns: Mapping[str, list[int]]

    def scoring(self) -> AbstractContextManager[None]:
        return next(iter(self.models.values())).scoring()

    def scores(self, features: ndarray, starts: ndarray) -> dict[str, ndarray]:
        return {name: model.own_scores(features[self.columns[name]], starts) for name, model in self.models.items()}


def _mix(scores: dict[str, ndarray], tree_weight: float) -> ndarray:
    return tree_weight * scores["tree"] + (1 - tree_weight) * scores["network"]
