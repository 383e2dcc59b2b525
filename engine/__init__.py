"""What is fast: numba kernels on bare arrays, behind small typed functions.

`top_k_product` and `propagate` multiply scipy matrices and keep each row's largest entries. They load on first use.

## Engine

The functions of `citehop.engine` need no store. NaN, infinity, shapes that do not fit and values that could overflow
raise a `ValueError` that names the argument.

Each call reads all of its matrices once, so multiply many rows at a time. The first call with float32, and the first
with float64, compiles for some seconds, once for each installation.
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
