"""The one way to compile a kernel.

Numba's cache misses a change to a helper in another file, and fails where the package's folder is
read-only. So each module's kernels are cached in a user folder that is named after the source of
that module and of every Eddyline module that it imports.
"""

import atexit
import functools
import hashlib
import os
import re
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import platformdirs
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys

from eddyline.base.errors import log

F = TypeVar("F", bound=Callable[..., Any])

#: An integer in a kernel, of whichever width and sign. Unsigned ones index arrays faster.
Index = Any

_PACKAGES = Path(__file__).parents[2]
_OPTIONS = {"nogil": True, "error_model": "numpy"}


def jit(kernel: F | None = None, /, **options: Any) -> F:
    """Compile a kernel on first use and cache it: `@jit`, or `@jit(fastmath=...)`."""
    if kernel is None:
        return cast(F, functools.partial(jit, **options))
    folder = str(_cache_root() / _fingerprint(kernel.__module__))
    previous, numba.config.CACHE_DIR = numba.config.CACHE_DIR, folder
    try:
        compiled = numba.njit(kernel, **_OPTIONS, **options)
        compiled._cache = _Cache(kernel)
        return cast(F, compiled)
    finally:
        numba.config.CACHE_DIR = previous


def inline(part: F) -> F:
    """A small part of kernels, which LLVM compiles into each of its callers.

    Only kernels can call it. Without a wrapper for Python it compiles a third sooner.
    """
    bare = {"no_cfunc_wrapper": True, "no_cpython_wrapper": True}
    return cast(F, numba.njit(part, forceinline=True, **bare, **_OPTIONS))


class _Cache(FunctionCache):
    """Numba's own first imports its whole compiler and SciPy, which takes a third of start-up."""

    def load_overload(self, signature: Any, target_context: Any) -> Any:
        rtsys.initialize(target_context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, target_context)


@functools.cache
def _cache_root() -> Path:
    root = Path(os.environ.get("EDDYLINE_CACHE") or platformdirs.user_cache_dir("eddyline"))
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        log.warning(f"Can't write to {root}, so every run compiles. Set EDDYLINE_CACHE elsewhere.")
        root = Path(tempfile.mkdtemp(prefix="eddyline-"))
        atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


@functools.cache
def _source(module: str) -> bytes:
    path = _PACKAGES.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() else b""


@functools.cache
def _fingerprint(module: str) -> str:
    modules = [module]
    for name in modules:
        imported = re.findall(rb"^from (eddyline[\w.]+) import", _source(name), re.MULTILINE)
        modules += sorted({found.decode() for found in imported} - set(modules))
    return hashlib.sha256(b"".join(map(_source, modules))).hexdigest()[:16]


class _CompileNotice(event.Listener):
    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("eddyline"):
            self.said = True
            log.info("Compiling kernels for this machine. This happens once; later runs skip it.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
