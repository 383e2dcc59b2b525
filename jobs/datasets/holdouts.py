"""Holdouts as pair sets of a store."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from citehop.featurestore import Store
from citehop.jobs.datasets.drawn import free_names, keep_drawn
from citehop.models.holdouts import draw_holdouts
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
    settings = _what_is_drawn(config)
    manifest, base = store.manifest, Snapshot(without=tuple(hide))
    for hidden in hide:
        if not manifest.pair_set(hidden).labelled:
            raise ConfigError(f"The pair set {hidden!r} has no labels, so there is nothing of it to hide.")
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
    derived = "reads" in manifest.dataset.derived
    drawn = draw_holdouts(
        store.graph(base, ["described"]),
        config,
        derived=derived,
        also_true=store.graph(uses=()).reads if hide else None,
    )
    if not drawn[0].label.any() or (config.holdouts and not all(holdout.label.any() for holdout in drawn)):
        raise InputError(
            "No read can be held out that leaves both its author and its paper in the graph. "
            "Bring more data, or change --holdout-share."
        )
    wanted = {own: holdout for own, holdout in zip(names, drawn, strict=False) if holdout.label.any()}
    for own, holdout in list(wanted.items())[len(sizes) :]:
        snapshot = Snapshot(without=(*hide, own), by_row=config.protocol == "rows" and not derived)
        keep_drawn(store, own, holdout.author, holdout.paper, holdout.label, snapshot, origin)
        non_edges, positives = np.bincount(holdout.label, minlength=2)
        log.debug("%s: %s held-out pairs and %s non-edges.", own, f"{positives:,}", f"{non_edges:,}")
    conclude(f"{sum(len(holdout.label) for holdout in wanted.values()):,} labelled pairs in {', '.join(wanted)}")
    return list(wanted)


def _what_is_drawn(config: HoldoutConfig) -> dict[str, Any]:
    """The settings that decide the first holdout. No holdout depends on how many follow it."""
    deciding = HoldoutConfig.model_fields.keys() - {"wanted_rows", "most_holdouts"}
    return {**config.model_dump(include=deciding), "holdouts": 1}
