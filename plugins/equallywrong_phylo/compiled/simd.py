"""A vector of 16 floats for kernels, with one site pattern in each lane.

LLVM maps it to whatever SIMD registers the machine has. Numba's own vectoriser gives up on loops
over states, whose number is known only at run time.
"""

import math
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global

from equallywrong_phylo.compiled.jit import inlined

LANES = 16
MOST_ROWS = 64
"""The vectors that `stack_rows` has room for."""
NO_EXPONENT = -1e6
"""The `exponent` of 0: below that of any likelihood."""

Vector: TypeAlias = Any
Pointer: TypeAlias = Any
_extending: Any = extending
_cgutils: Any = cgutils
_LAYOUTS = {32: (23, 127), 64: (52, 1023)}
"""IEEE 754: the bits of the mantissa, and the bias of the exponent."""


class _Vector(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"{dtype}x{LANES}")


@_extending.register_model(_Vector)
class _Model(_extending.models.PrimitiveModel):  # type: ignore[misc]
    def __init__(self, manager: Any, vector: _Vector) -> None:
        lane = manager.lookup(vector.dtype).get_value_type()
        super().__init__(manager, vector, ir.VectorType(lane, LANES))


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty, index = ir.Constant(ir.VectorType(scalar.type, LANES), ir.Undefined), ir.IntType(32)
    first = builder.insert_element(empty, scalar, index(0))
    return builder.shuffle_vector(first, empty, ir.Constant(ir.VectorType(index, LANES), None))


def _as_vectors(context: Any, builder: Any, signature: Any, arguments: Any) -> list[Any]:
    lane = signature.return_type.dtype
    return [
        value
        if isinstance(kind, _Vector)
        else _broadcast(builder, context.cast(builder, value, kind, lane))
        for kind, value in zip(signature.args, arguments, strict=True)
    ]


def _define(operation: Any, emit: Callable[[Any, Any, Any], Any]) -> None:
    """A binary operation on two vectors, or on a vector and a number."""

    class Typing(AbstractTemplate):
        def generic(self, arguments: Any, _: Any) -> Any:
            vectors = [kind for kind in arguments if isinstance(kind, _Vector)]
            return vectors[0](*arguments) if vectors else None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return emit(builder, *_as_vectors(context, builder, signature, arguments))

    infer_global(operation)(Typing)  # type: ignore[no-untyped-call]
    for kinds in (_Vector, _Vector), (_Vector, types.Number), (types.Number, _Vector):
        _extending.lower_builtin(operation, *kinds)(lower)


def _arithmetic(name: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: getattr(builder, name)(a, b, flags=["contract"])


def _choice(comparison: str) -> Callable[[Any, Any, Any], Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def maximum(a: Vector, b: Vector) -> Vector:
    """Lane by lane, in kernels."""
    return np.maximum(a, b)


def minimum(a: Vector, b: Vector) -> Vector:
    """Lane by lane, in kernels."""
    return np.minimum(a, b)


for _operation, _emit in {
    operator.add: _arithmetic("fadd"),
    operator.iadd: _arithmetic("fadd"),
    operator.sub: _arithmetic("fsub"),
    operator.mul: _arithmetic("fmul"),
    operator.truediv: _arithmetic("fdiv"),
    maximum: _choice(">"),
    minimum: _choice("<"),
}.items():
    _define(_operation, _emit)


def _intrinsic(typing: Callable[..., Any]) -> Callable[..., Any]:
    """`typing` gives the signature, and a function of the IR builder and the arguments."""
    return _extending.intrinsic(typing)  # type: ignore[no-any-return]


@_intrinsic
def address(_: Any, array: Any, index: Any) -> Any:
    """A pointer to an element of a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        return builder.gep(data, [arguments[1]])

    return types.CPointer(array.dtype)(array, types.intp), lower  # type: ignore[no-untyped-call]


@_intrinsic
def advanced(_: Any, pointer: Any, count: Any) -> Any:
    """The pointer, `count` elements on."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.gep(arguments[0], [arguments[1]])

    return pointer(pointer, types.intp), lower


def _row(context: Any, builder: Any, pointer: Any, arguments: Any) -> Any:
    vector = context.get_value_type(_Vector(pointer.dtype))
    return builder.gep(builder.bitcast(arguments[0], vector.as_pointer()), [arguments[1]])


@_intrinsic
def load(_: Any, pointer: Any, row: Any) -> Any:
    """The vector that lies `row` vectors after the pointer."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, pointer, arguments), align=4)

    return _Vector(pointer.dtype)(pointer, types.intp), lower


@_intrinsic
def store(_: Any, pointer: Any, row: Any, vector: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, pointer, arguments), align=4)

    return types.void(pointer, types.intp, _Vector(pointer.dtype)), lower


@_intrinsic
def stack_rows(_: Any, like: Any) -> Any:
    """Room for `MOST_ROWS` vectors on the stack, which become registers if a loop is unrolled."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        rows = ir.ArrayType(context.get_value_type(_Vector(like.dtype)), MOST_ROWS)
        with builder.goto_entry_block():
            room = builder.alloca(rows)
        return builder.bitcast(room, context.get_value_type(signature.return_type))

    return types.CPointer(like.dtype)(like), lower  # type: ignore[no-untyped-call]


@_intrinsic
def filled(_: Any, like: Any, value: Any) -> Any:
    """A vector of one value, as precise as the array, pointer or vector `like`."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _broadcast(builder, arguments[1])

    return _Vector(like.dtype)(like, like.dtype), lower


@_intrinsic
def widened(_: Any, vector: Any) -> Any:
    """In double precision."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.fpext(arguments[0], context.get_value_type(signature.return_type))

    return _Vector(types.float64)(vector), lower


@_intrinsic
def total(_: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        value, index = arguments[0], ir.IntType(32)
        for step in 8, 4, 2, 1:
            pairs = ir.Constant(ir.VectorType(index, LANES), [i ^ step for i in range(LANES)])
            value = builder.fadd(value, builder.shuffle_vector(value, value, pairs))
        return builder.extract_element(value, index(0))

    return vector.dtype(vector), lower


@_intrinsic
def exponent(_: Any, vector: Any) -> Any:
    """The floor of log2 of numbers that are not negative."""
    mantissa, bias = _LAYOUTS[vector.dtype.bitwidth]

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [value], integers = arguments, ir.VectorType(ir.IntType(vector.dtype.bitwidth), LANES)
        biased = builder.lshr(builder.bitcast(value, integers), integers([mantissa] * LANES))
        small = builder.trunc(biased, ir.VectorType(ir.IntType(32), LANES))
        result = builder.fsub(builder.sitofp(small, value.type), value.type([bias] * LANES))
        positive = builder.fcmp_ordered(">", value, value.type(None))
        return builder.select(positive, result, value.type([NO_EXPONENT] * LANES))

    return vector(vector), lower


@_intrinsic
def power_of_two(_: Any, vector: Any) -> Any:
    """For whole numbers. It underflows to 0, and does not overflow."""
    mantissa, bias = _LAYOUTS[vector.dtype.bitwidth]

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        [value], integers = arguments, ir.VectorType(ir.IntType(vector.dtype.bitwidth), LANES)
        value = _choice(">")(builder, value, value.type([-bias] * LANES))
        value = _choice("<")(builder, value, value.type([bias] * LANES))
        # Adding 2^mantissa leaves the biased exponent in the lowest bits.
        shifted = builder.fadd(value, value.type([2.0**mantissa + bias] * LANES))
        bits = builder.shl(builder.bitcast(shifted, integers), integers([mantissa] * LANES))
        return builder.bitcast(bits, value.type)

    return vector(vector), lower


@_intrinsic
def _mantissa_bits(_: Any, vector: Any) -> Any:
    return types.intp(vector), lambda *_: ir.IntType(64)(_LAYOUTS[vector.dtype.bitwidth][0])


_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)


@inlined
def log(x: Vector) -> Vector:
    """Of positive numbers, by the series of artanh."""
    power = exponent(x * _ROOT_2)
    reduced = x * power_of_two(0.0 - power)
    z = (reduced - 1.0) / (reduced + 1.0)
    square, series = z * z, filled(x, 0.0)
    for k in range(_mantissa_bits(x) // 5, 0, -1):  # Each term gains five bits.
        series = (series + 2 / (2 * k + 1)) * square
    return (series + 2.0) * z + power * _LOG_2


@inlined
def expm1(x: Vector) -> Vector:
    """exp(x) - 1 for x ≤ 0, by Taylor's series."""
    x, rounder = maximum(x, -100.0), 1.5 * (1 << _mantissa_bits(x))
    power = (x * (1 / _LOG_2) + rounder) - rounder
    reduced, series = x - power * _LOG_2, filled(x, 0.0)
    for k in range(_mantissa_bits(x) // 4 + 2, 0, -1):
        series = (series + 1.0) * (reduced * (1 / k))
    scale = power_of_two(power)
    return series * scale + (scale - 1.0)
