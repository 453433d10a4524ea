"""The command line: parse options, call the library, print."""

import gc
import os
import sys
from typing import NoReturn

from eddyline.base.allocator import collect_seldom, do_without_pandas, reuse_freed_memory


def main() -> NoReturn:
    """The `eddyline` program. What it does to the process is kept out of `app.execute`."""
    do_without_pandas()
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")  # gives memory back sooner
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")  # or each idle thread spins for 0.1 s
    reuse_freed_memory()
    # On Windows, redirected output is in a code page that lacks ≤ and most users' scripts.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    collect_seldom()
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
