"""bfloat16: the upper half of a float32, kept in a uint16. It has the same range, and three significant digits.

Numbers are only stored so. Widening one is a shift, which every processor can do a vector at a time.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic
from numpy import ndarray

from citehop.engine.simd.lanes import LINE, LINE_TYPE, address

_INT = ir.IntType(32)
_WORDS, _FLOATS = ir.VectorType(_INT, LINE), ir.VectorType(ir.FloatType(), LINE)
_HALF_A_STEP = 0x8000  # added before the lower half is cut off, so that the nearest is kept
_UPPER_HALF = 0xFFFF0000


def to_bfloats(floats: ndarray) -> ndarray:
    return ((floats.view(np.uint32) + _HALF_A_STEP) >> 16).astype(np.uint16)


def to_floats(bfloats: ndarray) -> ndarray:
    return np.left_shift(bfloats, 16, dtype=np.uint32).view(np.float32)


def _each(number: int) -> Any:
    return _WORDS([number] * LINE)


def _is_bfloats(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.uint16 and array.layout == "C"


@intrinsic
def widened(_: Any, number: Any) -> Any:
    """One bfloat16 as a float32. A float32 stays as it is."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        if number == types.float32:
            return arguments[0]
        return builder.bitcast(builder.shl(builder.zext(arguments[0], _INT), _INT(16)), ir.FloatType())

    return (types.float32(number), build) if number in (types.uint16, types.float32) else None


@intrinsic
def load_pairs(_: Any, array: Any, offset: Any) -> Any:
    """A cache line of bfloat16 as two sets of lanes: every second one, and those between."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        words = builder.load(address(context, builder, array, arguments[0], arguments[1], _WORDS), typ=_WORDS, align=2)
        halves = builder.shl(words, _each(16)), builder.and_(words, _each(_UPPER_HALF))
        return context.make_tuple(builder, signature.return_type, [builder.bitcast(half, _FLOATS) for half in halves])

    return (types.UniTuple(LINE_TYPE, 2)(array, types.int64), build) if _is_bfloats(array) else None


@intrinsic
def store_pairs(_: Any, array: Any, offset: Any, even: Any, odd: Any) -> Any:
    """The reverse of `load_pairs`, which rounds as `to_bfloats` does."""

    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        low, high = (builder.add(builder.bitcast(lanes, _WORDS), _each(_HALF_A_STEP)) for lanes in arguments[2:])
        words = builder.or_(builder.lshr(low, _each(16)), builder.and_(high, _each(_UPPER_HALF)))
        builder.store(words, address(context, builder, array, arguments[0], arguments[1], _WORDS), align=2)

    return (types.void(array, types.int64, LINE_TYPE, LINE_TYPE), build) if _is_bfloats(array) else None
