"""What Numba lacks for the loops: vectors of floats that stay in registers, and pointer arithmetic.

LLVM cuts a vector into the registers that the CPU has, so nothing here depends on one kind of CPU.
"""

from typing import Any

import numba
from llvmlite import ir
from numba import extending, types
from numba.core.cgutils import get_or_insert_function
from numba.extending import models, register_model

LANES = 16
BITS = 64
_VECTOR, _INT = ir.VectorType(ir.FloatType(), LANES), ir.IntType(64)

intrinsic: Any = extending.intrinsic  # mypy would count the typing context as an argument
OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_UNWRAPPED: dict[str, Any] = {"no_cpython_wrapper": True, "no_cfunc_wrapper": True}
inner: Any = numba.njit(**OPTIONS, **_UNWRAPPED)
"""For what only other compiled code calls, which then compiles sooner."""


class _Lanes(types.Type):
    pass


_lanes = _Lanes("Lanes")
register_model(_Lanes)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def _address(builder: Any, args: Any, kind: Any) -> Any:
    return builder.bitcast(builder.gep(args[0], [args[1]]), kind.as_pointer())


@intrinsic
def at(_: Any, pointer: Any, index: Any) -> Any:
    """The address of pointer[index]."""
    return pointer(pointer, types.int64), lambda context, builder, signature, args: builder.gep(args[0], [args[1]])


@intrinsic
def viewed(_: Any, pointer: Any, kind: Any) -> Any:
    """The same address, as a pointer to a NumPy type."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], context.get_value_type(signature.return_type))

    return types.CPointer(kind.instance_type)(pointer, kind), build


@intrinsic
def zeros(_: Any) -> Any:
    return _lanes(), lambda *_: _VECTOR(None)


@intrinsic
def add(_: Any, first: Any, second: Any) -> Any:
    return _lanes(_lanes, _lanes), lambda context, builder, signature, args: builder.fadd(*args)


@intrinsic
def load(_: Any, pointer: Any, index: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(builder, args, _VECTOR), align=4)

    return _lanes(pointer, types.int64), build


@intrinsic
def store(_: Any, pointer: Any, index: Any, vector: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(builder, args, _VECTOR), align=4)

    return types.void(pointer, types.int64, _lanes), build


@intrinsic
def multiply_add(_: Any, factor: Any, vector: Any, total: Any) -> Any:
    """factor * vector + total."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        first = builder.insert_element(_VECTOR(None), args[0], _INT(0))
        factors = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), LANES)(None))
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        fused = get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{LANES}f32")
        return builder.call(fused, [factors, *args[1:]])

    return _lanes(types.float32, _lanes, _lanes), build


@intrinsic
def differences(_: Any, first: Any, second: Any, index: Any) -> Any:
    """Bit i says whether the two differ at index + i, for `BITS` values."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = ir.VectorType(context.get_value_type(first.dtype), BITS)
        compare = builder.fcmp_unordered if first.dtype == types.float32 else builder.icmp_unsigned
        vectors = (builder.load(_address(builder, (pointer, args[2]), kind), align=1) for pointer in args[:2])
        return builder.bitcast(compare("!=", *vectors), _INT)

    return types.uint64(first, second, types.int64), build


@intrinsic
def count_ones(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, signature, args: builder.ctpop(args[0])


@intrinsic
def lowest_one(_: Any, bits: Any) -> Any:
    return types.int64(types.uint64), lambda context, builder, _, args: builder.cttz(args[0], ir.IntType(1)(1))


@intrinsic
def call_step(_: Any, function: Any, buffers: Any, step: Any) -> Any:
    """Call a function that `elementwise.write` wrote."""

    def build(context: Any, builder: Any, signature: Any, args: Any) -> None:
        kind = ir.FunctionType(ir.VoidType(), [args[1].type, _INT])
        builder.call(builder.bitcast(args[0], kind.as_pointer()), args[1:])

    return types.void(function, buffers, types.int64), build
