"""Holdouts as pair sets of a store.

## Holdouts

Without labelled pairs, `train` hides a share of the distinct reads, adds as many random non-edges, and computes their
features on the graph without them. In a bibliography, whole citing papers are held out, and reads that were given
beside it one by one. The folds are stratified. The repeats of a pair share a fold, and so do the pairs that one citing
paper makes.

- Each further holdout hides other reads, and has its own snapshot. They are drawn until they hold `wanted_rows`, so a
  large graph needs only one.
- The ends of a non-edge are drawn evenly. But nodes of a degree that positives hardly ever have get at most eight times
  their share of the positives, or users with one read each would take nearly all the negatives.
- The pairs of a set given to `--hide` are neither drawn as positives nor seen. If a bibliography would lose over a
  quarter of its reads with their citing papers, only those citations are hidden. `run` hides a labelled `test` by
  itself.
- `--protocol rows` holds out input rows, as some published results do. A repeated pair then stays in the graph, which
  leaks. `remain_in_graph` is the share of held-out rows that stay.
- With an `easy_share` below 1 and over 40,000 rows, a pilot model finds the easy rows. The easier a row, the more
  rarely it is kept, down to that share, and the more it weighs. Each fold draws anew. All rows are still scored out of
  fold.

With `--pairs`, your own sets take the place of the holdouts, and a column `weight` weighs their rows. Several sets
without times each see another graph, so they are weighed to the same share of positives. Each must then have both
labels.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from citehop.featurestore import Store
from citehop.featurestore.dataset import require_reads
from citehop.jobs.datasets.drawn import free_names, keep_drawn
from citehop.jobs.datasets.timed_holdouts import clear_of, draw_by_time
from citehop.models.holdouts import Holdout, draw_holdouts
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import GRAPH_INPUTS
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import conclude, log, stage
from citehop.schemas.training import MAX_HOLDOUTS, HoldoutConfig

_VERSION = 2  # changes whenever other pairs would be drawn


@stage("Holdouts")
def ensure_holdouts(
    store: Store, config: HoldoutConfig, hide: Sequence[str] = (), name: str | None = None
) -> list[str]:
    """The names of the pair sets that `config` describes, drawn now unless they are current.

    The pairs of the labelled pair sets `hide` are neither drawn nor seen.
    """
    require_reads(store.manifest.dataset, "Training")
    settings = _what_is_drawn(config)
    manifest = store.manifest
    for hidden in hide:
        if not manifest.pair_set(hidden).labelled:
            raise ConfigError(f"The pair set {hidden!r} has no labels, so there is nothing of it to hide.")
    base = clear_of(store, hide)
    if name is None:
        is_default = not hide and settings == _what_is_drawn(HoldoutConfig())
        name = "holdout" if is_default else f"holdout_{fingerprint(settings, hide)[:6]}"
    origin = fingerprint(_VERSION, settings, manifest.snapshot_inputs(base, GRAPH_INPUTS))
    names = free_names(manifest, [name, *(f"{name}_{number}" for number in range(2, MAX_HOLDOUTS + 1))])
    sizes: list[int] = []
    for own in names:
        stored = manifest.pairs.get(own)
        if not (stored and stored.origin == origin and store.files.are_intact(stored.parts)):
            break
        sizes.append(stored.rows)
        if config.is_enough(sizes):
            conclude("up to date")
            return names[: len(sizes)]
    draw = draw_by_time if config.split == "time" else _draw_at_random
    drawn = draw(store, config, base)
    wanted = {own: (holdout, seen) for own, (holdout, seen) in zip(names, drawn, strict=False) if holdout.label.any()}
    for own, (holdout, snapshot) in list(wanted.items())[len(sizes) :]:
        if config.split != "time":  # or else time has hidden its pairs already
            snapshot = snapshot.model_copy(update={"without": (*hide, own)})
        keep_drawn(store, own, holdout.author, holdout.paper, holdout.label, snapshot, origin)
        non_edges, positives = np.bincount(holdout.label, minlength=2)
        log.debug("%s: %s held-out pairs and %s non-edges.", own, f"{positives:,}", f"{non_edges:,}")
    conclude(f"{sum(len(holdout.label) for holdout, _ in wanted.values()):,} labelled pairs in {', '.join(wanted)}")
    return list(wanted)


def _draw_at_random(store: Store, config: HoldoutConfig, base: Snapshot) -> list[tuple[Holdout, Snapshot]]:
    derived = "reads" in store.manifest.dataset.derived
    drawn = draw_holdouts(
        store.graph(base, ["described"]),
        config,
        derived=derived,
        also_true=store.graph(uses=()).reads if base.without else None,
    )
    if not drawn[0].label.any() or (config.holdouts and not all(holdout.label.any() for holdout in drawn)):
        raise InputError(
            "No read can be held out that leaves both its author and its paper in the graph. "
            "Bring more data, or change --holdout-share."
        )
    snapshot = base.model_copy(update={"by_row": config.protocol == "rows" and not derived})
    return [(holdout, snapshot) for holdout in drawn]


def _what_is_drawn(config: HoldoutConfig) -> dict[str, Any]:
    """The settings that decide the first holdout. No holdout depends on how many follow it."""
    deciding = HoldoutConfig.model_fields.keys() - {"wanted_rows", "most_holdouts"}
    if config.split != "time":
        deciding.remove("split")
    return {**config.model_dump(include=deciding), "holdouts": 1}
