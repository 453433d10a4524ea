"""The command line: parse options, call the library, print."""

import ctypes
import gc
import os
import sys
from typing import Any, NoReturn


def main() -> NoReturn:
    """The `eddyline` program. What it does to the process is kept out of `app.execute`."""
    sys.meta_path.insert(0, _WithoutPandas())
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # gives memory back sooner
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or each idle thread spins for 0.1 s
    _reuse_freed_memory()
    # On Windows, redirected output is in a code page that lacks ≤ and most users' scripts.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make millions of objects and no garbage, and collecting them doubles start-up.
    gc.set_threshold(200_000)
    from eddyline.cli.app import execute

    try:
        status = execute(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:  # as in `eddyline predict ... | head`
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        status = 0
    gc.freeze()
    sys.exit(status)


def _reuse_freed_memory() -> None:
    """glibc gives each batch's arrays back to the system, and a fifth of a run goes on faults."""
    if sys.platform == "linux" and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        trim_threshold, mmap_threshold = -1, -3
        mallopt(mmap_threshold, 16 << 20)
        mallopt(trim_threshold, 64 << 20)


class _WithoutPandas:
    """PyArrow imports pandas if it can, which takes 0.3 s. No command is given a frame."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The eddyline command doesn't use pandas.", name=name)
