"""The command line: parse options, call the library, print."""

import gc
import os
import sys
from typing import Any, NoReturn

from eddyline.base.allocator import reuse_freed_memory


def main() -> NoReturn:
    """The `eddyline` program. What it does to the process is kept out of `app.execute`."""
    sys.meta_path.insert(0, _WithoutPandas())
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # gives memory back sooner
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or each idle thread spins for 0.1 s
    reuse_freed_memory()
    # On Windows, redirected output is in a code page that lacks ≤ and most users' scripts.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    # Imports make millions of objects and no garbage, and collecting them doubles start-up.
    gc.set_threshold(200_000)
    from eddyline.cli.app import execute

    try:
        status = execute(sys.argv[1:])
    except BrokenPipeError:  # as in `eddyline predict ... | head`
        status = 0
    try:
        sys.stdout.flush()
    except OSError:  # or Python would try again as it exits, and print a traceback
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    gc.freeze()
    sys.exit(status)


class _WithoutPandas:
    """PyArrow imports pandas if it can, which takes 0.3 s. No command is given a frame."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("The eddyline command doesn't use pandas.", name=name)
