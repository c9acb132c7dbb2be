"""Two machine instructions that Numba has no word for, to be called from kernels.

Both index an array as if it were flat. They are compiled into their callers, so after changing this
file delete the kernels' cache.
"""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_instruction: Any = intrinsic  # callers do not give the first argument, which types cannot say


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start loading array[index] into the cache."""

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        address = _address(context, builder, array, given[0], given[1], cgutils.int8_t)
        kind = ir.FunctionType(ir.VoidType(), [address.type, *[cgutils.int32_t] * 3])
        function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
        builder.call(function, [address, *map(cgutils.int32_t, (0, 3, 1))])  # read, keep, data

    return types.void(array, index), generate


@_instruction
def add_lanes(_: Any, target: Any, at: Any, scale: Any, source: Any, start: Any) -> Any:
    """target[at:at + LANES] += scale * source[start:start + LANES], in float32.

    A loop that the compiler vectorises spends longer setting itself up than these few lanes take.
    """

    def generate(context: Any, builder: Any, _: Any, given: Any) -> None:
        lanes = ir.VectorType(ir.FloatType(), LANES)
        to = _address(context, builder, target, given[0], given[1], lanes)
        origin = _address(context, builder, source, given[3], given[4], lanes)
        scales = ir.Constant(lanes, None)
        for lane in range(LANES):
            scales = builder.insert_element(scales, given[2], cgutils.int32_t(lane))
        product = builder.fmul(scales, builder.load(origin, align=4), flags=["contract"])
        total = builder.fadd(builder.load(to, align=4), product, flags=["contract"])
        builder.store(total, to, align=4)

    return types.void(target, at, types.float32, source, start), generate


def _address(context: Any, builder: Any, kind: Any, array: Any, index: Any, item: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.bitcast(builder.gep(data, [index]), item.as_pointer())
