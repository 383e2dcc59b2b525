from typing import Any

from citehop.featurestore import Store
from citehop.jobs import DEFAULT_STORE
from citehop.jobs.datasets.splits import default_protocol
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import select_features
from citehop.jobs.lists.lister import ListConfig, train_lists, training_stamp
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.runtime.opening import StoreLike, open_store, writing_job
from citehop.jobs.runtime.runs import Stopwatch, record_run
from citehop.models.tree_settings import tree_config
from citehop.schemas.errors import ConfigError
from citehop.schemas.manifest import Manifest, Model, Snapshot
from citehop.schemas.progress import log

MODEL = KIND = "recommender"


def recommender(*, store: StoreLike = DEFAULT_STORE, threads: int | None = None, **settings: Any) -> Recommender:
    """Load the store's recommender, training it first if it is missing or stale.

    `settings` are those of `ListConfig`. The store keeps them for later calls.
    """
    opened = open_store(store)

    def load(_: Manifest) -> Recommender:
        # A current model needs no lock, so requests are served while another job writes.
        if not _is_current(opened, _plan(opened, settings)[1]):
            with writing_job(opened, threads):
                config, stamp = _plan(opened, settings)
                if not _is_current(opened, stamp):
                    _train(opened, config, stamp)
        return Recommender(opened, opened.manifest.models[MODEL])

    return opened.read(load)


def _plan(store: Store, settings: dict[str, Any]) -> tuple[ListConfig, str]:
    """The settings in force, and a hash of all that training would see."""
    model = store.manifest.models.get(MODEL)
    if model and model.kind != KIND:
        raise ConfigError(f"Your own model has the name {MODEL!r}, which citehop needs. Train it under another.")
    config = tree_config(ListConfig, "recommend", settings, defaults=model.config if model else None)
    return config, training_stamp(store, config)


def _is_current(store: Store, stamp: str) -> bool:
    model = store.manifest.models.get(MODEL)
    if model is None or (model.fingerprint, model.graph) != (stamp, store.manifest.graph_inputs()):
        return False
    return store.files.are_intact(model.boosters)


def _train(store: Store, config: ListConfig, stamp: str) -> None:
    watch = Stopwatch()
    catalog, protocol = Catalog(store), default_protocol(store)
    selection = select_features(catalog, config.features)
    log.info("Training the recommender; the store keeps it for later requests.")
    trained = train_lists(store, catalog, selection, config, MODEL, Snapshot(), protocol)
    with store.editing() as draft:
        catalog.publish(draft, selection)
        texts = [] if trained.booster is None else [trained.booster]
        draft.models[MODEL] = Model(
            kind=KIND,
            fingerprint=stamp,
            feature_set=config.features,
            columns=selection,
            definitions={view: draft.definition(view) for view in selection},
            trained_on={name: draft.table_fingerprint(name, selection) for name in trained.splits},
            graph=draft.graph_inputs(),
            boosters=[store.files.write_bytes(f"models/{stamp}/ranker", ".txt", text.encode()) for text in texts],
            config=config.model_dump(exclude_unset=True),
            metrics=trained.metrics,
        )
    watch.lap("train")
    metrics = store.manifest.models[MODEL].metrics
    record_run(
        store, KIND, MODEL, config=config.model_dump(), inputs={"model": stamp}, metrics=metrics, timings=watch.laps
    )
