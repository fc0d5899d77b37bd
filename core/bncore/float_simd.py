"""A vector of 16 single-precision numbers for kernels, with `+`, `-`, `*` and `/`.

Numba vectorises a loop only if it has few sums and calls no library function. These are LLVM
vectors, which become AVX2, AVX-512 or NEON instructions, whichever the processor has. A number
that is combined with a vector stands for 16 copies of itself.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bncore.arrays import Singles
from bncore.jit import inlined

WIDTH = 16
# A sum over more slots than this is made in chunks, whose totals are added in double precision.
# Over a million rows, one sum in single precision is so far off that a spline's fit diverges.
CHUNK = 4096

Vector = Any

_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_FLAGS = ("reassoc", "contract", "nsz", "nnan")
_MANTISSA_BITS = 23
_BITS_OF_ROOT_HALF = 0x3F3504F3
_ROUNDER = 1.5 * 2**_MANTISSA_BITS  # adding it leaves the nearest integer in the lowest bits


class _VectorType(types.Type):  # type: ignore[misc]
    def __init__(self) -> None:
        super().__init__(name="FloatVector")


_vector = _VectorType()


@register_model(_VectorType)
class _VectorModel(models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _as_vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    """Turn each argument that is a number into a vector of its copies."""
    vectors = []
    for kind, value in zip(signature.args, values, strict=True):
        if kind != _vector:
            number = context.cast(builder, value, kind, types.float32)
            first = builder.insert_element(_FLOATS(None), number, ir.IntType(32)(0))
            value = builder.shuffle_vector(first, first, _INTEGERS(None))
        vectors.append(value)
    return vectors


def _call_llvm(builder: Any, name: str, result: Any, arguments: list[Any]) -> Any:
    kind = ir.FunctionType(result, [argument.type for argument in arguments])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, arguments, fastmath=_FLAGS)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    return builder.bitcast(builder.gep(data, [arguments[1]]), _FLOATS.as_pointer())


def _define_operator(python_operator: Any, instruction: str) -> None:
    def result_type(left: Any, right: Any) -> Any:
        return _vector if _vector in (left, right) else None

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        operands = _as_vectors(context, builder, signature, arguments)
        return getattr(builder, instruction)(*operands, flags=("contract",))

    type_callable(python_operator)(lambda context: result_type)
    for operand_types in ((_vector, _vector), (_vector, types.Number), (types.Number, _vector)):
        lower_builtin(python_operator, *operand_types)(emit)


for _name in ("add", "sub", "mul", "truediv"):
    for _prefix in ("", "i"):
        _define_operator(getattr(operator, _prefix + _name), "f" + _name.removeprefix("true"))


def _elementwise(build: Callable[..., Any]) -> Any:
    """Make the code generator of an intrinsic from a function of the builder and the vectors."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return build(builder, *_as_vectors(context, builder, signature, arguments))

    return emit


@intrinsic
def filled(_: Any, number: Any) -> Any:
    """Return a vector with `number` in every lane."""
    return _vector(types.float32), _elementwise(lambda builder, vector: vector)


@intrinsic
def load(_: Any, array: Any, offset: Any) -> Any:
    """Return the elements from `offset` on of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), align=4)

    return _vector(array, types.int64), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, vector: Any) -> Any:
    """Overwrite the elements from `offset` on of a contiguous float32 array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=4)

    return types.none(array, types.int64, _vector), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    """Return the sum of the lanes, in double precision."""

    def build(builder: Any, vector: Any) -> Any:
        zero = ir.FloatType()(0.0)
        single = _call_llvm(builder, "vector.reduce.fadd", ir.FloatType(), [zero, vector])
        return builder.fpext(single, ir.DoubleType())

    return types.float64(_vector), _elementwise(build)


@intrinsic
def largest(_: Any, vector: Any) -> Any:
    """Return the largest of the lanes."""
    emit = _elementwise(lambda b, v: _call_llvm(b, "vector.reduce.fmax", ir.FloatType(), [v]))
    return types.float32(_vector), emit


@intrinsic
def sqrt(_: Any, vector: Any) -> Any:
    return _vector(_vector), _elementwise(lambda b, v: _call_llvm(b, "sqrt", _FLOATS, [v]))


@intrinsic
def absolute(_: Any, vector: Any) -> Any:
    return _vector(_vector), _elementwise(lambda b, v: _call_llvm(b, "fabs", _FLOATS, [v]))


@intrinsic
def copy_sign(_: Any, size: Any, sign: Any) -> Any:
    emit = _elementwise(lambda b, *pair: _call_llvm(b, "copysign", _FLOATS, list(pair)))
    return _vector(_vector, _vector), emit


@intrinsic
def maximum(_: Any, first: Any, second: Any) -> Any:
    emit = _elementwise(lambda b, x, y: b.select(b.fcmp_ordered(">", x, y), x, y))
    return _vector(first, second), emit


@intrinsic
def minimum(_: Any, first: Any, second: Any) -> Any:
    emit = _elementwise(lambda b, x, y: b.select(b.fcmp_ordered("<", x, y), x, y))
    return _vector(first, second), emit


@intrinsic
def _split_exponent(_: Any, vector: Any) -> Any:
    """Return m and e such that a positive number is m 2^e, with m between √½ and √2."""
    pair = types.UniTuple(_vector, 2)

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], _INTEGERS)
        shift = _INTEGERS(_MANTISSA_BITS)
        exponent = builder.ashr(builder.sub(bits, _INTEGERS(_BITS_OF_ROOT_HALF)), shift)
        mantissa = builder.bitcast(builder.sub(bits, builder.shl(exponent, shift)), _FLOATS)
        return context.make_tuple(builder, pair, (mantissa, builder.sitofp(exponent, _FLOATS)))

    return pair(_vector), emit


@intrinsic
def _times_power_of_two(_: Any, vector: Any, rounded: Any) -> Any:
    """Multiply by 2^k, where `rounded` is k + _ROUNDER."""

    def build(builder: Any, vector: Any, rounded: Any) -> Any:
        exponent = builder.shl(builder.bitcast(rounded, _INTEGERS), _INTEGERS(_MANTISSA_BITS))
        return builder.bitcast(builder.add(builder.bitcast(vector, _INTEGERS), exponent), _FLOATS)

    return _vector(_vector, _vector), _elementwise(build)


@inlined
def log(vector: Vector) -> Vector:
    """Return the logarithms of positive numbers, by the series of 2 artanh((m - 1) / (m + 1))."""
    mantissa, exponent = _split_exponent(vector)
    ratio = (mantissa - 1.0) / (mantissa + 1.0)
    square = ratio * ratio
    series = 2.0 + square * (2 / 3 + square * (2 / 5 + square * (2 / 7)))
    return ratio * series + exponent * math.log(2.0)


@inlined
def exp(vector: Vector) -> Vector:
    """Return the exponentials of numbers up to 80. Those below -40 count as -40."""
    power = maximum(vector, -40.0)
    rounded = power * (1 / math.log(2.0)) + _ROUNDER
    rest = power - (rounded - _ROUNDER) * math.log(2.0)
    high = 1 / 6 + rest * (1 / 24 + rest * (1 / 120 + rest * (1 / 720)))
    return _times_power_of_two(1.0 + rest * (1.0 + rest * (0.5 + rest * high)), rounded)


@inlined
def accumulate(array: Any, offset: int, vector: Vector) -> None:
    """Add a vector to the elements from `offset` on."""
    store(array, offset, load(array, offset) + vector)


@inlined
def chunk(start: int, end: int) -> range:
    """Return the offsets of the vectors in the chunk from `start`, which stops at `end`."""
    return range(start, min(start + CHUNK, end), WIDTH)


def aligned_zeros(*shape: int) -> Singles:
    """Return an array in which no vector straddles two cache lines, which would double its cost."""
    size = math.prod(shape)
    room = np.zeros(size + WIDTH, np.float32)
    first = -room.ctypes.data // room.itemsize % WIDTH
    return room[first : first + size].reshape(shape)
