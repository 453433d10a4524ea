"""Starting a Dask cluster on this machine, or joining one."""

import logging
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.metadata import PackageNotFoundError, version
from tempfile import TemporaryDirectory
from typing import Any

from eddyline.base.errors import InputError, import_extra

#: How many seconds a scheduler has to answer, and then to show a worker.
PATIENCE = 10

_LOOPBACK = "127.0.0.1"
#: Dask opens an HTTP port even without a dashboard. With no routes, it serves nothing.
_NO_PAGES = {f"distributed.{node}.http.routes": () for node in ("scheduler", "worker")}


def require_workers(workers: int) -> None:
    most = 4 * (os.cpu_count() or 1)
    if not 1 <= workers <= most:
        raise InputError(
            f"--workers must be from 1 to {most} on this machine, not {workers}. "
            "For more machines, use --scheduler."
        )


@contextmanager
def local_client(workers: int) -> Iterator[Any]:
    """Processes with one thread each, that listen on loopback only.

    Dask's defaults, and workers that are threads, listen on every interface.
    """
    distributed = import_extra("distributed", "cluster")
    with ExitStack() as held:
        held.enter_context(import_extra("dask", "cluster").config.set(_NO_PAGES))
        try:
            cluster = distributed.LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                processes=True,
                host=_LOOPBACK,
                dashboard_address=f"{_LOOPBACK}:0",
                worker_dashboard_address=f"{_LOOPBACK}:0",
                scheduler_kwargs={"dashboard": False},
                local_directory=held.enter_context(TemporaryDirectory(prefix="eddyline-")),
                memory_limit=None,  # a task's memory is bounded already, and Dask would pause on it
                silence_logs=logging.CRITICAL,  # a task's error is raised here, once
            )
        except RuntimeError as error:
            raise InputError(
                "The workers didn't start. Each imports the script that asks for them, so put that "
                'call under `if __name__ == "__main__":`.'
            ) from error
        held.enter_context(cluster)
        yield held.enter_context(distributed.Client(cluster, set_as_default=False))


@contextmanager
def remote_client(address: str) -> Iterator[Any]:
    distributed = import_extra("distributed", "cluster")
    try:
        client = distributed.Client(address, timeout=PATIENCE, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address}. Give the address that it printed when it "
            "started, such as tcp://host:8786."
        ) from error
    with client:
        try:
            client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler at {address} has no workers. Start some with: dask worker {address}"
            ) from error
        _require_our_version(client, address)
        yield client


def _require_our_version(client: Any, address: str) -> None:
    """The scheduler unpickles each task, so it needs Eddyline as much as the workers do."""
    ours = version("eddyline")
    try:
        on_scheduler = client.run_on_scheduler(version, "eddyline")
    except PackageNotFoundError:
        on_scheduler = None
    found = {f"scheduler at {address}": on_scheduler}
    for worker, theirs in client.run(version, "eddyline", on_error="return").items():
        found[f"worker at {worker}"] = theirs
    for node, theirs in found.items():
        if theirs != ours:
            raise InputError(f"The {node} lacks Eddyline {ours}. Install it there.")
