"""No label is used early, and none late, wherever the rows wait."""

from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest

from eddyline import Model
from eddyline.base.units import DAY, HOUR
from eddyline.features.view import ColumnView
from eddyline.loop.events import Events
from eddyline.loop.labels import pending as waiting
from eddyline.loop.validator import ProgressiveValidator
from eddyline.models.learner import Learner
from tests.live.runs import wait_until

MAPS = Path("/proc/self/maps")

TIME = pa.timestamp("us", "UTC")


class Witness(Learner):
    """Predicts how many labels it has learned, and records which."""

    nbytes = 0

    def __init__(self):
        super().__init__("regress")
        self.learned = []

    def step(self, rows, supervision, schedule):
        counts = len(self.learned) + schedule.learned
        self.learned += supervision.targets[schedule.learn].astype(int).tolist()
        return counts[:, None].astype(float)

    def warm_clone(self):
        return Witness()


def witnessed(table, folder, cuts, **options):
    """How many labels were learned before each row, and the rows in the order learned."""
    table = table.append_column("y", pa.array(np.arange(len(table), dtype=float)))
    validator = ProgressiveValidator(Model.for_stream(label="y", task="regress", **options), table)
    validator.model.pipeline.learner = witness = Witness()
    counts = []
    for start, stop in zip([0, *cuts], [*cuts, len(table)], strict=True):
        if stop > start:
            for stage in validator.trainer.run(validator.stamp(table[start:stop]), folder):
                counts += stage.scores[:, 0].tolist()
            validator.trainer.waiting.sweep(folder)
    validator.finish(folder)
    return counts, witness.learned


@pytest.mark.parametrize("on_disk", [False, True])
@pytest.mark.parametrize("seed", range(3))
def test_each_row_meets_exactly_the_labels_due_by_then(tmp_path, monkeypatch, seed, on_disk):
    if on_disk:
        monkeypatch.setattr(waiting, "IN_MEMORY", 2000)
        monkeypatch.setattr(waiting, "AT_ONCE", 20)
    rng, rows = np.random.default_rng(seed), 600
    times = np.cumsum(rng.choice([0, 1, 90], rows, p=[0.6, 0.39, 0.01])) * HOUR
    dues = times + rng.integers(0, 60, rows) * HOUR
    table = pa.table(
        {"at": pa.array(times, TIME), "known": pa.array(dues, TIME), "x": rng.random(rows)}
    )
    cuts = sorted(rng.integers(1, rows, 25))
    counts, learned = witnessed(table, tmp_path, cuts, time="at", label_time="known")
    labels = sorted(zip(dues, range(rows), strict=True))
    assert learned == [row for _, row in labels]
    assert counts == [
        sum(label < now for label in labels) for now in zip(times, range(rows), strict=True)
    ]
    assert tmp_path.exists() and bool(list(tmp_path.iterdir())) == on_disk


@pytest.mark.parametrize(("delay", "expected"), [(0, [0, 1, 2, 3, 4]), (2, [0, 0, 0, 1, 2])])
def test_without_times_a_delay_is_the_rows_predicted_in_between(tmp_path, delay, expected):
    assert witnessed(pa.table({"x": [0.5] * 5}), tmp_path, [2], label_delay=delay)[0] == expected


def test_a_stray_date_on_a_pipe_makes_no_label_due(tmp_path):
    times = np.array([0, 1, 40_000, 2, 3, 11]) * DAY
    table = pa.table({"at": pa.array(times, TIME), "x": [0.5] * 6})
    assert witnessed(table, tmp_path, [3], time="at", label_delay="10d")[0] == [0, 0, 0, 0, 0, 2]


@pytest.mark.parametrize("seed", range(3))
def test_pending_rows_leave_once_by_a_claim_or_when_due(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(waiting, "IN_MEMORY", 6000)
    rng, pending, plain = np.random.default_rng(seed), waiting.PendingRows(), {}
    for now in range(0, 1000, 25):
        numbers, keys = now + np.arange(25), rng.integers(1, 2**64, 25, np.uint64)
        dues, ones = numbers + rng.integers(400, size=25), np.ones(25)
        view = ColumnView(pa.table({"x": numbers}))
        events = Events.of(
            view, numbers=numbers, times=numbers, dues=dues, targets=ones, weights=ones, keys=keys
        )
        pending.put(events.take(events.in_due_order()), tmp_path)
        plain |= dict(zip(keys.tolist(), zip(dues, numbers, strict=True), strict=True))
        asked = np.array(sorted([1, *(key for key in plain if rng.random() < 0.1)]), np.uint64)
        claimed = [
            n for rows, _ in pending.claim(asked, tmp_path) for n in rows.table["x"].to_numpy()
        ]
        assert sorted(claimed) == sorted(plain.pop(key)[1] for key in asked[1:].tolist())
        taken, _ = pending.take((now, 0), tmp_path)
        due = [key for key, moment in plain.items() if moment < (now, 0)]
        assert sorted(key for rows in taken for key in rows.keys.tolist()) == sorted(due)
        plain = {key: moment for key, moment in plain.items() if key not in due}
        assert len(pending) == len(plain)
        if MAPS.exists():  # Windows deletes no file that is mapped
            wait_until(lambda: str(tmp_path) not in MAPS.read_text(), seconds=5)  # Arrow's threads
    assert pending.files
