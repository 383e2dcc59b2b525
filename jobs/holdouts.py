"""Holdouts as pair sets of a store."""

from collections.abc import Sequence

import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.pairsets import write_pair_set
from citehop.models.holdouts import draw_holdouts
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError, InputError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Snapshot
from citehop.schemas.progress import log
from citehop.schemas.training import HoldoutConfig


def ensure_holdouts(
    store: Store, config: HoldoutConfig, hide: Sequence[str] = (), name: str | None = None
) -> list[str]:
    """The names of the pair sets that `config` describes, drawn now unless they are current.

    The positives of the labelled pair sets `hide` are neither drawn nor seen.
    """
    settings = {setting: getattr(config, setting) for setting in HoldoutConfig.model_fields}
    manifest, base = store.manifest, Snapshot(without=tuple(hide))
    for hidden in hide:
        if not manifest.pair_set(hidden).labelled:
            raise ConfigError(f"The pair set {hidden!r} has no labels, so there is nothing of it to hide.")
    if name is None:
        is_default = not hide and {**settings, "holdouts": 1} == HoldoutConfig().model_dump()
        name = "holdout" if is_default else f"holdout_{fingerprint({**settings, 'holdouts': 1}, hide)[:6]}"
    names = [name if number == 1 else f"{name}_{number}" for number in range(1, config.holdouts + 1)]
    # The first holdouts do not depend on how many follow.
    origin = fingerprint({**settings, "holdouts": 1}, manifest.snapshot_inputs(base, RELATIONS))
    stored = [manifest.pairs[taken] for taken in names if taken in manifest.pairs]
    if any(not pair_set.drawn for pair_set in stored):
        raise ConfigError(f"Your own pair set has the name {name!r}. Train on it with --pairs {name}, or drop it.")
    if len(stored) == len(names) and all(
        s.origin == origin and all(map(store.files.is_intact, s.parts)) for s in stored
    ):
        return names
    derived = "reads" in manifest.dataset.derived
    drawn = draw_holdouts(
        store.graph(base, RELATIONS),
        config,
        derived=derived,
        also_true=store.graph(uses=()).reads if hide else None,
    )
    with store.editing() as draft:
        for own, holdout in zip(names, drawn, strict=True):
            if not holdout.label.any():
                raise InputError(
                    "The graph is too small to hold anything out. Bring more data, or raise --holdout-share."
                )
            rows = {side: store.ids[side].decode(getattr(holdout, side)) for side in ("author", "paper")}
            snapshot = Snapshot(without=(*hide, own), by_row=config.protocol == "rows")
            pair_set = write_pair_set(
                store.files, own, [pa.table({**rows, "label": holdout.label})], store.ids, snapshot
            )
            draft.pairs[own] = pair_set.model_copy(update={"origin": origin, "drawn": True})
            log.info(
                "%s: %s held-out pairs and %s non-edges.",
                own,
                f"{holdout.label.sum():,}",
                f"{(holdout.label == 0).sum():,}",
            )
    return names
