"""Calls of kernels that are made again and again, with the same arrays.

Numba looks at every argument of every call, which costs far more than a kernel spends on one event.
Here each call's arguments are unpacked once, into a *frame* of memory. Going through a chain of
frames then takes one call from Python, and no kernel is compiled a second time.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba._dispatcher import compute_fingerprint
from numba.core import cgutils
from numba.extending import intrinsic

from eddyline.base.jit import jit

#: Room for about 50 arrays.
_FRAME_BYTES = 4096
#: A frame begins with the address of a function of this type, which makes the frame's call.
_CALLER = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t])
#: By kernel and by the fingerprint of the arguments' types, since `typeof` takes 10 µs an array.
_COMPILED: dict[tuple[Any, bytes], tuple[Callable[..., Any], int]] = {}


def chained(calls: Sequence[Any]) -> Callable[[], None]:
    """One function that makes these calls in order. Each is a `partial` of a kernel.

    The kernels must return nothing, raise nothing and keep no array.
    """
    frames = np.empty((len(calls), _FRAME_BYTES), np.uint8)
    for frame, call in zip(frames, calls, strict=True):
        _, address = _compiled(call.func, *call.args)
        arguments = frame, address, tuple(_leaves(call.args))
        unchecked(_fill, *arguments)(*arguments)
    chain = partial(unchecked(_go_through, frames), frames)
    vars(chain)["calls"] = list(calls)  # which keep alive the arrays that the frames point to
    return chain


def unchecked(kernel: Any, *examples: Any) -> Callable[..., Any]:
    """A kernel that takes it on trust that its arguments have the types of the examples."""
    return _compiled(kernel, *examples)[0]


def _compiled(kernel: Any, *arguments: Any) -> tuple[Callable[..., Any], int]:
    """The kernel for such arguments: as Python calls it, and the address of its machine code."""
    key = kernel, compute_fingerprint(arguments)
    if key not in _COMPILED:
        signature = tuple(map(typeof, arguments))
        entry_point = kernel.compile(signature)
        result = kernel.overloads[signature]
        address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
        _COMPILED[key] = entry_point, address
    return _COMPILED[key]


def _leaves(arguments: Iterable[Any]) -> Iterator[Any]:
    """Machine code takes the members of a tuple as arguments of their own."""
    for argument in arguments:
        yield from _leaves(argument) if isinstance(argument, tuple) else [argument]


@intrinsic
def _store_call(typing: Any, frame: Any, address: Any, arguments: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        kernel_type = context.call_conv.get_function_type(types.none, arguments.types)
        parts = _CALLER.as_pointer(), kernel_type.as_pointer(), context.get_value_type(arguments)
        layout = ir.LiteralStructType(parts)
        if context.get_abi_sizeof(layout) > _FRAME_BYTES:
            raise TypeError("the kernel has too many arguments for a frame")
        caller = ir.Function(builder.module, _CALLER, builder.module.get_unique_name("caller"))
        caller.linkage = "internal"
        inner = ir.IRBuilder(caller.append_basic_block())
        held = inner.load(inner.bitcast(caller.args[0], layout.as_pointer()))
        _, kernel, values = cgutils.unpack_tuple(inner, held)
        values = cgutils.unpack_tuple(inner, values)
        context.call_conv.call_function(inner, kernel, types.none, arguments.types, values)
        inner.ret_void()
        filling = caller, builder.inttoptr(given[1], parts[1]), given[2]
        memory = context.make_array(frame)(context, builder, given[0]).data
        place = builder.bitcast(memory, layout.as_pointer())
        builder.store(cgutils.make_anonymous_struct(builder, filling, layout), place)

    return types.void(frame, address, arguments), emit


@intrinsic
def _make_call(typing: Any, frame: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, given: Any) -> None:
        memory = context.make_array(frame)(context, builder, given[0]).data
        caller = builder.load(builder.bitcast(memory, _CALLER.as_pointer().as_pointer()))
        builder.call(caller, [memory])

    return types.void(frame), emit


@jit(_nrt=False)
def _fill(frame: np.ndarray, address: int, arguments: tuple[Any, ...]) -> None:
    _store_call(frame, address, arguments)


@jit(_nrt=False, nogil=False)  # to give up the interpreter could take longer than the calls do
def _go_through(frames: np.ndarray) -> None:
    for place in range(len(frames)):
        _make_call(frames[place])
