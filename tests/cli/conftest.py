import json
from typing import NamedTuple

import pyarrow as pa
import pyarrow.csv
import pytest

from eddyline.cli.app import execute
from eddyline.sources.simulator import SimulatedChange, clickstream


class Outcome(NamedTuple):
    status: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out, parse_constant=pytest.fail)


@pytest.fixture
def eddyline(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder."""
    monkeypatch.chdir(tmp_path)
    return lambda *words: Outcome(execute(list(map(str, words))), *capfd.readouterr())


@pytest.fixture(scope="session")
def clicks(tmp_path_factory):
    """Simulated visits whose pages are renamed on day 40."""
    path = tmp_path_factory.mktemp("clicks") / "clicks.csv"
    pyarrow.csv.write_csv(
        pa.concat_tables(clickstream(48, 500, (SimulatedChange("redesign", 40),))), path
    )
    return path
