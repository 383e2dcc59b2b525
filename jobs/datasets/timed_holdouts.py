"""Holding out by time: the latest reads are the positives, and their features see only what came before them.

## Training by time

Later reads are harder to find than reads hidden at random, so a model for the future should learn from a past and what
followed it.

- With `--split time`, the holdout is the new reads of the latest citing papers or events, and its features see the
  graph before them. Further holdouts go back from there. With `--pairs`, every set must have times.
- `--split auto` goes by time if {_NEARLY_ALL:%} of the reads come before the first time of the pair set `test`. It
  never does so with `--protocol rows`, or on a set without times.
- Holdouts see nothing from the first time of a timed set given to `--hide`, so `auto` goes by time there too. That does
  not hold for a set that begins before half of the reads, which would leave too little to train on.

**Validation.** The rows are cut into as many stretches of time as there are folds. Each stretch is scored by trees that
saw only the earlier ones, and the metrics come from those scores. These trees only judge, and are trained in addition.
The model is still the mean of the usual folds, which know the latest rows too, and [The decision] is calibrated on
their scores. Rows that all have one time are validated in the usual folds.

**Your own timed labels.** The model will score on the latest graph, so a row weighs the cube of its graph's size, as a
share of the latest period's. Rows below 0.8 of that size are left out of the default decision.
"""

from collections.abc import Sequence

import numpy as np

from citehop.featurestore import Store
from citehop.jobs.datasets.splits import cut_times, is_dated
from citehop.models.holdouts import Holdout, later_reads
from citehop.models.positives import reads_outside
from citehop.models.splits import time_cut
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import Graph
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import log
from citehop.schemas.training import HoldoutConfig, TrainConfig

# The share of the reads that must come before a set's first time for the set to follow the data. A file that was
# cut within a day leaves a few on the other side. Holdouts give up the reads from a hidden set's first time on.
_NEARLY_ALL, _ENOUGH_TO_KEEP = 0.99, 0.5


def with_split_chosen(store: Store, config: TrainConfig, pairs: Sequence[str], hide: Sequence[str]) -> TrainConfig:
    """`auto` becomes `time` where the pairs to score, `test` or those to `hide`, are dated after the data."""
    manifest = store.manifest
    untimed = [name for name in pairs if manifest.pair_set(name).snapshot.before is None]
    if config.split == "time" and untimed:
        raise ConfigError(f"--split time needs the time of each row, and {untimed[0]!r} has no column `time`.")
    if config.split != "auto":
        return config
    is_by_time = not untimed and config.protocol == "pairs" and _are_pairs_later(store, pairs, hide)
    if is_by_time:
        log.info("The pairs to score are dated after the data, so training holds out by time.")
    return config.model_copy(update={"split": "time" if is_by_time else "random"})


def _are_pairs_later(store: Store, pairs: Sequence[str], hide: Sequence[str]) -> bool:
    test = store.manifest.pairs.get("test")
    firsts = [store.manifest.pair_set(name).snapshot.before for name in hide]
    is_test_timed = test is not None and not test.drawn and test.snapshot.before is not None and "test" not in pairs
    if not (is_test_timed or any(first is not None for first in firsts)) or not is_dated(store):
        return False
    if clear_of(store, hide).before is not None:
        return True
    return test is not None and is_test_timed and _share_before(store, test.snapshot.before) >= _NEARLY_ALL


def clear_of(store: Store, hide: Sequence[str]) -> Snapshot:
    """The graph without these labelled sets. Only time hides a timed one, so the graph ends where that begins."""
    firsts = [first for name in hide if (first := store.manifest.pair_set(name).snapshot.before) is not None]
    late = [first for first in firsts if _share_before(store, first) >= _ENOUGH_TO_KEEP]
    before = min(late, key=store.time_axis.of_key, default=None)
    return Snapshot(without=tuple(hide), before=before)


def _share_before(store: Store, time: float | None) -> float:
    times = cut_times(store, Snapshot())
    return float(np.mean(times < store.time_axis.of_key(time))) if time is not None and len(times) else 0


def draw_by_time(store: Store, config: HoldoutConfig, base: Snapshot) -> list[tuple[Holdout, Snapshot]]:
    """Holdouts from one stretch of time after another, the latest first, each with the snapshot at its start."""
    times = cut_times(store, base)
    if base.before is not None:
        times = times[times < store.time_axis.of_key(base.before)]
    if len(np.unique(times)) < 2:
        raise InputError("--split time needs reads with at least two different times, and most of them dated.")
    rng, true = np.random.default_rng(config.seed), store.graph(uses=()).reads
    later = _dated_graph(store, base)
    drawn: list[tuple[Holdout, Snapshot]] = []
    while not config.is_enough([len(holdout.label) for holdout, _ in drawn]):
        if (cut := time_cut(times, config.holdout_share)) is None:
            break
        snapshot = base.model_copy(update={"before": cut, "events_before": cut})
        past = store.graph(snapshot, ["described"])
        holdout = later_reads(past, later.reads, true, config.hard_negatives, rng)
        if len(holdout.label):
            drawn.append((holdout, snapshot))
        elif drawn:
            break
        times, later = times[times < cut], past
    if len(drawn) < (config.holdouts or 1):
        raise InputError(
            f"The reads' times give {len(drawn)} holdouts with new reads of known authors and papers, not "
            f"{config.holdouts or 1}. Change --holdouts or --holdout-share, or give --split random."
        )
    return drawn


def count_new_reads(store: Store, holdout: Snapshot) -> int:
    """The reads that came after the latest holdout's snapshot, with those of strangers, which it leaves out."""
    later = _dated_graph(store, clear_of(store, holdout.without))
    return int(reads_outside(later.reads, store.graph(holdout, ()).reads).nnz)


def _dated_graph(store: Store, base: Snapshot) -> Graph:
    """An undated read is in neither the past nor the future."""
    return store.graph(base.model_copy(update={"before": np.inf if base.before is None else base.before}), ())
