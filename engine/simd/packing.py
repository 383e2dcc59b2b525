"""Vector instructions for moving 32-bit items, which numba does not emit by itself.

They work on whole vectors, so every array given to them needs `SLACK` spare items at its end. numba's cache does
not see an edit here: touch the files that import this one.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from citehop.engine.simd.lanes import address, broadcast

RUN = 16
GROUP = 32
SLACK = 64

_LANES = 8
_I32, _I64 = ir.IntType(32), ir.IntType(64)
_VECTOR = ir.VectorType(_I32, _LANES)

PACKINGS = np.array([sorted(range(_LANES), key=lambda lane: not mask >> lane & 1) for mask in range(256)], np.uint32)
"""For each mask of 8 lanes, the order that brings its set lanes to the front."""


def _permute(context: Any, builder: Any, vector: Any, order: Any) -> Any:
    if "+avx2" in context.codegen().magic_tuple()[2]:
        signature = ir.FunctionType(_VECTOR, [_VECTOR, _VECTOR])
        return builder.call(
            cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx2.permd"), [vector, order]
        )
    result = ir.Constant(_VECTOR, None)
    for lane in map(_I32, range(_LANES)):
        result = builder.insert_element(
            result, builder.extract_element(vector, builder.extract_element(order, lane)), lane
        )
    return result


@intrinsic
def copy_run(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """target[at:at + RUN] = source[start:start + RUN]"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        run = ir.VectorType(_I32, RUN)
        items = builder.load(address(context, builder, source, args[2], args[3], run), align=4)
        builder.store(items, address(context, builder, target, args[0], args[1], run), align=4)

    return types.void(target, types.int64, source, types.int64), emit


@intrinsic
def fill_run(_: Any, target: Any, at: Any, value: Any) -> Any:
    """target[at:at + RUN] = value"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        items = broadcast(builder, args[2], RUN)
        builder.store(items, address(context, builder, target, args[0], args[1], items.type), align=4)

    return types.void(target, types.int64, target.dtype), emit


@intrinsic
def pack_group(
    _: Any, target: Any, at: Any, items: Any, keys: Any, start: Any, low: Any, span: Any, valid: Any, packings: Any
) -> Any:
    """Append to target[:at] those of the GROUP items from `start` whose key's bits lie in [low, low + span).

    Only the items whose bit is set in `valid` count. Returns the new length. `target` may be `items`.
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        def load(argument: int, index: Any) -> Any:
            return builder.load(
                address(context, builder, signature.args[argument], args[argument], index, _VECTOR), align=4
            )

        packed = []
        for first in map(_I64, range(0, GROUP, _LANES)):
            index = builder.add(args[4], first)
            offsets = builder.sub(load(3, index), broadcast(builder, args[5], _LANES))
            inside = builder.icmp_unsigned("<", offsets, broadcast(builder, args[6], _LANES))
            mask = builder.and_(
                builder.zext(builder.bitcast(inside, ir.IntType(_LANES)), _I64), builder.lshr(args[7], first)
            )
            order = load(8, builder.mul(mask, _I64(_LANES)))
            packed.append((_permute(context, builder, load(2, index), order), builder.ctpop(mask)))
        length = args[1]
        for vector, count in packed:
            builder.store(vector, address(context, builder, target, args[0], length, _VECTOR), align=4)
            length = builder.add(length, count)
        return length

    signature = types.int64(
        target, types.int64, items, keys, types.int64, types.uint32, types.uint32, types.int64, packings
    )
    return signature, emit
