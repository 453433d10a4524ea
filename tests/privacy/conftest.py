import pytest

from eddyline.base.redaction import KEY_VARIABLE
from eddyline.cli.app import execute
from tests.privacy.planted import KEY


@pytest.fixture(autouse=True)
def key(monkeypatch, tmp_path_factory):
    """No test reads or makes the key of whoever runs it."""
    home = tmp_path_factory.mktemp("config")
    monkeypatch.setattr("platformdirs.user_config_path", lambda name: home / name)
    monkeypatch.setenv(KEY_VARIABLE, KEY)
    return home / "eddyline" / "redact.key"


@pytest.fixture
def command(capfd, tmp_path, monkeypatch):
    """Runs a command line in a scratch folder, and gives all that it printed."""
    monkeypatch.chdir(tmp_path)

    def run(*words, status=0):
        found, printed = execute(list(map(str, words))), "".join(capfd.readouterr())
        assert found == status, printed
        return printed

    return run
