import copy
from types import SimpleNamespace

import numpy as np
import pyarrow as pa
import pytest

import eddyline
from eddyline.base.units import DAY, HOUR
from eddyline.models import versions as module
from eddyline.models.versions import MOST_VERSIONS, Outlook, Versions, version_files
from eddyline.runtime.sinks.version_index import version_facts
from tests.live.runs import visits, write


class Learning(SimpleNamespace):
    """Stands in for a model."""

    def as_version(self):
        return copy.copy(self)

    def save(self, path):
        path.write_bytes(b'12345678{"__metadata__":{"eddyline"%d' % self.rows)


def lived(days, versions=None, promoted=(), nbytes=1000):
    versions = versions or Versions()
    model = Learning(rows=0, nbytes=nbytes)
    for hour in range(24 * days):
        model.rows += 1
        if hour / 24 in promoted:
            versions.add(lambda: model, hour * HOUR, "promoted")
        versions.tick(lambda: model, hour * HOUR, model.rows, Outlook(HOUR, True))
    return versions


@pytest.mark.parametrize("days", [30, 365, 1000])
def test_the_series_is_bounded_and_has_a_version_near_any_age(days):
    kept = lived(days).kept
    ages = np.array([days - version.start // DAY for version in kept])
    assert len(kept) <= MOST_VERSIONS and kept[0].reason == "start"
    assert ages[-4:].tolist() == [4, 3, 2, 1]
    assert (ages[1:-1] / ages[2:]).max() <= 3 and ages[1] > min(days / 3, 180)


def test_a_promotion_outlasts_the_days_around_it():
    assert [v.start // DAY for v in lived(90, promoted=[40]).kept if v.reason == "promoted"] == [40]


def test_large_models_keep_fewer():
    assert len(lived(30, promoted=range(30), nbytes=600 << 20).kept) == 5


def test_a_large_model_waits_for_rows_as_well_as_days():
    versions = Versions()
    model = Learning(rows=0, nbytes=128 << 20)
    for day in range(100):
        model.rows += 15_000
        versions.tick(lambda: model, day * DAY, model.rows, Outlook(DAY, True))
    assert versions.current == 4


def test_a_model_that_learns_nothing_keeps_its_version():
    versions = Versions()
    for day in range(5):
        versions.tick(lambda: Learning(rows=9, nbytes=1), day * DAY, 9, Outlook(DAY, True))
    assert versions.current == 1


@pytest.mark.parametrize("share_of_days", [1.0, 0.3])
@pytest.mark.parametrize("window", [HOUR, DAY])
def test_looking_ahead_spares_only_copies_that_would_be_dropped(tmp_path, window, share_of_days):
    rng = np.random.default_rng(0)
    offset = 5 * HOUR  # of the windows' local midnight
    days = np.flatnonzero(rng.random(400) < share_of_days)
    times = offset + (days[:, None] * DAY + np.array([1, 22]) * HOUR).ravel()
    copies = []
    model = Learning(rows=0, nbytes=1, as_version=lambda: copies.append(1) or copy.copy(model))
    versions = Versions()
    versions.folder = tmp_path
    for end in range(offset + window, times[-1], window):
        model.rows = int(times.searchsorted(end))
        outlook = Outlook(window, True, times[model.rows :][:9], np.unique(times // DAY))
        versions.tick(lambda: model, end, model.rows, outlook)
    versions.write()
    assert [int(path.stem) for path in version_files(tmp_path)] == [v.number for v in versions.kept]
    assert len(copies) < versions.current / (4 if share_of_days == 1 else 1.1)


def test_a_file_stays_for_as_long_as_a_checkpoint_names_it(tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_MOST_UNWRITTEN_BYTES", 0)
    versions = Versions()
    versions.folder = tmp_path
    lived(10, versions).write()
    saved = set(version_files(tmp_path))
    for day in range(10, 40):
        versions.add(lambda: Learning(rows=0, nbytes=1), day * DAY, "time")
    assert saved < set(version_files(tmp_path))

    versions.write()
    versions.sweep()
    assert [int(path.stem) for path in version_files(tmp_path)] == [v.number for v in versions.kept]


def test_a_score_is_the_mean_loss_under_that_version_and_outlives_its_windows():
    windows = pa.table(
        {
            "start": np.arange(6) * DAY // 2,
            "labelled": [10, 30, 5, 0, 0, 0],
            "loss": [0.2, 0.6, 0.9, None, None, None],
            "baseline_loss": [0.7, 0.7, 0.7, None, None, None],
        }
    )
    listed = version_facts(lived(3), windows, str, [])
    assert [(v["labelled_rows"], v["loss"]) for v in listed] == [(40, 0.5), (5, 0.9), (0, None)]
    assert version_facts(lived(3), windows[2:], str, listed) == listed


@pytest.mark.parametrize("policy", ["online", "gated"])
def test_one_file_keeps_the_versions_that_daily_files_do(tmp_path, policy):
    rows = visits(20_000, seconds=120)
    options = {"label": "bought", "time": "at", "window": "1d", "budget": "16KB", "policy": policy}
    whole = tmp_path / "whole"
    daily = tmp_path / "daily"
    eddyline.run(write(rows, tmp_path / "all.csv"), out=whole, **options)
    parts = [write(rows[n * 5000 :][:5000], tmp_path / f"{n}.csv") for n in range(4)]
    for part in parts:
        eddyline.run(part, out=daily, **options)
    ours, theirs = (version_files(folder / "versions") for folder in (whole, daily))
    assert [path.name for path in ours] == [path.name for path in theirs]
    for paths in zip(ours, theirs, strict=True):
        later = (eddyline.load(path).partial_fit(parts[-1]).predict_proba(rows) for path in paths)
        np.testing.assert_array_equal(*later)
