"""Vectors of floats for the kernels. numba keeps an array's sums in memory, and these stay in registers.

A kernel gets its vectors' length as that of a tuple, `lanes`, which numba knows when it compiles.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import lower_builtin, models, register_model, type_callable

intrinsic: Callable[..., Any] = extending.intrinsic  # numba supplies the first argument of each
_INT = ir.IntType(32)
_MATH = ("contract", "reassoc", "nsz")


class Vector(types.Type):
    def __init__(self, real: Any, lanes: int) -> None:
        self.real, self.lanes, self.code = real, lanes, f"v{lanes}f{real.bitwidth}"
        super().__init__(f"Vector({self.code})")


@register_model(Vector)
class _InRegisters(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        super().__init__(manager, vector, ir.VectorType(manager.lookup(vector.real).get_value_type(), vector.lanes))


def _call(builder: Any, name: str, result: Any, *arguments: Any, **options: Any) -> Any:
    signature = ir.FunctionType(result, [one.type for one in arguments])
    return builder.call(get_or_insert_function(builder.module, signature, f"llvm.{name}"), arguments, **options)


def _repeated(builder: Any, value: Any, lanes: int) -> Any:
    first = builder.insert_element(ir.VectorType(value.type, lanes)(ir.Undefined), value, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, lanes)(None))


def _address(context: Any, builder: Any, signature: Any, values: Any, kind: Any) -> Any:
    """Of the first two arguments, a flat array and an offset."""
    start = context.make_array(signature.args[0])(context, builder, values[0]).data
    offset = context.cast(builder, values[1], signature.args[1], types.int64)
    return builder.bitcast(builder.gep(start, [offset]), kind.as_pointer())


def _mask(context: Any, builder: Any, signature: Any, values: Any, lanes: int) -> Any:
    """Of as many lanes as the third argument counts."""
    count = _repeated(builder, context.cast(builder, values[2], signature.args[2], types.int32), lanes)
    return builder.icmp_signed("<", count.type(list(range(lanes))), count)


@intrinsic
def filled(_: Any, value: Any, lanes: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeated(builder, values[0], len(lanes))

    return Vector(value, len(lanes))(value, lanes), emit


@intrinsic
def load(_: Any, array: Any, offset: Any, count: Any, lanes: Any) -> Any:
    """`count` values from `offset` on, and zeros after them."""
    vector = Vector(array.dtype, len(lanes))

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind, given = context.get_value_type(vector), (signature, values)
        address, mask = _address(context, builder, *given, kind), _mask(context, builder, *given, vector.lanes)
        return _call(builder, f"masked.load.{vector.code}.p0", kind, address, _INT(4), mask, kind(None))

    return vector(array, offset, count, lanes), emit


@intrinsic
def store(_: Any, array: Any, offset: Any, count: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, values[3].type)
        mask = _mask(context, builder, signature, values, vector.lanes)
        _call(builder, f"masked.store.{vector.code}.p0", ir.VoidType(), values[3], address, _INT(4), mask)
        return context.get_dummy_value()

    return (types.none(array, offset, count, vector), emit) if array.dtype == vector.real else None


@intrinsic
def prefetch(_: Any, array: Any, offset: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values, ir.IntType(8))
        _call(builder, "prefetch.p0", ir.VoidType(), address, _INT(0), _INT(3), _INT(1))  # data, to read and to keep
        return context.get_dummy_value()

    return types.none(array, offset), emit


@intrinsic
def where_greater(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(builder.fcmp_ordered(">", *values[:2]), *values[2:])

    return then(left, right, then, otherwise), emit


@intrinsic
def total(_: Any, vector: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        real = values[0].type.element
        return _call(builder, f"vector.reduce.fadd.{vector.code}", real, real(0), values[0], fastmath=_MATH)

    return vector.real(vector), emit


def _define(symbol: Callable[..., Any], instruction: str) -> None:
    """Of a vector and another, or a vector and a number."""

    @type_callable(symbol)
    def result_type(_: Any) -> Any:
        return lambda left, right: (
            left if isinstance(left, Vector) and (right == left or isinstance(right, types.Float)) else None
        )

    @lower_builtin(symbol, Vector, Vector)
    @lower_builtin(symbol, Vector, types.Float)
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        (left, right), other = signature.args, values[1]
        if right != left:
            other = _repeated(builder, context.cast(builder, other, right, left.real), left.lanes)
        return getattr(builder, instruction)(values[0], other, flags=_MATH)


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
_define(operator.truediv, "fdiv")
