"""The few machine instructions that kernels need and Numba does not offer."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic


def _instruction(result: Any, *operands: Any) -> Callable[[Any], Callable[..., Any]]:
    """Declare an instruction, from a function that emits it with an LLVM builder.

    Where `operands` starts with Ellipsis, callers pass an array and an index, and the function
    gets the address. Nothing checks that address: its callers keep it inside the array.
    """

    def declare(emit: Callable[..., Any]) -> Callable[..., Any]:
        def typer(typing: Any, *given: Any) -> Any:
            addressed = operands[0] is Ellipsis
            kinds = (given[0], types.int64, *operands[1:]) if addressed else operands

            def generate(context: Any, builder: Any, signature: Any, packed: Any) -> Any:
                values = [
                    context.cast(builder, builder.extract_value(packed[0], place), *conversion)
                    for place, conversion in enumerate(zip(given, kinds, strict=True))
                ]
                if addressed:
                    data = context.make_array(given[0])(context, builder, values[0]).data
                    values[:2] = [builder.gep(data, [values[1]])]
                made = emit(builder, *values)
                return context.get_dummy_value() if result is types.none else made

            return result(types.StarArgTuple.from_types(given)), generate

        typer.__name__ = emit.__name__
        return intrinsic(typer)

    return declare


_INT32, _INT64 = ir.IntType(32), ir.IntType(64)


@_instruction(types.uint64, ...)
def load8(builder: Any, address: Any) -> Any:
    """load8(array, i): the eight bytes from array[i] on."""
    return builder.load(builder.bitcast(address, _INT64.as_pointer()), align=1)


@_instruction(types.none, ..., types.uint64)
def store8(builder: Any, address: Any, value: Any) -> None:
    builder.store(value, builder.bitcast(address, _INT64.as_pointer()), align=1)


@_instruction(types.none, ...)
def prefetch(builder: Any, address: Any) -> None:
    """prefetch(array, i): start fetching array[i] into the cache. Harmless at any index."""
    byte_pointer = ir.IntType(8).as_pointer()
    signature = ir.FunctionType(ir.VoidType(), [byte_pointer, _INT32, _INT32, _INT32])
    function = builder.module.declare_intrinsic("llvm.prefetch", [byte_pointer], signature)
    builder.call(function, [builder.bitcast(address, byte_pointer), *map(_INT32, (0, 3, 1))])


@_instruction(types.uint64, ..., types.uint32, types.uint32)
def in_range16(builder: Any, address: Any, low: Any, width: Any) -> Any:
    """in_range16(cells, i, low, width): bit j says whether low <= cells[i + j] < low + width."""
    vector = ir.VectorType(_INT32, 16)

    def spread(value: Any) -> Any:
        first = builder.insert_element(vector(ir.Undefined), value, _INT32(0))
        return builder.shuffle_vector(first, first, vector(None))

    cells = builder.load(builder.bitcast(address, vector.as_pointer()), align=4)
    inside = builder.icmp_unsigned("<", builder.sub(cells, spread(low)), spread(width))
    return builder.zext(builder.bitcast(inside, ir.IntType(16)), _INT64)


@_instruction(types.int64, types.uint64)
def trailing_zeros(builder: Any, value: Any) -> Any:
    return builder.cttz(value, ir.IntType(1)(0))


@_instruction(types.int64, types.uint64)
def leading_zeros(builder: Any, value: Any) -> Any:
    return builder.ctlz(value, ir.IntType(1)(0))


@_instruction(types.int64, types.uint64)
def count_ones(builder: Any, value: Any) -> Any:
    return builder.ctpop(value)


@_instruction(types.float32, types.uint32)
def as_float(builder: Any, bits: Any) -> Any:
    return builder.bitcast(bits, ir.FloatType())


@_instruction(types.int64, types.int64)
def opaque(builder: Any, value: Any) -> Any:
    """The value itself, but hidden from the optimiser, which might turn a mask into a branch."""
    return builder.asm(ir.FunctionType(_INT64, [_INT64]), "", "=r,0", [value], side_effect=False)


_intrinsic: Callable[[Any], Callable[..., Any]] = intrinsic  # Callers do not pass `typing`.


@_intrinsic
def on_stack(typing: Any, dtype: Any) -> Any:
    """on_stack(dtype): a small record, not cleared, that lasts until its caller returns."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        with builder.goto_entry_block():
            words = builder.alloca(ir.ArrayType(_INT64, -(-dtype.dtype.size // 8)))
        return builder.bitcast(words, context.get_value_type(dtype.dtype))

    return dtype.dtype(dtype), generate
