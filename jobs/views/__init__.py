"""Feature views, a module per kind. Each has `Params`, and `declare(name, params)`, which returns the `View`.

A module whose name starts with `_` is shared by several kinds.
"""

from collections.abc import Mapping
from importlib import import_module
from pkgutil import iter_modules
from typing import Any

from citehop.schemas.errors import NotFoundError
from citehop.schemas.view import View


def declare_view(name: str, settings: Mapping[str, Any]) -> View:
    """Build a view from its table in TOML. `kind` names the module of this package that does so."""
    params = dict(settings)
    kind = params.pop("kind", "")
    kinds = [module.name for module in iter_modules(__path__) if not module.name.startswith("_")]
    if kind not in kinds:
        raise NotFoundError("kind of view", str(kind), kinds, f"Set `kind` in [views.{name}].")
    family = import_module(f"{__name__}.{kind}")
    view: View = family.declare(name, family.Params.parse(params, f"View {name!r}"))
    return view
