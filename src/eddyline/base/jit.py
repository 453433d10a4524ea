"""The one way to compile a kernel."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core import event

from eddyline.base.errors import log
from eddyline.base.kernel_cache import compile_only_once, folder_for, skip_compiler_on_load

F = TypeVar("F", bound=Callable[..., Any])

#: An integer in a kernel, of whichever width and sign. Unsigned ones index arrays faster.
Index = Any

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def jit(kernel: F | None = None, /, **options: Any) -> F:
    """Compile a kernel on first use and cache it: `@jit`, or `@jit(fastmath=...)`."""
    if kernel is None:
        return cast(F, functools.partial(jit, **options))
    folder = folder_for(kernel.__module__)
    users_own = numba.config.CACHE_DIR
    numba.config.CACHE_DIR = str(folder)
    try:
        compiled = numba.njit(kernel, cache=True, **_OPTIONS | options)
    finally:
        numba.config.CACHE_DIR = users_own
    skip_compiler_on_load(compiled)
    compile_only_once(compiled, folder / f"{kernel.__name__}.lock")
    return cast(F, compiled)


def inline(part: F) -> F:
    """A small part of kernels, which LLVM compiles into each of its callers.

    Only kernels can call it. Without a wrapper for Python it compiles a third sooner.
    """
    return cast(F, numba.njit(part, forceinline=True, no_cpython_wrapper=True, **_OPTIONS))


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("eddyline"):
            self.said = True
            log.info("Compiling kernels for this machine. This happens once; later runs skip it.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
