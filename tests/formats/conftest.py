import tarfile

import pytest

from tests.formats.samples import FOLDER


@pytest.fixture
def kept(tmp_path, monkeypatch):
    """Work in a copy of the folders and models that release 0.1.0 wrote."""
    with tarfile.open(FOLDER / "version-1" / "folders.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("EDDYLINE_REDACT_KEY", "a key for the kept files")
    return tmp_path
