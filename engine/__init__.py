"""What is fast: numba kernels on bare arrays, behind small typed functions.

`top_k_product` and `propagate` multiply scipy matrices and keep each row's largest entries. They load on first use.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from citehop.engine.sparse.top_k import propagate, top_k_product

__all__ = ["propagate", "top_k_product"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'citehop.engine' has no attribute {name!r}")
    return getattr(import_module("citehop.engine.sparse.top_k"), name)


def __dir__() -> list[str]:
    return __all__
