"""A 256-bit vector type for kernels, with `&`, `|`, `^`, `<<` and `>>`.

Numba's own vectoriser gives up on loops that gather rows. These are LLVM vectors, which become
AVX2, AVX-512 or NEON instructions, whichever the processor has.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

BITS = 256
BYTES = BITS // 8

_VECTOR = ir.VectorType(ir.IntType(64), BITS // 64)

Lanes = Any


class _LanesType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="Lanes")


_lanes = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _VECTOR)


def _address(context: Any, builder: Any, signature: Any, args: Any, pointee: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), pointee.as_pointer())


@intrinsic
def broadcast(_: Any, word: Any) -> Any:
    """Return a vector with the same 64-bit word in each of its four lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        vector = ir.Constant(_VECTOR, None)
        for lane in range(_VECTOR.count):
            vector = builder.insert_element(vector, args[0], ir.IntType(32)(lane))
        return vector

    return _lanes(types.int64), emit


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Return the 32 bytes that start at element `offset` of a contiguous array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, _VECTOR), align=1)

    return _lanes(array, types.int64), emit


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    """Ask the processor to fetch element `offset`, which may lie outside the array."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        address = _address(context, builder, signature, args, ir.IntType(8))
        number = ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [address.type, number, number, number])
        function = builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind)
        builder.call(function, [address, number(0), number(2), number(1)])

    return types.none(array, types.int64), emit


@intrinsic
def add_bytes(_: Any, counts: Any, offset: Any, vector: Any) -> Any:
    """Add each of the vector's 32 bytes to one of the 32-bit `counts` from `offset` on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        wide = ir.VectorType(ir.IntType(32), BYTES)
        address = _address(context, builder, signature, args, wide)
        added = builder.zext(builder.bitcast(args[2], ir.VectorType(ir.IntType(8), BYTES)), wide)
        builder.store(builder.add(builder.load(address, align=4), added), address, align=4)

    return types.none(counts, types.int64, _lanes), emit


@intrinsic
def lowest_bit(_: Any, word: Any) -> Any:
    """Return the index of the lowest set bit of a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(_: Any, word: Any) -> Any:
    """Return the number of set bits in a 64-bit word."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def _define(python_operator: Any, instruction: str) -> None:
    """Make a Python operator apply an LLVM instruction to two vectors, lane by lane."""

    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            return getattr(builder, instruction)(*args)

        return _lanes(_lanes, _lanes), emit

    @overload(python_operator, jit_options={"forceinline": True})
    def implement(left, right):  # type: ignore[no-untyped-def]  # numba compares signatures
        if left == _lanes and right == _lanes:
            return lambda left, right: apply(left, right)
        return None


_define(operator.and_, "and_")
_define(operator.or_, "or_")
_define(operator.xor, "xor")
_define(operator.lshift, "shl")
_define(operator.rshift, "lshr")
