"""Calling a kernel again and again, without Numba looking at its arguments each time.

That look costs about 0.1 µs an array, which is more than a kernel spends on one event.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

from numba import typeof
from numba._dispatcher import compute_fingerprint
from numba.extending import is_jitted

#: By kernel and by the fingerprint of the arguments' types, since `typeof` takes 10 µs an array.
_ENTRY_POINTS: dict[tuple[Any, bytes], Callable[..., Any]] = {}


def direct(call: Callable[..., Any], *examples: Any) -> Callable[..., Any]:
    """A kernel with its first arguments, bound to the machine code for their types.

    Nothing checks the further arguments, so they must always have the types of `examples`. A call
    of anything but a kernel is returned as it is.
    """
    if not (isinstance(call, partial) and is_jitted(call.func)):
        return call
    kernel: Any = call.func
    arguments = (*call.args, *examples)
    key = kernel, compute_fingerprint(arguments)
    if key not in _ENTRY_POINTS:
        _ENTRY_POINTS[key] = kernel.compile(tuple(map(typeof, arguments)))
    return partial(_ENTRY_POINTS[key], *call.args)
