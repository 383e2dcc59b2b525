from functools import partial
from typing import Unpack

from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.lists.ageing import describe_age, reason_to_train
from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.newcomers import Load, trained_model
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.lists.training import DEFAULT_NAME, ensure_recommender, plan_recommender
from citehop.jobs.runtime.edits import edited_relations
from citehop.jobs.runtime.opening import StoreLike, open_store, writing_job
from citehop.jobs.training.compatibility import check_features
from citehop.jobs.verbs._settings import RecommenderSettings
from citehop.schemas.config import given_settings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError, NotFoundError
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest
from citehop.schemas.progress import log


@public(ListConfig)
def recommender(
    model: str = DEFAULT_NAME,
    *,
    retrain: bool = False,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Unpack[RecommenderSettings],
) -> Recommender:
    """Load a recommender, or its version NAME@N, on the data as it is now.

    It is trained first if there is none, if its settings or features have changed, if much of the data has, or with
    `retrain`. The store keeps the settings for later calls. With another name for `model` and some settings, a
    further recommender is trained, to compare with the first. The models for `like` and `drafts` are trained when
    those are first called.

    Args:
        model: The recommender, as NAME or NAME@N.
        retrain: Train on the data as it is now, however little has changed.

    >>> loaded = citehop.recommender()
    >>> len(loaded.recommend([17, 18], top=5))
    10
    """
    opened, load_newcomers = open_store(store), partial(trained_model, threads=threads)

    if _needs_edited_relation(opened.manifest, model):
        with writing_job(opened, threads):
            pass  # every job that writes starts by reading those again

    def load(manifest: Manifest) -> Recommender:
        given = given_settings(settings)
        if manifest.model_name(model) != model:
            if retrain or given:
                raise ConfigError(f"{model} is a finished version. To train, name the model without its @ part.")
            return _stored(opened, model, load_newcomers)
        # Without settings it would equal the default one, so the name is more likely misspelt.
        if model != DEFAULT_NAME and model not in manifest.models and not given:
            raise NotFoundError("model", model, manifest.models, "To train it, give it a setting too.")
        plan = plan_recommender(opened, model, settings)
        if model in manifest.models and not retrain:
            reason = reason_to_train(opened, model, plan, has_settings=bool(given))
            if reason is None:  # this needs no lock, so requests are served while another job writes
                return _stored(opened, model, load_newcomers)
            log.info("Training %s again, since %s.", model, reason)
        with writing_job(opened, threads):
            trained = ensure_recommender(opened, model, settings)
        return Recommender(opened, trained, load=load_newcomers)

    return opened.read(load)


def _needs_edited_relation(manifest: Manifest, name: str) -> bool:
    """Whether the model uses a relation that was edited, or may use one that is new. Other edits can wait."""
    model, edited = manifest.find_model(name), edited_relations(manifest)
    views = [manifest.views[view] for view in (model.definitions if model else ()) if view in manifest.views]
    return any(symbol not in manifest.dataset.inputs or any(symbol in view.uses for view in views) for symbol in edited)


def _stored(store: Store, name: str, load_newcomers: Load) -> Recommender:
    model = store.manifest.model(name)
    if model.kind != "recommender":
        raise ConfigError(f"{name} is a {model.kind}, and lists need a recommender.")
    check_features(store, Catalog(store), name)
    log.info("%s", describe_age(store, name, model))
    return Recommender(store, model, load=load_newcomers)
