"""The life of every model: plan it, reuse the stored one if that is current, or else train, save and record it.

Stackers, recommenders and rankers differ only in the function that trains them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.schemas.config import fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest, Model, check_name
from citehop.schemas.progress import conclude, stage
from citehop.schemas.training import TreeConfig

Kind = Literal["stacker", "recommender", "ranker"]
Settings = TypeVar("Settings", bound=TreeConfig)


@dataclass(frozen=True)
class Plan(Generic[Settings]):
    """All that decides what training makes."""

    kind: Kind
    catalog: Catalog  # the job's own, which sees one version of each of the user's files
    feature_set: str
    selection: Selection
    config: Settings
    rows: Any  # hashes of all that the training rows depend on
    kept_settings: Mapping[str, Any] | None = None  # those of the user's that stay in force for later trainings

    def stamp(self, store: Store) -> str:
        """Plans with equal stamps make equal models."""
        manifest = store.manifest.model_copy(deep=True)
        self.catalog.publish(manifest, self.selection)
        views = [(view, manifest.definition(view), list(columns)) for view, columns in self.selection.items()]
        return fingerprint(self.kind, views, self.config, self.rows)


@dataclass(frozen=True)
class Learned:
    """What training made, before it is saved."""

    boosters: Sequence[str]  # LightGBM text
    metrics: dict[str, Any]
    trained_on: Sequence[str] = ()  # the pair sets that held its labels
    parts: Mapping[str, pa.Table | np.ndarray] = field(default_factory=dict)  # whatever else it needs later
    decision: dict[str, Any] = field(default_factory=dict)


def check_model_name(manifest: Manifest, name: str, kind: Kind) -> None:
    """Training replaces only a model of its own kind."""
    check_name("model", name, manifest.models)
    held = manifest.models.get(name)
    if held and held.kind != kind:
        raise ConfigError(f"The name {name!r} is taken by a {held.kind}. Give the {kind} another name.")


def current_model(store: Store, name: str, plan: Plan) -> Model | None:
    """The stored model of that name, if training by the plan would only make it again. This needs no lock."""
    model = store.manifest.models.get(name)
    if model and model.fingerprint == plan.stamp(store) and store.files.are_intact(model.stored_files):
        return model
    return None


@stage("Training")
def ensure_model(
    store: Store, name: str, plan: Plan, train: Callable[[], Learned], watch: Stopwatch | None = None
) -> Model:
    """The model `name` as the plan describes it, trained now unless the store holds it."""
    if model := current_model(store, name, plan):
        conclude(f"the model {name} is up to date")
        return model
    watch = watch or Stopwatch()
    model = _save(store, name, plan, train())
    watch.lap("fit")
    record_run(
        store,
        "train" if plan.kind == "stacker" else plan.kind,
        name,
        config={"features": plan.feature_set, **model.config},
        inputs={"model": model.fingerprint, "pairs": model.trained_on, "views": model.definitions},
        metrics=model.metrics,
        timings=watch.laps,
    )
    return model


def _save(store: Store, name: str, plan: Plan, learned: Learned) -> Model:
    stamp, files = plan.stamp(store), store.files
    boosters = [
        files.write_bytes(f"models/{stamp}/trees{number}", ".txt", text.encode())
        for number, text in enumerate(learned.boosters)
    ]
    parts = {}
    for part, values in learned.parts.items():
        write = files.write_table if isinstance(values, pa.Table) else files.write_array
        parts[part] = write(f"models/{stamp}/{part}", values)
    with store.editing() as draft:
        plan.catalog.publish(draft, plan.selection)
        draft.models[name] = Model(
            kind=plan.kind,
            fingerprint=stamp,
            feature_set=plan.feature_set,
            columns={view: list(columns) for view, columns in plan.selection.items()},
            definitions={view: draft.definition(view) for view in plan.selection},
            trained_on={pairs: draft.table_fingerprint(pairs, plan.selection) for pairs in learned.trained_on},
            graph=draft.graph_inputs(),
            boosters=boosters,
            files=parts,
            config=plan.config.model_dump(),
            kept_settings=None if plan.kept_settings is None else dict(plan.kept_settings),
            decision=learned.decision,
            metrics=learned.metrics,
        )
    return store.manifest.models[name]
