"""What users run: each verb of the command line, as a function.

Verbs load on first use, so that importing this package costs nothing.
"""

from importlib import import_module
from importlib.util import find_spec
from pkgutil import iter_modules
from typing import Any

from citehop.jobs import verbs

DEFAULT_STORE = "citehop-store"


def __getattr__(name: str) -> Any:
    module = f"{verbs.__name__}.{name}"
    if name.startswith("_") or find_spec(module) is None:
        raise AttributeError(f"citehop.jobs has no verb {name!r}")
    return getattr(import_module(module), name)


def __dir__() -> list[str]:
    return [module.name for module in iter_modules(verbs.__path__)]
