"""Workers of a Dask cluster that is already running."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from eddyline.base.errors import InputError, import_extra
from eddyline.cluster.workers import DIED, Task

#: How many seconds a scheduler has to answer, and then to show a worker.
PATIENCE = 10


class DaskWorkers:
    """Results stay on the workers until they are asked for."""

    def __init__(self, client: Any) -> None:
        self.size = max(sum(client.nthreads().values()), 1)
        self._client = client

    def share(self, value: bytes) -> Task:
        # As a task, and not by `scatter`, whose data is lost with the worker that holds it.
        return self.submit(bytes, value)

    def submit(self, function: Callable[..., Any], *arguments: Any) -> Task:
        task: Task = self._client.submit(function, *arguments, pure=False)
        return task

    def combine(self, function: Callable[..., Any], *tasks: Task) -> Task:
        return self.submit(function, *tasks)


@contextmanager
def dask_workers(address: str) -> Iterator[DaskWorkers]:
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
        try:
            yield DaskWorkers(client)
        except distributed.KilledWorker as error:
            raise InputError(DIED) from error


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
