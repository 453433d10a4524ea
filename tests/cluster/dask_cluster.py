"""A Dask cluster for `--scheduler` to join."""

import logging
from contextlib import contextmanager
from tempfile import TemporaryDirectory

import pytest

LOOPBACK = "127.0.0.1"
#: Dask opens an HTTP port even without a dashboard. With no routes, it serves nothing.
NO_PAGES = {f"distributed.{node}.http.routes": () for node in ("scheduler", "worker")}


@contextmanager
def dask_client(workers):
    """Dask's defaults, and workers that are threads, would listen on every interface."""
    distributed = pytest.importorskip("distributed")
    with (
        pytest.importorskip("dask").config.set(NO_PAGES),
        TemporaryDirectory(prefix="eddyline-") as scratch,
        distributed.LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            processes=True,
            host=LOOPBACK,
            dashboard_address=f"{LOOPBACK}:0",
            worker_dashboard_address=f"{LOOPBACK}:0",
            scheduler_kwargs={"dashboard": False},
            local_directory=scratch,
            memory_limit=None,
            silence_logs=logging.CRITICAL,
        ) as cluster,
        distributed.Client(cluster, set_as_default=False) as client,
    ):
        yield client
