"""When a stored recommender goes on serving new data, and when it is trained again.

## When a model trains again

A stored model scores the graph as it is now, so new authors, papers and reads count from the next request on. `status`
then calls a recommender `serving`, and a stacker or ranker `stale`. With each list, a note says how old its model is
and how much the data has changed. `recommend` and `audience` train only in these cases:

- There is no model, or its files are damaged.
- You give `--retrain` or other settings, or its views have changed.
- The data has changed by {MAX_CHANGE:%}. The change is the edges added or removed over those that there were, in the
  relation that has changed most. Reads that replace others count too. A small or new relation counts as
  {_SMALLEST_SHARE:%} of the reads.
- There is any new data, and there was too little to learn from before.

The limit of {MAX_CHANGE:%} lies well below the change at which an old recommender was measured to do worse, since other
data may drift faster.

After `use` has gone back to an older version, new data alone does not end that choice. `train`, `run` and `rank` train
on any change. `score`, `rank --model` and the server never train.
"""

from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from citehop.featurestore import Store
from citehop.featurestore.files import PIECE_ROWS
from citehop.jobs.training.compatibility import check_features
from citehop.schemas.errors import FeatureMismatchError
from citehop.schemas.graph import RELATIONS
from citehop.schemas.manifest import Model
from citehop.schemas.progress import counted

if TYPE_CHECKING:
    from citehop.jobs.training.lifecycle import Plan

MAX_CHANGE = 0.5
"""Up to this `change`, an old model did as well as a new one. docs/benchmarks/lists.md has the measurement."""

_SAMPLED_READS = 1000
_SMALLEST_SHARE = 0.1  # of the reads, so that five more edges in a relation of ten force no training


def sample_reads(store: Store) -> pa.Table:
    """Evenly spaced reads, which a model keeps to tell later how many of its reads are gone."""
    size = store.manifest.dataset.rows["reads"]
    places, sampled = np.linspace(0, size - 1, min(size, _SAMPLED_READS)).astype(np.int64), []
    for reads in _pieces_of_reads(store):
        sampled.append(reads.take(places[(places >= 0) & (places < len(reads))]))
        places -= len(reads)
    return pa.concat_tables(sampled)


def _pieces_of_reads(store: Store) -> Iterator[pa.Table]:
    return store.files.read_pieces(store.manifest.dataset.tables["reads"], ["author", "paper"], PIECE_ROWS)


def change(store: Store, model: Model) -> float | None:
    """The edges added or removed since training, over those there were, in the relation that has changed most.

    A relation counts as at least a tenth as large as the reads, even if it is new. Only of reads are replacements
    counted too. None if the model does not say what it was trained on.
    """
    if model.graph == store.manifest.graph_inputs():
        return 0
    if "reads" not in model.files:
        return None
    smallest = _SMALLEST_SHARE * model.data["reads"]
    growth = {}
    for relation in RELATIONS:
        then, now = model.data.get(relation, 0), store.manifest.dataset.rows.get(relation, 0)
        growth[relation] = (now - then) / max(then, smallest)
    lost = 1 - _share_still_held(store, store.files.read_table(model.files["reads"]))
    gained = max(growth["reads"] + lost, 0)
    return max(lost + gained, *map(abs, growth.values()))


def _share_still_held(store: Store, sample: pa.Table) -> float:
    def keys(rows: pa.Table) -> np.ndarray:
        author, paper = (store.ids[side].encode(rows[side]) for side in ("author", "paper"))
        return author.astype(np.int64) * len(store.ids["paper"]) + paper

    wanted, is_held = keys(sample), np.zeros(len(sample), bool)
    authors = store.ids["author"].decode(np.unique(store.ids["author"].encode(sample["author"])))
    for reads in _pieces_of_reads(store):
        # The sample's authors are few, and looking up every text id of a large graph would take a minute.
        is_held |= np.isin(wanted, keys(reads.filter(pc.is_in(reads["author"], authors))))
    return float(is_held.mean())


def reason_to_train(store: Store, name: str, plan: "Plan", *, has_settings: bool) -> str | None:
    """Why the recommender in use cannot go on serving, or None if it can. This needs no lock."""
    manifest = store.manifest
    model = manifest.models[name]
    if not store.files.are_intact(model.stored_files):
        return "its files are damaged"
    if name in manifest.rolled_back and not has_settings:
        try:
            check_features(store, plan.catalog, name)
        except FeatureMismatchError:
            return "its features have changed"
        return None
    code_version, _ = plan.rows
    if replace(plan, rows=(code_version, model.graph)).stamp(store) != model.fingerprint:
        return "its settings or features have changed"
    if model.graph == manifest.graph_inputs() or name in manifest.rolled_back:
        return None
    if not has_learned(model):
        return "it had too little data to learn from"
    changed = change(store, model)
    if changed is None:
        return "the data has changed"
    return f"the data has changed by {changed:.0%}" if changed >= MAX_CHANGE else None


def has_learned(model: Model) -> bool:
    """Whether it has trees or, as an audience model, weights. On too little data a fixed rule serves instead."""
    return bool(model.boosters) or "odds" in model.files


def describe_age(store: Store, name: str, model: Model) -> str:
    """One line on how old a version is."""
    line = f"{store.manifest.model_name(name)}@{model.version} was trained {_time_ago(model.trained)}"
    if model.graph == store.manifest.graph_inputs():
        return f"{line}, on this data."
    changed = change(store, model)
    if changed is None:
        return f"{line}, and the data has since changed."
    amount = "under 0.1%" if changed < 0.001 else f"{changed:.1%}"
    return f"{line}, and the data has since changed by {amount}."


def _time_ago(moment: str) -> str:
    if not moment:
        return "by an earlier citehop"
    seconds = (datetime.now(UTC) - datetime.fromisoformat(moment)).total_seconds()
    for unit, length in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length)) >= 1:
            return f"{counted(count, unit)} ago"
    return "just now"
