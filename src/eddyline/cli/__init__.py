"""The command line: parse options, call the library, print."""

import atexit
import os
import sys
from typing import NoReturn

from eddyline.base.allocator import collect_seldom, do_without_pandas, reuse_freed_memory


def main() -> NoReturn:
    """The `eddyline` program. What it does to the process is kept out of `app.execute`."""
    statuses: list[int] = []
    atexit.register(_leave_at_once, statuses)  # the first to be registered is the last to run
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
    statuses.append(status)
    sys.exit(status)


def _leave_at_once(statuses: list[int]) -> None:
    """Threads and clean-ups are done by now. Taking the libraries apart would cost 0.08 s more."""
    for status in statuses:
        os._exit(status)
