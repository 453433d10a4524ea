"""Where compiled kernels are kept, and how they are loaded quickly.

Numba's cache misses a change to a helper in another file, and fails where the package's folder is
read-only. So each module's kernels are cached in a user folder that is named after the source of
that module and of every Eddyline module that it imports. Numba itself tells processors apart.
"""

import atexit
import functools
import hashlib
import os
import re
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import Any

import platformdirs

from eddyline.base.errors import log

_PACKAGES = Path(__file__).parents[2]
#: Nothing in these can be part of a kernel, so a change to them needn't compile anything again.
_NEVER_COMPILED = re.compile(r"eddyline\.base\.(errors|files|format|kernel_cache|options|summary)")
_LONGEST_COMPILE_SECONDS = 30


def folder_for(module: str) -> Path:
    return cache_root() / _fingerprint(module)


@functools.cache
def cache_root() -> Path:
    """The cache or, where that is read-only as in many containers, a private copy of it."""
    root = wanted_root()
    try:
        root.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=root).close()
    except OSError:
        return _private_copy(root)
    return root


def wanted_root() -> Path:
    return Path(os.environ.get("EDDYLINE_CACHE") or platformdirs.user_cache_dir("eddyline"))


def skip_compiler_on_load(kernel: Any) -> None:
    """Numba imports its whole compiler and SciPy before it loads a kernel: a third of start-up.

    Avoiding that leans on its private methods. Where they have changed, its own way is used.
    """

    def load(*arguments: Any) -> Any:
        try:
            from numba.core.runtime import rtsys

            signature, context = arguments
            rtsys.initialize(context)
            return cache._load_overload(signature, context)
        except Exception:
            return load_with_compiler(*arguments)

    with suppress(AttributeError):
        cache = kernel._cache
        load_with_compiler = cache.load_overload
        cache.load_overload = load


def compile_only_once(kernel: Any, lock_path: Path) -> None:
    """Have a process wait for another that is compiling this kernel, and then load it.

    Numba would compile it twice, and may mix up the signatures that two save at once.
    """

    def load(*arguments: Any) -> Any:
        if (found := load_unlocked(*arguments)) is not None:
            return found
        import filelock

        with suppress(OSError):  # a timeout too
            held.enter_context(filelock.FileLock(lock_path, _LONGEST_COMPILE_SECONDS))
        if (found := load_unlocked(*arguments)) is not None:
            held.close()
        return found

    def save(*arguments: Any) -> None:
        with held:
            save_unlocked(*arguments)

    held = ExitStack()
    with suppress(AttributeError):
        cache = kernel._cache
        load_unlocked = cache.load_overload
        save_unlocked = cache.save_overload
        cache.load_overload = load
        cache.save_overload = save


def _private_copy(root: Path) -> Path:
    copy = Path(tempfile.mkdtemp(prefix="eddyline-"))
    atexit.register(shutil.rmtree, copy, ignore_errors=True)
    for path in root.glob("*/*/*.nb[ic]"):
        with suppress(OSError):
            target = copy / path.relative_to(root)
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(path, target)
    if not any(copy.iterdir()):
        log.warning(f"Can't write to {root}, so every run compiles. Set EDDYLINE_CACHE elsewhere.")
    return copy


@functools.cache
def _source(module: str) -> bytes:
    path = _PACKAGES.joinpath(*module.split(".")).with_suffix(".py")
    return path.read_bytes() if path.is_file() and not _NEVER_COMPILED.match(module) else b""


@functools.cache
def _imported_by(module: str) -> set[str]:
    return set(map(bytes.decode, re.findall(rb"\nfrom (eddyline[\w.]+) import", _source(module))))


@functools.cache
def _fingerprint(module: str) -> str:
    modules = [module]
    for name in modules:
        modules += sorted(_imported_by(name) - set(modules))
    return hashlib.sha256(b"".join(map(_source, modules))).hexdigest()[:16]
