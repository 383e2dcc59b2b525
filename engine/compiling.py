"""How every kernel is compiled."""

import hashlib
import inspect
import logging
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import event
from numba.core.caching import FunctionCache, NullCache
from numba.core.runtime import rtsys
from numpy import ndarray
from scipy.sparse import csr_array

Function = TypeVar("Function", bound=Callable[..., Any])

log = logging.getLogger(__name__)


def kernel(function: Function, **options: Any) -> Function:
    """Compile on first call, release the GIL, and keep the machine code on disk where a folder is writable."""
    compiled = numba.njit(**{"nogil": True, "error_model": "numpy", **options})(function)
    with suppress(OSError):  # the source is not at hand
        compiled._cache = _KernelCache(function)  # numba has no public way to say so; a test notices if this one goes
    return compiled


class _KernelCache(NullCache):
    """numba's own cache, but quicker to start, and wise to edits of the kernels that this one calls."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function, self._stamp = function, _source_digest(function.__module__)

    @cached_property
    def _files(self) -> FunctionCache | None:
        """Most kernels are never called from Python, and finding a writable folder for each would take a while."""
        try:
            files = FunctionCache(self._function)
        except RuntimeError:  # neither the install folder nor the user's cache is writable
            return None
        # numba watches only the kernel's own file, but compiles into it what the kernel calls from others.
        files._cache_file._source_stamp = self._stamp
        return files

    def load_overload(self, signature: Any, context: Any) -> Any:
        # numba would first import all that it can compile, which takes longer than loading every kernel.
        rtsys.initialize(context)
        with suppress(OSError):  # Windows refuses a file that another process is replacing
            return self._files and self._files._load_overload(signature, context)

    def save_overload(self, signature: Any, compiled: Any) -> None:
        if self._files:
            self._files.save_overload(signature, compiled)


@cache
def _source_digest(name: str) -> bytes:
    """A hash of a module's source, and of that of the engine's modules from which it imports."""
    module = sys.modules[name]
    origins = {str(getattr(value, "__module__", "")) for value in vars(module).values()} - {name}
    imported = [_source_digest(origin) for origin in sorted(origins) if origin.startswith("citehop.engine.")]
    return hashlib.sha256(b"".join([Path(inspect.getfile(module)).read_bytes(), *imported])).digest()


def fast_kernel(function: Function) -> Function:
    """A kernel whose float sums may be reordered into vector lanes. NaN and infinity keep their meaning."""
    return kernel(function, fastmath={"reassoc", "contract", "nsz", "arcp"})


def inner_kernel(function: Function) -> Function:
    """A kernel that allocates nothing and is called only by kernels, so it need not count references to arrays."""
    return kernel(function, _nrt=False, no_cpython_wrapper=True, no_cfunc_wrapper=True)


def unsigned(matrix: csr_array) -> tuple[ndarray, ndarray]:
    """`indptr` and `indices` in types that spare a kernel its checks for negative indices."""
    return matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32)


class _CompileNotice(event.Listener):
    def __init__(self) -> None:
        self.announced: set[str] = set()

    def on_start(self, compilation: Any) -> None:
        module = compilation.data["dispatcher"].py_func.__module__ or ""
        if module.startswith("citehop.") and module not in self.announced:
            if not self.announced:
                log.info("Compiling kernels on their first use; later runs skip this.")
            self.announced.add(module)
            log.debug("Compiling the kernels of %s.", module.rpartition(".")[2])

    def on_end(self, compilation: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
