from citehop.featurestore import Store
from citehop.jobs.features.catalog import Catalog
from citehop.jobs.features.materializing import materialize_views, select_features
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.verbs._results import Materialized
from citehop.jobs.verbs._settings import Device
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.keywords import public


@public()
def materialize(
    features: str = "default",
    *,
    pairs: str = "test",
    store: StoreLike = DEFAULT_STORE,
    executor: str = "local",
    device: Device = "cpu",
    seed: int | None = None,
    threads: int | None = None,
) -> Materialized:
    """Compute and store a view or feature set for a pair set, redoing only what is missing or stale.

    `seed` is given to those of the views that have one, and stays with them.
    Returns the seconds spent on each view that was computed, and the names of the others.

    Args:
        features: A feature set, a view or `view.column`.

    >>> citehop.materialize("counts", pairs="test")
    Materialized
      pairs       test
      up_to_date  counts
    """
    with writing_job(store, threads) as opened:
        if seed is not None:
            _reseed(opened, features, seed)
        catalog = Catalog(opened)
        views = select_features(catalog, features)
        return Materialized(materialize_views(opened, catalog, views, pairs, executor=executor, device=device))


def _reseed(store: Store, features: str, seed: int) -> None:
    catalog = Catalog(store)
    with store.editing() as draft:
        for view in catalog.with_dependencies(catalog.select(features)):
            if view in catalog.settings and hasattr(catalog.view(view).params, "seed"):
                draft.declarations.overrides.setdefault(view, {})["seed"] = seed
