"""Vectors of floats for numba, whose own vectorizer neither keeps sums in registers nor prefetches.

LLVM maps each operation to the instructions of the CPU that it runs on. No index is checked.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 8
_FLOATS, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(32)


class _Vector(types.Type):
    pass


_VECTOR = _Vector("vector")
register_model(_Vector)(lambda manager, kind: models.PrimitiveModel(manager, kind, _FLOATS))


def _operation(returns: Any) -> Callable[[Callable], Any]:
    """Make `emit(builder, *values)` callable from numba. An array stands for its first address."""

    def decorate(emit: Callable) -> Any:
        def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
            values = [
                context.make_array(kind)(context, builder, value).data
                if isinstance(kind, types.Array)
                else value
                for kind, value in zip(
                    signature.args[0], cgutils.unpack_tuple(builder, packed[0]), strict=True
                )
            ]
            result = emit(builder, *values)
            return context.get_dummy_value() if returns is types.none else result

        return intrinsic(lambda _, *kinds: (returns(types.StarArgTuple(kinds)), generate))

    return decorate


def _call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}")
    return builder.call(function, values, **options)


def _splat(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_FLOATS(None), number, _INT(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT, LANES)(None))


def _at(builder: Any, array: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(array, [index]), _FLOATS.as_pointer())


@_operation(_VECTOR)
def zeros(builder: Any) -> Any:
    return _FLOATS(None)


@_operation(_VECTOR)
def load(builder: Any, array: Any, index: Any) -> Any:
    return builder.load(_at(builder, array, index), align=4)


@_operation(_VECTOR)
def spread(builder: Any, array: Any, index: Any) -> Any:
    """One number in every lane."""
    return _splat(builder, builder.load(builder.gep(array, [index])))


@_operation(types.none)
def store(builder: Any, array: Any, index: Any, vector: Any) -> None:
    builder.store(vector, _at(builder, array, index), align=4)


@_operation(_VECTOR)
def fma(builder: Any, a: Any, b: Any, c: Any) -> Any:
    """a b + c"""
    return _call(builder, f"fmuladd.v{LANES}f32", _FLOATS, a, b, c)


@_operation(types.float32)
def total(builder: Any, vector: Any) -> Any:
    name, zero = f"vector.reduce.fadd.v{LANES}f32", ir.FloatType()(-0.0)
    return _call(builder, name, ir.FloatType(), zero, vector, fastmath=("reassoc",))


@_operation(types.none)
def prefetch(builder: Any, array: Any, index: Any) -> None:
    """Start fetching a line into the second-level cache. Past an array's end it does nothing."""
    address = builder.bitcast(builder.gep(array, [index]), ir.IntType(8).as_pointer())
    _call(builder, "prefetch.p0", ir.VoidType(), address, _INT(0), _INT(2), _INT(1))


@_operation(_VECTOR)
def times(builder: Any, a: Any, b: Any) -> Any:
    return builder.fmul(a, b)


@_operation(_VECTOR)
def over(builder: Any, a: Any, b: Any) -> Any:
    return builder.fdiv(a, b)


@_operation(_VECTOR)
def root(builder: Any, vector: Any) -> Any:
    return _call(builder, f"sqrt.v{LANES}f32", _FLOATS, vector)


@_operation(_VECTOR)
def add(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(a, b)
