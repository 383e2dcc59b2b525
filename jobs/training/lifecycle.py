"""The life of every model: plan it, reuse the stored one if that is current, or else train, save and record it.

Stackers, recommenders and rankers differ only in the function that trains them.

## Versions of a model

Each training makes a numbered version. `NAME@3` is the third, and `NAME` alone is the version *in use*: the one that
was last trained, or chosen with `use`. A number is never given twice, and a model from release 0.1.0 is version 1.

- Training with the data and settings of a stored version makes no new one, but puts that one in use.
- `use` refuses a version whose views have changed since, or whose files are damaged.
- `drop model NAME@N` forgets one version. It refuses the one in use while there are others.
- `gc` keeps the version in use and the last few others. The SQL table `models` lists them all.
- A stacker's report needs the data that it was trained on.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, Generic, Literal, TypeVar

import numpy as np
import pyarrow as pa

from citehop.featurestore import Store
from citehop.featurestore.features import Selection
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.schemas.config import Config, fingerprint
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import MODEL_VERSION, Manifest, Model
from citehop.schemas.names import check_name
from citehop.schemas.progress import conclude, log, stage

Kind = Literal["stacker", "recommender", "ranker", "newcomer", "finder"]
Settings = TypeVar("Settings", bound=Config)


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
    """Training adds a version only to a model of its own kind."""
    check_name("model", name, manifest.models)
    held = manifest.models.get(name)
    if not held and MODEL_VERSION.fullmatch(name):
        raise ConfigError(f"{name!r} stands for a version, and training numbers those itself. Leave out the @ part.")
    if held and held.kind != kind:
        raise ConfigError(f"The name {name!r} is taken by a {held.kind}. Give the {kind} another name.")


def current_model(store: Store, name: str, plan: Plan) -> Model | None:
    """The version of that model which training by the plan would only make again, if any. This needs no lock."""
    model = _stamped(store.manifest, name, plan.stamp(store))
    return model if model and store.files.are_intact(model.stored_files) else None


def _stamped(manifest: Manifest, name: str, stamp: str) -> Model | None:
    return next((model for model in manifest.versions_of(name).values() if model.fingerprint == stamp), None)


@stage("Training")
def ensure_model(
    store: Store, name: str, plan: Plan, train: Callable[[], Learned], watch: Stopwatch | None = None
) -> Model:
    """Put in use the version of `name` that the plan describes, trained now unless the store holds it."""
    before = store.manifest.models.get(name)
    if model := current_model(store, name, plan):
        if model == before:
            conclude(f"the model {name} is up to date")
        else:
            with store.editing() as draft:
                draft.put_in_use(name, model)
            conclude(f"{name}@{model.version} was trained in just this way, and is in use again")
        return model
    watch = watch or Stopwatch()
    model = _save(store, name, plan, train())
    watch.lap("fit")
    if before and before.version != model.version:
        log.info("Now using %s@%d. `citehop use %s@%d` goes back.", name, model.version, name, before.version)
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
        damaged = _stamped(draft, name, stamp)  # training has made its files again
        model = Model(
            kind=plan.kind,
            version=damaged.version if damaged else draft.last_version(name) + 1,
            trained=datetime.now(UTC).isoformat(timespec="seconds"),
            data=dict(draft.dataset.rows),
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
        draft.put_in_use(name, model)
    return model
