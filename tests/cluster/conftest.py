from contextlib import closing, nullcontext

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest

from eddyline.cluster.local import LocalWorkers
from eddyline.cluster.team import Cluster
from eddyline.sources.simulator import SimulatedChange, clickstream
from tests.cluster.dask_cluster import dask_client


@pytest.fixture(scope="session")
def client():
    with dask_client(2) as client:
        yield client


@pytest.fixture(scope="session")
def two(client):
    """The option that puts a command on the shared cluster."""
    return {"scheduler": client.scheduler.address}


@pytest.fixture(scope="session")
def workers():
    with closing(LocalWorkers(2)) as workers:
        yield workers


@pytest.fixture
def here(workers, monkeypatch):
    """The option for two local workers. Commands share them, to save their start."""
    start = Cluster._workers
    monkeypatch.setattr(
        Cluster, "_workers", lambda own: nullcontext(workers) if own.workers else start(own)
    )
    return {"workers": 2}


@pytest.fixture(scope="session")
def clicks():
    """Simulated: seven weeks, with a redesign on day 38."""
    return pa.concat_tables(clickstream(49, 2000, (SimulatedChange("redesign", day=38),)))


@pytest.fixture(scope="session")
def parquet(clicks, tmp_path_factory):
    path = tmp_path_factory.mktemp("one") / "clicks.parquet"
    pq.write_table(clicks, path, row_group_size=3001)
    return path


@pytest.fixture
def csv_files(tmp_path):
    def write(*tables):
        (folder := tmp_path / "parts").mkdir()
        for number, table in enumerate(tables):
            pyarrow.csv.write_csv(table, folder / f"part-{number}.csv")
        return folder

    return write
