from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from citehop.featurestore import Store
from citehop.featurestore.outputs import FilePath
from citehop.featurestore.sql import RESERVED_TABLES
from citehop.jobs.features.catalog import Catalog, forget_view, forgetting_on_error, read_recipe, remember_view
from citehop.jobs.runtime.opening import StoreLike, writing_job
from citehop.jobs.runtime.relations import follow_edits
from citehop.jobs.verbs._settings import ViewSettings
from citehop.jobs.views.python import Signature, function_view
from citehop.schemas.defaults import DEFAULT_STORE
from citehop.schemas.errors import NotFoundError
from citehop.schemas.keywords import public
from citehop.schemas.names import check_name
from citehop.schemas.view import Columns, View


@public(Signature)
def define(
    what: FilePath | View | Callable[..., Columns] | None = None,
    *,
    store: StoreLike = DEFAULT_STORE,
    name: str | None = None,
    overrides: Mapping[str, Any] | None = None,
    relations: Mapping[str, Mapping[str, Any]] | None = None,
    **signature: Unpack[ViewSettings],
) -> list[str]:
    """Declare relations, views and feature sets in a store, and return their names.

    `overrides`, such as `{"highorder.top_k": 500}`, set parameters of declared views until set again.

    Args:
        what: A TOML file, which later jobs read again; a `View`; or a function `(graph, block) -> columns`,
            which needs `columns` and takes the other settings below.
        name: The name of the view that a function gives. By default, the function's own.
        relations: The settings of TOML's `[relations.SYMBOL]`, by symbol. There, `file` may also be a table.

    >>> def readers(graph, block):
    ...     return {"readers": graph.reads.sum(axis=0)[block.paper]}
    >>> citehop.define(readers, columns={"readers": "Reads of the paper"}, uses=["reads"])
    ['readers']
    >>> citehop.export("readers").column_names
    ['author', 'paper', 'readers']
    >>> import pandas as pd
    >>> tags = pd.DataFrame({"paper": [42, 43], "tag": "graphs"})
    >>> citehop.define(relations={"T": {"from": "paper", "to": "tag", "file": tags}})
    ['T']
    """
    with (
        writing_job(store, as_stored=True) as opened,
        forgetting_on_error(opened),
        opened.editing() as draft,
        opened.files.undoing_on_error(),
    ):
        declared_relations = dict(relations or {})
        views: list[str] = []
        sets: list[str] = []
        if callable(what):
            name = name or what.__name__
            what = function_view(name, what, Signature.parse(signature, f"View {name!r}"))
        if isinstance(what, View):
            remember_view(opened, replace(what, may_edit=True))
            views = [what.name]
        elif what is not None:
            path = Path(what).resolve()
            recipe = read_recipe(path)
            draft.declarations.files.pop(str(path), None)  # the file defined last has the last word
            draft.declarations.files[str(path)] = recipe.model_dump()
            views, sets = list(recipe.views), list(recipe.sets)
            declared_relations = {**recipe.relations, **declared_relations}
            for view in views:
                forget_view(opened, view)  # a function of that name would stand in the file's way
        follow_edits(opened, draft, declared_relations)
        for setting, value in (overrides or {}).items():
            view, _, parameter = setting.rpartition(".")
            declared = Catalog(opened, draft).settings
            if view not in declared:
                raise NotFoundError("view", view, declared, "Write a setting as VIEW.PARAMETER=VALUE.")
            draft.declarations.overrides.setdefault(view, {})[parameter] = value
            views.append(view)
        catalog = Catalog(opened, draft)
        for feature_set in sets:
            check_name("feature set", feature_set, [*catalog.sets, *catalog.view_names], RESERVED_TABLES)
            catalog.select(feature_set)
        for view in views:
            catalog.check_attributes(view)
        catalog.publish(draft, views)
    return [*declared_relations, *dict.fromkeys(views), *sets]


def check_declared(store: Store, features: str, config: FilePath | None) -> None:
    """Refuse a mistyped feature set or an unreadable `config` now, so that nobody waits for an ingest to hear of it."""
    catalog = Catalog(store)
    names = {*catalog.sets, *catalog.view_names}
    if config is not None:
        recipe = read_recipe(Path(config).resolve())
        names |= {*recipe.sets, *recipe.views}
    if features not in names and features.rpartition(".")[0] not in names:
        raise NotFoundError("view or feature set", features, names)
