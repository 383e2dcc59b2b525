from citehop.jobs.features.catalog import Catalog
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.training.compatibility import check_features
from citehop.jobs.verbs._results import InUse
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError
from citehop.schemas.keywords import public


@public()
def use(model: str, *, store: StoreLike = DEFAULT_STORE) -> InUse:
    """Make the version NAME@N the one that NAME means, until the next training. The SQL table `models` lists them.

    After a step back, new data alone does not make `recommend` train.

    Args:
        model: The model and its version, as NAME@N.

    >>> for trees in (10, 20):
    ...     trained = citehop.train("counts", name="tried", trees=trees, folds=2)
    >>> chosen = citehop.use("tried@1")
    >>> chosen.version, chosen.replaced
    (1, 2)
    """
    with writing_job(store) as opened:
        wanted, name = opened.manifest.model(model), opened.manifest.model_name(model)
        if name == model:
            raise ConfigError(f"Say which version to use: {', '.join(opened.manifest.versions_of(name))}.")
        # A version that cannot score must not replace one that can.
        check_features(opened, Catalog(opened), model)
        for file in wanted.stored_files:
            opened.files.checked_path(file)
        replaced = opened.manifest.models[name]
        with opened.editing() as draft:
            draft.put_in_use(name, wanted)
            if any(other.version > wanted.version for other in draft.versions_of(name).values()):
                draft.rolled_back.append(name)
    return InUse({"model": name, "version": wanted.version, "replaced": replaced.version})
