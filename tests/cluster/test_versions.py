from importlib.metadata import PackageNotFoundError, version
from types import SimpleNamespace

import pytest

from eddyline import InputError
from eddyline.cluster.remote import _require_our_version

OURS = version("eddyline")


@pytest.mark.parametrize(
    ("scheduler", "worker", "lacking"),
    [
        ("0.0.1", OURS, "scheduler at tcp://head"),
        (None, OURS, "scheduler at tcp://head"),
        (OURS, "0.0.1", "worker at tcp://hand"),
    ],
)
def test_the_node_with_another_version_is_named(scheduler, worker, lacking):
    def on_scheduler(function, package):
        if scheduler is None:
            raise PackageNotFoundError(package)
        return scheduler

    client = SimpleNamespace(
        run_on_scheduler=on_scheduler, run=lambda *_, on_error: {"tcp://hand": worker}
    )
    with pytest.raises(InputError, match=f"{lacking} lacks Eddyline"):
        _require_our_version(client, "tcp://head")
