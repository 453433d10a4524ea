import pytest

import eddyline
from tests.live.runs import OPTIONS, results, visits, write


@pytest.fixture(scope="session")
def whole(tmp_path_factory):
    """The results of one uninterrupted run over all the visits."""
    folder = tmp_path_factory.mktemp("whole")
    result = eddyline.run(write(visits(), folder / "all.csv"), out=folder / "out", **OPTIONS)
    assert any(incident.retrained_at for incident in result.incidents)
    return results(folder / "out")


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def no_report(monkeypatch):
    """Drawing it would take most of a test's time."""
    monkeypatch.setattr("eddyline.report.run.write_run", lambda record, path: path.touch())
