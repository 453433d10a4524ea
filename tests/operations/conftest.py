import shutil

import pytest

import eddyline
from tests.cli.conftest import eddyline as command  # noqa: F401
from tests.live.runs import OPTIONS, visits
from tests.operations.receiver import Receiver

#: The harmful change in `visits` has been confirmed by this row, and is still open.
ROWS = 9500


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    folder = tmp_path_factory.mktemp("finished") / "out"
    eddyline.run(visits()[:ROWS], out=folder, **OPTIONS)
    return folder


@pytest.fixture
def out(finished, tmp_path):
    """The folder of a run that has ended."""
    return shutil.copytree(finished, tmp_path / "out")


@pytest.fixture
def receiver():
    with Receiver() as listening:
        yield listening
