from typing import Unpack

from citehop.jobs.audiences.finder import AudienceFinder
from citehop.jobs.audiences.loading import audience_model
from citehop.jobs.audiences.training import DEFAULT_NAME, AudienceConfig
from citehop.jobs.runtime.opening import StoreLike, job_threads, open_store
from citehop.jobs.verbs._settings import AudienceSettings
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.keywords import public


@public(AudienceConfig)
def audience_finder(
    model: str = DEFAULT_NAME,
    *,
    retrain: bool = False,
    store: StoreLike = DEFAULT_STORE,
    threads: int | None = None,
    **settings: Unpack[AudienceSettings],
) -> AudienceFinder:
    """Load the audience model, or its version NAME@N, once for many requests, on the data as it is now.

    It is trained first if there is none, if its settings have changed, if much of the data has, or with `retrain`.

    Args:
        model: The audience model, as NAME or NAME@N.
        retrain: Train on the data as it is now, however little has changed.

    >>> finder = citehop.audience_finder()
    >>> len(finder.audience([42, 43], top=5))
    10
    """
    opened = open_store(store)
    with job_threads(threads):
        return opened.read(lambda _: AudienceFinder(opened, audience_model(opened, model, retrain, settings)))
