from pathlib import Path
from typing import Literal, get_args

from citehop.featurestore.files import Files
from citehop.featurestore.relationtables import own_relations, set_relations
from citehop.jobs.datasets.forgetting import forget_pairs
from citehop.jobs.datasets.ingesting import drop_sources
from citehop.jobs.features.catalog import Catalog, forget_view
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import ConfigError, NotFoundError
from citehop.schemas.keywords import public
from citehop.schemas.manifest import Dataset, Manifest

Kind = Literal["source", "relation", "pairs", "view", "model", "config", "stale"]
KINDS = get_args(Kind)


@public()
def drop(kind: Kind, name: str | None = None, *, store: StoreLike = DEFAULT_STORE) -> list[str]:
    """Make the store forget something, and return all that went with it. `gc` then frees the space.

    `kind` is `source` (an ingested file or folder), `relation`, `pairs`, `view` (its stored features), `model` or
    `config` (a defined TOML file), each with a `name`; or `stale`, for all stale features, scores and fitted arrays.
    A model goes with all its versions, unless it is named as NAME@N. Dropping a view, or the file that declares it,
    also undoes its `overrides`. `restore` brings back a source, a relation or a pair set.

    Args:
        kind: What kind of thing to forget.
        name: Its name. A source has its name in the SQL table `sources`, and may also be given by its path.

    >>> gone = citehop.drop("model", "default")
    >>> "default" in citehop.status()["name"].to_pylist()
    False
    """
    if kind not in KINDS:
        raise NotFoundError("kind of thing to drop", kind, KINDS)
    if (name is None) != (kind == "stale"):
        raise ConfigError("`drop stale` takes no name, and every other kind takes one.")
    with writing_job(store, as_stored=True) as opened, opened.editing() as draft:
        before = set(draft.files().values())
        if name is None:
            Catalog(opened, draft).publish(draft)
            _drop_stale(draft)
        elif kind == "source":
            return [f"source {dropped}" for dropped in drop_sources(opened.files, draft, str(name))]
        elif kind == "relation":
            _drop_relation(opened.files, draft.dataset, name)
            return [f"relation {name}"]
        elif kind == "pairs":
            forget_pairs(draft, name)
        elif kind == "view":
            _drop_view(draft, name)
            forget_view(opened, name)
        elif kind == "model":
            _drop_model(draft, name)
        else:
            _drop_config(draft, name)
        return sorted(before - set(draft.files().values()))


def _drop_relation(files: Files, dataset: Dataset, symbol: str) -> None:
    own = own_relations(dataset)
    if symbol in dataset.relations and symbol not in own:
        attribute = dataset.relations[symbol].attribute
        raise ConfigError(f"Relation {symbol} is built in, and stays while papers have the attribute {attribute!r}.")
    if own.pop(symbol, None) is None:
        raise NotFoundError("relation", symbol, own)
    set_relations(files, dataset, own)


def _drop_model(draft: Manifest, name: str) -> None:
    model, bare = draft.model(name), draft.model_name(name)
    is_in_use = model.version == draft.models[bare].version
    if is_in_use and name != bare and len(draft.versions_of(bare)) > 1:
        raise ConfigError(
            f"{name} is the version in use. Choose another first with `citehop use`, or drop {bare!r} with all of them."
        )
    draft.forget_model(bare if is_in_use else name)


def _drop_view(draft: Manifest, name: str) -> None:
    if name not in draft.views:
        raise NotFoundError("stored view", name, draft.views)
    if above := [other for other, record in draft.views.items() if name in record.depends]:
        raise ConfigError(f"View {above[0]!r} depends on {name!r}. Drop that one first.")
    del draft.views[name]
    draft.declarations.overrides.pop(name, None)
    draft.sets = {other: selection for other, selection in draft.sets.items() if name not in selection}
    for views in draft.features.values():
        views.pop(name, None)


def _drop_config(draft: Manifest, name: str) -> None:
    declarations = draft.declarations
    dropped = declarations.files.pop(str(Path(name).resolve()), None)
    if dropped is None:
        raise NotFoundError("defined file", name, declarations.files)
    for view in dropped["views"]:
        declarations.overrides.pop(view, None)  # it may not fit the next view of that name


def _drop_stale(draft: Manifest) -> None:
    for pairs, views in draft.features.items():
        draft.features[pairs] = {view: stored for view, stored in views.items() if draft.is_fresh(pairs, view)}
    for pairs, models in draft.scores.items():
        draft.scores[pairs] = {
            model: stored for model, stored in models.items() if draft.are_scores_fresh(pairs, model)
        }
    draft.fitted = {key: fitted for key, fitted in draft.fitted.items() if draft.is_fitted_fresh(key)}
