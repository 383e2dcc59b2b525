"""Vector instructions for copying and filtering arrays of numbers, which numba does not emit by itself.

They work on whole vectors, so every array given to them needs `SLACK` spare items at its end.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from citehop.engine.simd.lanes import address, broadcast

RUN = 16
SLACK = 64

_LANES, _GROUP = 8, 32
_I32, _I64 = ir.IntType(32), ir.IntType(64)

# For each mask of 8 lanes, the order that brings its set lanes to the front.
_ORDERS = np.array([sorted(range(_LANES), key=lambda lane: not mask >> lane & 1) for mask in range(256)], np.uint32)


def _vector_at(context: Any, builder: Any, kind: Any, array: Any, offset: Any, lanes: int) -> Any:
    return address(context, builder, kind, array, offset, ir.VectorType(context.get_value_type(kind.dtype), lanes))


@intrinsic
def copy_run(_: Any, target: Any, at: Any, source: Any, start: Any) -> Any:
    """target[at:at + RUN] = source[start:start + RUN]"""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        items = builder.load(_vector_at(context, builder, source, args[2], args[3], RUN), align=4)
        builder.store(items, _vector_at(context, builder, target, args[0], args[1], RUN), align=4)

    return types.void(target, types.int64, source, types.int64), emit


@intrinsic
def scale_run(_: Any, target: Any, at: Any, source: Any, start: Any, factor: Any) -> Any:
    """target[at:at + RUN] = factor × source[start:start + RUN], but never −0. A source of None holds ones."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        items = broadcast(builder, args[4], RUN)
        if source != types.none:
            weights = builder.load(_vector_at(context, builder, source, args[2], args[3], RUN), align=4)
            items = builder.fmul(items, weights)
        items = builder.fadd(items, items.type(None))
        builder.store(items, _vector_at(context, builder, target, args[0], args[1], RUN), align=4)

    return types.void(target, types.int64, source, types.int64, target.dtype), emit


def _has(context: Any, feature: str) -> bool:
    return f"+{feature}" in context.codegen().magic_tuple()[2].split(",")


def _to_front(context: Any, builder: Any, vector: Any, mask: Any) -> Any:
    """The lanes that the mask's bits name, and then anything. AVX-512 has an instruction; others look up an order."""
    lanes = vector.type.count
    if _has(context, "avx512f"):
        flags = builder.bitcast(builder.trunc(mask, ir.IntType(lanes)), ir.VectorType(ir.IntType(1), lanes))
        signature = ir.FunctionType(vector.type, [vector.type, vector.type, flags.type])
        name = f"llvm.x86.avx512.mask.compress.v{lanes}{vector.type.element.intrinsic_name}"
        return builder.call(cgutils.get_or_insert_function(builder.module, signature, name), [vector, vector, flags])
    table = types.Array(types.uint32, 2, "C")
    orders = context.make_constant_array(builder, table, _ORDERS)
    order = builder.load(_vector_at(context, builder, table, orders, builder.mul(mask, _I64(lanes)), lanes), align=4)
    if _has(context, "avx2") and vector.type.element != ir.DoubleType():
        signature = ir.FunctionType(order.type, [order.type, order.type])
        permute = cgutils.get_or_insert_function(builder.module, signature, "llvm.x86.avx2.permd")
        return builder.bitcast(builder.call(permute, [builder.bitcast(vector, order.type), order]), vector.type)
    result = vector.type(None)
    for lane in map(_I32, range(lanes)):
        item = builder.extract_element(vector, builder.extract_element(order, lane))
        result = builder.insert_element(result, item, lane)
    return result


def _packer(passes: Callable[[Any, Any, Any], Any]) -> Any:
    """An intrinsic `pack(target, at, items, keys, size, bound)`, which filters without a branch.

    It appends to target[:at] those of items[:size] whose float key `passes` against the bound, and returns the new
    length. `target` may be `items`. Items of None are the positions 0, 1, 2, …
    """

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        lanes = 512 // signature.args[0].dtype.bitwidth if _has(context, "avx512f") else _LANES

        def load(argument: int, index: Any) -> Any:
            if signature.args[argument] == types.none:
                steps = ir.VectorType(_I32, lanes)(list(range(lanes)))
                return builder.add(broadcast(builder, builder.trunc(index, _I32), lanes), steps)
            pointer = _vector_at(context, builder, signature.args[argument], args[argument], index, lanes)
            return builder.load(pointer, align=4)

        size, bound = args[4], broadcast(builder, args[5], lanes)
        length = cgutils.alloca_once_value(builder, args[1])
        with cgutils.for_range_slice(builder, _I64(0), size, _I64(_GROUP)) as (start, _):
            left = builder.sub(size, start)
            count = builder.select(builder.icmp_signed("<", left, _I64(_GROUP)), left, _I64(_GROUP))
            within_size = builder.sub(builder.shl(_I64(1), count), _I64(1))
            packed = []
            for first in map(_I64, range(0, _GROUP, lanes)):
                index = builder.add(start, first)
                passed = builder.bitcast(passes(builder, load(3, index), bound), ir.IntType(lanes))
                mask = builder.and_(builder.zext(passed, _I64), builder.lshr(within_size, first))
                packed.append((_to_front(context, builder, load(2, index), mask), mask))
            at = builder.load(length)
            for vector, mask in packed:
                builder.store(vector, _vector_at(context, builder, signature.args[0], args[0], at, lanes), align=4)
                at = builder.add(at, builder.ctpop(mask))
            builder.store(at, length)
        return builder.load(length)

    def declare(_: Any, target: Any, at: Any, items: Any, keys: Any, size: Any, bound: Any) -> Any:
        return types.int64(target, types.int64, items, keys, types.int64, keys.dtype), emit

    return intrinsic(declare)


def _has_same_bits(builder: Any, keys: Any, bound: Any) -> Any:
    bits = ir.VectorType(_I64 if keys.type.element == ir.DoubleType() else _I32, keys.type.count)
    return builder.icmp_unsigned("==", builder.bitcast(keys, bits), builder.bitcast(bound, bits))


def _is_nonzero_above(builder: Any, keys: Any, bound: Any) -> Any:
    return builder.and_(builder.fcmp_ordered(">", keys, bound), builder.fcmp_ordered("!=", keys, keys.type(None)))


pack_above = _packer(lambda builder, keys, bound: builder.fcmp_ordered(">", keys, bound))
pack_from = _packer(lambda builder, keys, bound: builder.fcmp_ordered(">=", keys, bound))
pack_below = _packer(lambda builder, keys, bound: builder.fcmp_ordered("<", keys, bound))
pack_nonzero_above = _packer(_is_nonzero_above)
pack_same_bits = _packer(_has_same_bits)  # which tells −0 from 0
