"""`compile`."""

import eddyline
from eddyline.base.units import counted, format_bytes
from eddyline.cli import parameters as p
from eddyline.cli.terminal import Facts, present, say


def compile(*, json: p.Json = False) -> None:
    """Build the kernel cache ahead, for container images and cron hosts.

    Example: eddyline compile
    """
    present(eddyline.compile(), json, _print)


def _print(facts: Facts) -> None:
    held = f"{counted(facts['kernels'], 'kernel')} ({format_bytes(facts['bytes'])})"
    say(f"{facts['cache']} holds {held}. That took {facts['seconds']:.0f} s.")
