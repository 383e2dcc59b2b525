"""A set network: one encoder for every candidate, and a head that also sees the list's mean and variance.

It learns from cross-entropy over the list plus a hinge on the hardest negatives. Each seed trains on one thread,
so the weights do not depend on the thread count.
"""

import math
import threading
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy import ndarray
from pydantic import Field

from citehop.engine.dense.list_scores import z_scores
from citehop.engine.threads import map_in_threads
from citehop.models.processes import uses_library
from citehop.models.ranker import CandidateLists
from citehop.models.torch_threads import torch_threads
from citehop.schemas.config import Config
from citehop.schemas.progress import progress_counter
from citehop.schemas.training import DEFAULT_SEED, Seed

HARDEST = 16
_BATCH_LISTS, _PEAK_RATE, _HINGE_WEIGHT = 128, 4e-3, 0.5
_LAYERS = ("first", "second", "own", "context", "out")
_SCALING = ("unit", "flagged", "mean", "deviation")  # the entries of `Weights` that are no layers
_SCALING_SAMPLE_ROWS, _ROWS_AT_ONCE = 100_000, 8192

Weights = Mapping[str, ndarray]
"""How inputs are scaled, and each layer's parameters with a leading axis of seeds."""


class NetworkConfig(Config):
    seeds: int = Field(default=3, ge=1, le=32)
    epochs: int = Field(default=3, ge=1, le=1000)
    hidden: int = Field(default=64, ge=2, le=4096)
    seed: Seed = DEFAULT_SEED


@uses_library("torch")
def train_networks(training: CandidateLists, config: NetworkConfig, ignored: Sequence[int] = ()) -> Weights:
    """Every list of `training` must hold exactly one true item. The columns at the positions `ignored` count as 0."""
    import torch

    stride = max(len(training.features) // _SCALING_SAMPLE_ROWS, 1)
    scaling = _fit_scaling(training.features[::stride])
    scaling["deviation"][list(ignored)] = np.inf
    pieces = np.array_split(training.features, len(training.features) // _ROWS_AT_ONCE + 1)
    inputs = torch.from_numpy(np.concatenate([_scaled(piece, scaling) for piece in pieces]))
    starts = np.r_[0, training.sizes.cumsum()]
    rows, present = map(torch.from_numpy, _padded(starts))
    truth = torch.from_numpy(np.flatnonzero(training.labels) - starts[:-1])  # its position in each list
    steps = config.epochs * math.ceil(len(truth) / _BATCH_LISTS)
    hidden, stopped = config.hidden, threading.Event()
    shapes = ((hidden, inputs.shape[1]), (hidden, hidden), (hidden, hidden), (hidden, 2 * hidden), (1, hidden))

    def train_one(number: int) -> dict[str, ndarray]:
        generator = torch.Generator().manual_seed(config.seed + number)
        layers = {}
        for name, shape in zip(_LAYERS, shapes, strict=True):
            layers[name] = (torch.randn(shape, generator=generator) / shape[1] ** 0.5).requires_grad_()
            layers[f"{name}_bias"] = torch.zeros(shape[0], requires_grad=True)
        optimiser = torch.optim.AdamW(layers.values(), weight_decay=0.05, fused=True)
        schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, _PEAK_RATE, total_steps=steps + 1)
        for _ in range(config.epochs):
            for batch in torch.randperm(len(truth), generator=generator).split(_BATCH_LISTS):
                if stopped.is_set():
                    raise InterruptedError
                optimiser.zero_grad()
                list_loss(_logits(layers, inputs[rows[batch]], present[batch]), truth[batch]).backward()
                optimiser.step()
                schedule.step()
                advance()
        return {name: values.detach().numpy() for name, values in layers.items()}

    with torch_threads(1), progress_counter("train networks", config.seeds * steps, "steps") as advance:
        trained = list(map_in_threads(train_one, range(config.seeds), on_exit=stopped.set))
    return {**scaling, **{name: np.stack([layers[name] for layers in trained]) for name in trained[0]}}


@uses_library("torch")
def network_scores(weights: Weights, features: ndarray, starts: ndarray) -> ndarray:
    """The mean over seeds of the logits, standardised in each list. `features` is (rows, columns)."""
    import torch

    rows, present = _padded(starts)
    inputs, scores = torch.from_numpy(_scaled(features, weights)[rows]), []
    for number in range(len(weights["out"])):
        layers = {name: torch.tensor(values[number]) for name, values in weights.items() if name not in _SCALING}
        scores.append(z_scores(_logits(layers, inputs, torch.from_numpy(present)).numpy()[present], starts))
    return np.asarray(np.mean(scores, 0, np.float64))


def list_loss(logits: Any, truth: Any) -> Any:
    """Cross-entropy, plus the mean hinge on the `HARDEST` best-scored negatives. Padding has logits of −∞."""
    import torch

    without_truth = logits.scatter(1, truth[:, None], -torch.inf)
    negatives = without_truth.topk(min(HARDEST, logits.shape[1])).values
    hinge = (1 + negatives - logits.gather(1, truth[:, None])).relu().sum(1)
    counted = negatives.isfinite().sum(1).clamp(min=1)
    return torch.nn.functional.cross_entropy(logits, truth) + _HINGE_WEIGHT * (hinge / counted).mean()


def _logits(layers: Mapping[str, Any], inputs: Any, present: Any) -> Any:
    import torch

    def layer(name: str, values: Any) -> Any:
        return torch.nn.functional.linear(values, layers[name], layers[f"{name}_bias"])

    encoded = layer("second", layer("first", inputs).relu_()).relu_()
    share = (present / present.sum(1, keepdim=True))[:, None]
    mean = share @ encoded
    variance = share @ encoded.square() - mean.square()
    context = layer("context", torch.cat([mean, variance], 2))
    head = (layer("own", encoded) + context).relu_()
    return layer("out", head)[..., 0].masked_fill(~present, -torch.inf)


def _padded(starts: ndarray) -> tuple[ndarray, ndarray]:
    """Each list's rows as a row of a matrix, and which entries are not padding."""
    rows = starts[:-1, None] + np.arange(np.diff(starts).max())
    return np.minimum(rows, starts[-1] - 1), rows < starts[1:, None]


def _fit_scaling(sample: ndarray) -> dict[str, ndarray]:
    """Counts and ages span many powers of ten, so each column's logarithm is taken, from its small values up."""
    units = np.array([_unit_of(column) for column in sample.T], np.float32)
    with_missing = np.flatnonzero(np.isnan(sample).any(axis=0))
    scaling: dict[str, ndarray] = {"unit": units, "flagged": with_missing}
    logged = _logged(sample, scaling)
    mean = logged.mean(axis=0, dtype=np.float64)
    deviation = np.maximum(logged.std(axis=0, dtype=np.float64), 0.05)
    return {**scaling, "mean": mean.astype(np.float32), "deviation": deviation.astype(np.float32)}


def _unit_of(column: ndarray) -> float:
    """The size of a column's small values, below which the logarithm flattens out."""
    sizes = np.abs(column[np.isfinite(column) & (column != 0)])
    return max(np.quantile(sizes, 0.05), sizes.mean() * 1e-6) if len(sizes) else 1


def _logged(features: ndarray, scaling: Weights) -> ndarray:
    """Each column's signed logarithm, and then a flag for each column that can be missing."""
    logged = np.copysign(np.log1p(np.abs(features) / scaling["unit"]), features)
    logged = np.nan_to_num(logged, copy=False, nan=0, posinf=50, neginf=-50)
    return np.hstack([logged, np.isnan(features[:, scaling["flagged"]])], dtype=np.float32)


def _scaled(features: ndarray, scaling: Weights) -> ndarray:
    return np.clip((_logged(features, scaling) - scaling["mean"]) / scaling["deviation"], -8, 8)
