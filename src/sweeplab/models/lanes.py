"""A row of numbers that compiled code keeps in the processor's vector registers.

Numba vectorises only loops over memory, and for rows of a hundred channels their set-up and
remainders cost more than the sums. LLVM splits these rows to suit each processor.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, models, register_model

LANES = 64


class Lanes(types.Type):
    def __init__(self, dtype: types.Type) -> None:
        super().__init__(f"Lanes({dtype})")
        self.dtype = dtype


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Lanes) -> None:
        element = manager.lookup(kind.dtype).get_value_type()
        super().__init__(manager, kind, ir.VectorType(element, LANES))


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    """From `array.flat[start]` on, in a contiguous array. Lanes past its end are zero."""
    if array.layout != "C":
        return None  # Numba then refuses the call

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, fields = (
            context.get_value_type(signature.return_type),
            context.make_array(array)(context, builder, args[0]),
        )
        first, left = builder.gep(fields.data, [args[1]]), builder.sub(fields.nitems, args[1])
        source = cgutils.alloca_once_value(builder, builder.bitcast(first, kind.as_pointer()))
        with cgutils.if_unlikely(builder, builder.icmp_signed("<", left, left.type(LANES))):
            spare = cgutils.alloca_once_value(builder, kind(None))
            cgutils.raw_memcpy(builder, spare, first, left, array.dtype.bitwidth // 8)
            builder.store(spare, source)
        return builder.load(builder.load(source), align=1)

    return Lanes(array.dtype)(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, start: Any, values: Any, room: Any) -> Any:
    """From `array.flat[start]` on, but no more than `room` lanes."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> None:
        first = builder.gep(context.make_array(array)(context, builder, args[0]).data, [args[1]])
        with builder.if_else(builder.icmp_signed("<", args[3], args[3].type(LANES))) as (
            few,
            every,
        ):
            with few:
                spare = cgutils.alloca_once_value(builder, args[2])
                cgutils.raw_memcpy(builder, first, spare, args[3], array.dtype.bitwidth // 8)
            with every:
                builder.store(args[2], builder.bitcast(first, args[2].type.as_pointer()), align=1)

    return types.void(array, types.intp, Lanes(array.dtype), types.intp), emit


@intrinsic
def repeated(_: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _repeat(builder, args[0])

    return Lanes(number)(number), emit


def _repeat(builder: Any, number: Any) -> Any:
    empty, zero = ir.VectorType(number.type, LANES)(None), ir.IntType(32)(0)
    first = builder.insert_element(empty, number, zero)
    return builder.shuffle_vector(first, empty, ir.VectorType(zero.type, LANES)(None))


@intrinsic
def add_scaled(_: Any, total: Any, values: Any, scale: Any) -> Any:
    """`total + values * scale`, in total's type. The values may be integers."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        whole = isinstance(values.dtype, types.Integer)
        floats = builder.sitofp(args[1], args[0].type) if whole else args[1]
        scaled = builder.fmul(floats, _repeat(builder, args[2]), flags=["contract"])
        return builder.fadd(args[0], scaled, flags=["contract"])

    return total(total, values, total.dtype), emit


@intrinsic
def if_above(_: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    """For each lane, `then if left > right else otherwise`. A NaN counts as above."""

    def emit(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.select(builder.fcmp_unordered(">", *args[:2]), *args[2:])

    return then(left, right, then, otherwise), emit
