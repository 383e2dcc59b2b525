"""Feature views, a module per kind. Each has `Params`, and `declare(name, params)`, which returns the `View`.

A module whose name starts with `_` is shared by several kinds.

## Pruning

A product is pruned to each row's `top_k` largest entries, with ties. With v the k-th largest, it keeps all entries of
at least v − 2⁻¹⁶·|v|. Cutting through a tie would make values depend on how the papers are numbered.

`highorder` and `paths` keep every tie, however wide. They go through the 16 largest hubs of an unweighted relation
without listing their neighbours, which changes only the rounding. A hub has at least 5,000 edges, and a 32nd of the
catalogue.

`peers`, `cocitation`, `ease`, `support`, `words`, `filters` and a pruned `diffusion` rank values by their size, and
bound their work in two more ways:

- If ties would keep more than twice `top_k` values, exactly `top_k` are kept, and the lowest ids win the tie.
- A hop leaves a hub along its 2,000 heaviest edges, or `top_k` if that is more.

The author's own reads and the last hop, into the papers that are asked for, always count in full.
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
