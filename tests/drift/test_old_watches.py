"""A watch from format version 1, saved while workers had profiled its open window ahead."""

import gzip
from pathlib import Path

from eddyline.base.format import file
from eddyline.base.format.migrations import migrated
from eddyline.base.summary import from_bytes

KEPT = Path(__file__).parents[1] / "formats" / "version-1" / "watch.eddy.gz"


def test_its_open_window_takes_the_values_that_the_workers_saw(monkeypatch):
    def with_workers(tree, arrays, version):
        profiler = tree["profiler"]
        profiler["filled"] = 100
        arrays[profiler["block"]["array"]] = 0 * arrays[profiler["block"]["array"]]
        supplied = dict(tree["history"]["windows"][-1]["profile"])
        tree["supply"]["next"] = [[tree["next"], supplied]]
        return migrated(tree, arrays, version)

    monkeypatch.setattr(file, "migrated", with_workers)
    watch = from_bytes(gzip.decompress(KEPT.read_bytes()))
    inputs = [not channel.scored and channel.gate < 0 for channel in watch.layout.channels]
    assert watch.open_rows == 100
    assert (watch._profiler.close().totals["present"][inputs] > 50).all()
