from typing import Unpack

from citehop.jobs.lists.lister import ListConfig
from citehop.jobs.lists.recommender import Recommender
from citehop.jobs.lists.training import DEFAULT_NAME, ensure_recommender, plan_recommender
from citehop.jobs.runtime.opening import StoreLike, open_store, writing_job
from citehop.jobs.training.lifecycle import current_model
from citehop.jobs.verbs._settings import RecommenderSettings
from citehop.schemas.config import given_settings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import NotFoundError
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Manifest


@public(ListConfig)
def recommender(
    model: str = DEFAULT_NAME,
    *,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Unpack[RecommenderSettings],
) -> Recommender:
    """Load a recommender, training it first if it is missing or stale.

    The store keeps the settings for later calls. With another name for `model` and some settings, a further
    recommender is trained, to compare with the first.

    >>> loaded = citehop.recommender()
    >>> len(loaded.recommend([17, 18], top=5))
    10
    """
    opened = open_store(store)

    def load(manifest: Manifest) -> Recommender:
        # Without settings it would equal the default one, so the name is more likely misspelt.
        if model != DEFAULT_NAME and model not in manifest.models and not given_settings(settings):
            raise NotFoundError("model", model, manifest.models, "To train it, give it a setting too.")
        # A current model needs no lock, so requests are served while another job writes.
        trained = current_model(opened, model, plan_recommender(opened, model, settings))
        if trained is None:
            with writing_job(opened, threads):
                trained = ensure_recommender(opened, model, plan_recommender(opened, model, settings))
        return Recommender(opened, trained)

    return opened.read(load)
