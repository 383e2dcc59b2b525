"""One pickled torch tensor or numpy array, read without torch and without running anything that the file names.

Each allowed name stands for a function of ours that only lays out bytes. Any other name is refused.
"""

import io
import math
import pickle
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any

import numpy as np

from citehop.schemas.errors import InputError

_TORCH_MAGIC = 0x1950A86A20F9469CFC6C
_STORAGES = {"FloatStorage": "<f4", "DoubleStorage": "<f8", "HalfStorage": "<f2"}


@dataclass
class _Storage:
    dtype: str
    data: bytes | memoryview = b""


@dataclass
class _Tensor:
    storage: _Storage
    offset: int
    shape: tuple[int, ...]
    strides: tuple[int, ...]

    def array(self) -> np.ndarray:
        values = np.frombuffer(self.storage.data, self.storage.dtype)
        last = self.offset + sum((size - 1) * stride for size, stride in zip(self.shape, self.strides, strict=True))
        if min(self.offset, *self.strides) < 0 or last >= len(values) or math.prod(self.shape) > len(values):
            raise ValueError("the tensor is larger than its data")
        strides = [stride * values.itemsize for stride in self.strides]
        return np.ndarray(self.shape, values.dtype, values, self.offset * values.itemsize, strides)


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code


class _Array:
    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, self.shape, self.dtype, self.is_fortran, self.data = state

    def array(self) -> np.ndarray:
        # frombuffer refuses a dtype that holds objects.
        return np.frombuffer(self.data, self.dtype.code).reshape(self.shape, order="F" if self.is_fortran else "C")


def _array_from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: str) -> _Array:
    array = _Array()
    array.__setstate__((1, shape, dtype, order == "F", data))
    return array


class _Unpickler(pickle.Unpickler):
    def __init__(self, file: IO[bytes]) -> None:
        super().__init__(file)
        self.storages: dict[str, _Storage] = {}

    def find_class(self, module: str, name: str) -> Any:
        if module == "torch" and name in _STORAGES:
            return _STORAGES[name]
        stand_in = _ALLOWED.get(f"{module.replace('numpy._core', 'numpy.core')}.{name}")
        if stand_in is None:
            raise pickle.UnpicklingError(f"it asks for {module}.{name}, which is refused, since a pickle can run code")
        return lambda *arguments: stand_in(*arguments)  # a new object, so that the file cannot alter ours

    def persistent_load(self, identity: Any) -> _Storage:
        _, dtype, key, *_ = identity
        return self.storages.setdefault(key, _Storage(dtype))


def _load(data: bytes) -> Any:
    """A plain pickle, or torch's older container: five pickles, then each storage's length and bytes."""
    file = io.BytesIO(data)
    first = _Unpickler(file).load()
    if first != _TORCH_MAGIC:
        return first
    for _ in ("protocol", "platform"):
        _Unpickler(file).load()
    unpickler = _Unpickler(file)
    loaded, keys = unpickler.load(), _Unpickler(file).load()
    start = file.tell()
    for key in keys:
        storage = unpickler.storages[key]
        size = int.from_bytes(data[start : start + 8], "little") * np.dtype(storage.dtype).itemsize
        storage.data = memoryview(data)[start + 8 : start + 8 + size]
        start += 8 + size
    return loaded


def _load_archive(path: Path) -> Any:
    """What `torch.save` writes today."""
    with zipfile.ZipFile(path) as archive:
        folder = archive.namelist()[0].partition("/")[0]
        if any(entry.compress_type != zipfile.ZIP_STORED for entry in archive.infolist()):
            raise ValueError("it is a compressed archive")
        unpickler = _Unpickler(io.BytesIO(archive.read(f"{folder}/data.pkl")))
        loaded = unpickler.load()
        for key, storage in unpickler.storages.items():
            storage.data = archive.read(f"{folder}/data/{key}")
    return loaded


_ALLOWED: dict[str, Callable[..., Any]] = {
    "torch._utils._rebuild_tensor_v2": lambda storage, offset, shape, strides, *_: _Tensor(
        storage, offset, shape, strides
    ),
    "torch._utils._rebuild_parameter": lambda tensor, *_: tensor,
    "torch.storage._load_from_bytes": _load,
    "collections.OrderedDict": lambda: {},
    "_codecs.encode": lambda text, _: str.encode(text, "latin-1"),  # how protocol 2 writes bytes
    "numpy.core.multiarray._reconstruct": lambda *_: _Array(),
    "numpy.core.numeric._frombuffer": _array_from_buffer,
    "numpy.ndarray": lambda: None,
    "numpy.dtype": _Dtype,
}


def read_pickled_array(path: Path) -> np.ndarray:
    try:
        with path.open("rb") as file:
            is_archive = file.read(2) == b"PK"
        loaded = _load_archive(path) if is_archive else _load(path.read_bytes())
        if not isinstance(loaded, _Tensor | _Array):
            raise ValueError(f"it holds a {type(loaded).__name__}")
        return loaded.array()
    except Exception as error:  # a damaged pickle can raise nearly anything
        raise InputError(
            f"{path} is not one plain tensor or array: {error}. Save the vectors with numpy.save instead."
        ) from None
