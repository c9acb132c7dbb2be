"""Instructions that kernels need and Python cannot spell."""

from collections.abc import Callable
from typing import Any, cast

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

PADDING = 16  # terms are read sixteen bytes at a time, so a buffer has this many after its last

# Numba turns a mixture of signed and unsigned numbers into floats, so bytes are widened first.
signed = cast(Callable[[Any], int], np.int64)
_instruction: Callable[[Any], Any] = intrinsic


def _address(context: Any, builder: Any, signature: Any, arguments: Any, reach: int) -> Any:
    """Of array[index]. Under NUMBA_BOUNDSCHECK, the `reach` items from there must exist."""
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    index = arguments[1]
    if context.enable_boundscheck:
        for item in (index, builder.add(index, index.type(reach - 1))):
            cgutils.do_boundscheck(context, builder, item, array.nitems)
    return builder.gep(array.data, [index])


@_instruction
def read_eight(_: Any, array: Any, index: Any) -> Any:
    """The eight bytes from array[index] on, as one number."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 8)
        return builder.load(builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.uint64(array, types.intp), generate


@_instruction
def write_eight(_: Any, array: Any, index: Any, value: Any) -> Any:
    """Store what `read_eight` read."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 8)
        builder.store(arguments[2], builder.bitcast(address, ir.IntType(64).as_pointer()), align=1)

    return types.void(array, types.intp, types.uint64), generate


@_instruction
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """Start to fetch array[index] from memory, without waiting for it."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = _address(context, builder, signature, arguments, 1)
        number = ir.IntType(32)
        form = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, number, number, number])
        function = cgutils.get_or_insert_function(builder.module, form, "llvm.prefetch.p0")
        to_read, into_every_cache, as_data = number(0), number(3), number(1)
        pointer = builder.bitcast(address, cgutils.voidptr_t)
        builder.call(function, [pointer, to_read, into_every_cache, as_data])

    return types.void(array, types.intp), generate
