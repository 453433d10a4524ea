"""`compile`, and a second core for the commands that compile much on first use."""

import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import TemporaryDirectory
from typing import Any

import eddyline
from eddyline.base.allocator import collect_seldom, do_without_pandas
from eddyline.base.cores import usable_cores
from eddyline.base.units import counted, format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, present, say

#: Every run needs this module's kernels, so without them the cache is cold.
_TELLING_MODULE = "eddyline.drift.performance.ledger"


def compile(*, json: p.Json = False) -> None:
    """Build the kernel cache ahead, for container images and cron hosts.

    Example: eddyline compile
    """
    present(eddyline.compile(), json, _print)


@contextmanager
def compiling_on_two_cores() -> Iterator[None]:
    """If the cache is cold, have another process fill part of it meanwhile."""
    from eddyline.base.kernel_cache import cache_root, folder_for, wanted_root

    is_cold = not any(folder_for(_TELLING_MODULE).glob("*/*.nbc"))
    if not is_cold or usable_cores() == 1 or cache_root() != wanted_root():
        yield
        return
    silent: dict[str, Any] = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with (
        TemporaryDirectory(prefix="eddyline-") as scratch,
        subprocess.Popen([sys.executable, "-P", "-m", __name__, scratch], **silent) as helper,
    ):
        try:
            yield
        finally:
            helper.kill()


def _print(facts: Facts) -> None:
    held = f"{counted(facts['kernels'], 'kernel')} ({format_bytes(facts['bytes'])})"
    say(f"{facts['cache']} holds {held}. That took {facts['seconds']:.0f} s.")


if __name__ == "__main__":  # the other process
    collect_seldom()
    do_without_pandas()
    from eddyline.commands.compile import compile_last_needed

    compile_last_needed(sys.argv[1])
