"""Eight float32 as one value inside a kernel, so that a block of sums can stay in registers.

The IR is portable: LLVM maps it to AVX2, to pairs of NEON or SSE registers, or to scalars. Offsets count
elements from the start of a C-contiguous array, and are not checked.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

WIDTH = 8
LINE = 16  # float32 in a cache line

_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INT = ir.IntType(32)


class _LanesType(types.Type):
    def __init__(self, width: int) -> None:
        super().__init__(f"Lanes{width}")
        self.width = width


LANES_TYPE, LINE_TYPE = _LanesType(WIDTH), _LanesType(LINE)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Any) -> None:
        super().__init__(manager, lanes_type, ir.VectorType(ir.FloatType(), lanes_type.width))


def aligned_zeros(rows: int, columns: int) -> np.ndarray:
    """A float32 matrix that starts on a cache line, so that no load straddles two."""
    return _aligned(np.zeros, rows, columns)


def aligned_empty(rows: int, columns: int) -> np.ndarray:
    """The same, uninitialised."""
    return _aligned(np.empty, rows, columns)


def _aligned(allocate: Callable[..., np.ndarray], rows: int, columns: int) -> np.ndarray:
    room = allocate(rows * columns + LINE, np.float32)
    skip = -room.ctypes.data // 4 % LINE
    return room[skip : skip + rows * columns].reshape(rows, columns)


def padded(matrix: np.ndarray) -> np.ndarray:
    """The matrix as C-contiguous float32, with columns of zeros up to a multiple of `WIDTH`."""
    matrix = np.ascontiguousarray(matrix, np.float32)
    return np.pad(matrix, ((0, 0), (0, missing))) if (missing := -matrix.shape[1] % WIDTH) else matrix


def _is_floats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


def address(context: Any, builder: Any, array_type: Any, array: Any, offset: Any, pointee: Any = _VECTOR) -> Any:
    """IR for a pointer to `array[offset]`."""
    data = context.make_array(array_type)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [offset]), pointee.as_pointer())


def broadcast(builder: Any, value: Any, lanes: int) -> Any:
    """IR for a vector with `value` in every lane."""
    first = builder.insert_element(ir.Constant(ir.VectorType(value.type, lanes), None), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.Constant(ir.VectorType(_INT, lanes), None))


def _shuffle(builder: Any, first: Any, second: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INT, WIDTH), order))


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(address(context, builder, array, *arguments[:2]), typ=_VECTOR, align=4)

    return (LANES_TYPE(array, types.int64), build) if _is_floats(array) else None


@intrinsic
def store(_: Any, array: Any, offset: Any, lanes: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], address(context, builder, array, *arguments[:2]), align=4)

    return (types.void(array, types.int64, LANES_TYPE), build) if _is_floats(array) and array.mutable else None


def _prefetcher(*, to_write: bool) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        line = address(context, builder, signature.args[0], arguments[0], arguments[1], ir.IntType(8))
        kind = ir.FunctionType(ir.VoidType(), [line.type, _INT, _INT, _INT])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [line, _INT(int(to_write)), _INT(3), _INT(1)])

    def declare(_: Any, array: Any, offset: Any) -> Any:
        return types.void(array, types.int64), build

    return intrinsic(declare)


# Both start fetching a cache line. `claim` also takes it from other cores, which a later store would wait for.
prefetch, claim = _prefetcher(to_write=False), _prefetcher(to_write=True)


def _splatting(kind: _LanesType) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return broadcast(builder, arguments[0], kind.width)

    def declare(_: Any, value: Any) -> Any:
        return kind(types.float32), build

    return intrinsic(declare)


# One number in each of eight lanes, or of sixteen. Those can only be added, subtracted, multiplied and divided.
splat, splat_line = map(_splatting, (LANES_TYPE, LINE_TYPE))


@intrinsic
def fma(_: Any, left: Any, right: Any, plus: Any) -> Any:
    """left × right + plus."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.fmuladd.v8f32"), arguments)

    return LANES_TYPE(LANES_TYPE, LANES_TYPE, LANES_TYPE), build


def _lanewise(instruction: str) -> Any:
    def declare(_: Any, left: Any, right: Any) -> Any:
        return left(left, left), lambda context, builder, _, arguments: getattr(builder, instruction)(*arguments)

    return intrinsic(declare)


add, subtract, multiply, divide = map(_lanewise, ("fadd", "fsub", "fmul", "fdiv"))


def _choosing(comparison: str) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.select(builder.fcmp_ordered(comparison, *arguments), *arguments)

    def declare(_: Any, left: Any, right: Any) -> Any:
        return LANES_TYPE(LANES_TYPE, LANES_TYPE), build

    return intrinsic(declare)


minimum, maximum = map(_choosing, "<>")


@intrinsic
def totals(_: Any, eight: Any) -> Any:
    """Lane i is the sum of the lanes of `eight[i]`, added in the same order for every i."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, arguments[0], WIDTH)
        neighbours = [0, 2, 8, 10, 4, 6, 12, 14], [1, 3, 9, 11, 5, 7, 13, 15]
        halves = [0, 1, 2, 3, 8, 9, 10, 11], [4, 5, 6, 7, 12, 13, 14, 15]
        for orders in (neighbours, neighbours, halves):
            pairs = zip(vectors[::2], vectors[1::2], strict=True)
            vectors = [builder.fadd(*(_shuffle(builder, *pair, order) for order in orders)) for pair in pairs]
        return vectors[0]

    return LANES_TYPE(types.UniTuple(LANES_TYPE, WIDTH)), build
