"""LightGBM trained out of fold."""

import threading
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy import ndarray

from citehop.engine.threads import map_in_threads
from citehop.models.boosters import Boosters
from citehop.models.boosting import lightgbm_parameters, lightgbm_threads, naming_refusals
from citehop.models.categories import Categories
from citehop.models.processes import uses_library
from citehop.schemas.errors import InputError
from citehop.schemas.progress import progress_counter
from citehop.schemas.training import StackerConfig

PILOT_ROWS = 40_000
_EASY_ERROR = 0.1


@dataclass(frozen=True)
class Stacker:
    boosters: list[str]  # LightGBM text, one per fold
    folds: ndarray  # per row
    fold_scores: ndarray  # per row, from the booster that did not see it
    scores: ndarray  # to judge by: the same, or in a validation by time from the past alone, NaN where there is none


@dataclass(frozen=True)
class Lessons:
    """Rows that are only trained on. Each is a changed copy of a real row, whose label and fold it takes."""

    origin: ndarray
    features: ndarray
    weights: ndarray


def assign_folds(labels: ndarray, groups: ndarray, folds: int, seed: int) -> ndarray:
    """Stratified folds that keep each group whole: groups are dealt out in order of their share of positives."""
    _, group_of_row, sizes = np.unique(groups, return_inverse=True, return_counts=True)
    shares = np.bincount(group_of_row, labels) / sizes
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), sizes, shares))
    fold_of_group = np.empty(len(sizes), np.int8)
    fold_of_group[order] = np.arange(len(sizes)) % folds
    return fold_of_group[group_of_row]


def time_slices(times: ndarray, count: int) -> ndarray:
    """Per row, its place among up to `count` stretches of time with about as many rows. Equal times share one.

    >>> time_slices(np.array([2001, 2001, 2001, 2002, 2003, 2004]), 2).tolist()
    [0, 0, 0, 1, 1, 1]
    """
    _, time_of_row, sizes = np.unique(times, return_inverse=True, return_counts=True)
    middles = (sizes.cumsum() - sizes / 2) / len(times)
    return np.unique((middles * count).astype(int), return_inverse=True)[1][time_of_row]


@uses_library("lightgbm")
def train_stacker(
    features: ndarray,
    labels: ndarray,
    groups: ndarray,
    names: list[str],
    config: StackerConfig,
    weights: ndarray | None = None,
    lessons: Lessons | None = None,
    slices: ndarray | None = None,
) -> Stacker:
    """Train on float32 `features` shaped (rows, columns). Rows of one group share a fold.

    A row of weight 0 is only scored. With `slices` of time, a row's score comes from further trees, which see the
    earlier slices alone. They only judge: the folds' boosters, which know the latest rows too, are the model.
    """
    import lightgbm

    folds = assign_folds(labels, groups, config.folds, config.seed)
    real = slice(len(labels))
    weights = np.ones(len(labels)) if weights is None else weights
    _check_folds(labels, folds, weights > 0, config.folds)
    origin = np.arange(len(labels)) if lessons is None else np.r_[np.arange(len(labels)), lessons.origin]
    pasts = {}  # for each slice that can be judged, a mask of the earlier rows
    if slices is not None:
        pasts = {number: slices < number for number in _slices_with_a_past(labels, slices, weights > 0)}
    # For each booster, a mask of the real rows that it learns from.
    training_rows = [folds != fold for fold in range(config.folds)] + list(pasts.values())
    if lessons is not None:
        features = np.concatenate([features, lessons.features])
        labels, weights = labels[origin], np.r_[weights, lessons.weights]
    categories = Categories.seen_in(features, names)
    features = categories.coded(features)
    params = lightgbm_parameters(config, objective="binary")
    threads, stopped = lightgbm_threads(features), threading.Event()
    on_all_threads = {**params, "num_threads": threads}

    def train_fold(fold: int) -> str:
        def after_tree(_: Any) -> None:
            if stopped.is_set():
                raise InterruptedError
            advance()

        seed = (int(params["seed"]) + fold) % 2**31
        own = {"seed": seed, "num_threads": _threads_of_fold(fold, len(training_rows), threads)}
        return lightgbm.train(
            params | own, subsets[fold], config.trees, callbacks=[after_tree], keep_training_booster=True
        ).model_to_string()

    with naming_refusals():
        # Folds share one set of bins, so the tree kernel codes each feature once for all of them.
        binned = lightgbm.Dataset(
            features,
            labels,
            weight=weights,
            feature_name=names,
            categorical_feature=list(categories.values) or "auto",
            params=on_all_threads,
        ).construct()
        rng, chances = np.random.default_rng(config.seed), np.ones(len(labels))
        if config.easy_share < 1 and len(labels) > PILOT_ROWS:
            errors = abs(labels - _pilot_scores(binned, features, on_all_threads, rng))
            # A row that a rough model already gets right teaches little, so only some of those are kept.
            chances = np.clip(errors / _EASY_ERROR, config.easy_share, 1)
            # Each kept row stands for those like it that were dropped, so the expected loss is unchanged.
            binned.set_weight(weights / chances)
        # Each fold has its own easy rows, as it has its own seed, so that their mean evens out the luck.
        drawn = (rows[origin] & (weights > 0) & (rng.random(len(labels)) < chances) for rows in training_rows)
        subsets = [binned.subset(np.flatnonzero(rows).tolist()).construct() for rows in drawn]
        with progress_counter("train", len(training_rows) * config.trees, "trees") as advance:
            boosters = list(map_in_threads(train_fold, range(len(training_rows)), on_exit=stopped.set))

    def scored(booster_of_row: ndarray, texts: dict[int, str]) -> ndarray:
        scores = np.full(len(folds), np.nan)
        for number, text in texts.items():
            scores[booster_of_row == number] = Boosters([text]).predict(features[real][booster_of_row == number].T)
        return scores

    of_folds, of_slices = boosters[: config.folds], dict(zip(pasts, boosters[config.folds :], strict=True))
    fold_scores = scored(folds, dict(enumerate(of_folds)))
    texts = list(map(categories.added_to, of_folds))
    return Stacker(texts, folds, fold_scores, fold_scores if slices is None else scored(slices, of_slices))


def _slices_with_a_past(labels: ndarray, slices: ndarray, usable: ndarray) -> list[int]:
    """Those before which there are both labels to learn from."""
    found = [own for own in range(1, slices.max() + 1) if len(np.unique(labels[usable & (slices < own)])) == 2]
    if not found or len(np.unique(labels[usable & (slices >= found[0])])) < 2:
        raise InputError(
            "To validate by time, the earlier rows and the later ones must each hold both labels, of known authors "
            "and papers. Give --split random."
        )
    return found


def _check_folds(labels: ndarray, folds: ndarray, usable: ndarray, count: int) -> None:
    """Every fold needs rows of its own to score, and both labels among the others to learn from."""
    for fold in range(count):
        labels_seen = np.unique(labels[usable & (folds != fold)])
        if len(labels_seen) < 2 or fold not in folds:
            raise InputError(
                f"{int(labels[usable].sum()):,} positive and {int((labels[usable] == 0).sum()):,} negative rows, of "
                f"known authors and papers, are too few for {count} folds. Bring more data, or lower --folds."
            )


def _threads_of_fold(fold: int, folds: int, threads: int) -> int:
    """One thread per fold wastes least. Folds train in rounds, and those of a short last round share the threads."""
    last_round = folds % threads or threads
    return threads // last_round if fold >= folds - last_round else 1


def _pilot_scores(binned: Any, features: ndarray, params: dict[str, Any], rng: np.random.Generator) -> ndarray:
    """Every row's score from a few trees on a sample."""
    import lightgbm

    sample = binned.subset(np.sort(rng.choice(len(features), PILOT_ROWS, replace=False)).tolist())
    pilot = lightgbm.train({**params, "learning_rate": 0.3}, sample, 30, keep_training_booster=True)
    return Boosters([pilot.model_to_string()]).predict(features.T)
