import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.units import DAY
from eddyline.runtime import watermark as module
from eddyline.runtime.watermark import Watermark


def rows(times):
    return pa.table({"at": np.asarray(times, np.int64)})


def times(table):
    return table["at"].to_pylist() if len(table) else []


@pytest.mark.parametrize("seed", range(5))
def test_partitions_that_lag_and_jitter_come_out_sorted(seed):
    rng, watermark, released = np.random.default_rng(seed), Watermark("at"), []
    arrival = np.argsort(np.arange(3000) + rng.uniform(0, 20, 3000))
    owner = rng.choice(3, 3000, p=[0.8, 0.15, 0.05])
    unread = [arrival[owner == partition] for partition in range(3)]
    while awaited := [partition for partition in range(3) if len(unread[partition])]:
        partition, count = rng.choice(awaited), rng.integers(1, 30)
        watermark.add(partition, rows(unread[partition][:count]), 20)
        unread[partition] = unread[partition][count:]
        released += times(watermark.release(awaited, 20))
    assert len(watermark) < 100
    assert released + times(watermark.release_until()) == list(range(3000))


def test_a_partition_is_waited_for_until_it_is_idle():
    watermark = Watermark("at")
    watermark.add(0, rows(range(10)), 0)
    assert times(watermark.release([0, 1], 0)) == []
    assert times(watermark.release([0], 0)) == list(range(9))


def test_a_wild_date_neither_waits_nor_hurries_the_rest():
    watermark = Watermark("at")
    watermark.add(0, rows([1, 2, 9999 * DAY, 9, 8, 20, 21]), 5)
    assert times(watermark.release([0], 5)) == [1, 9999 * DAY, 2, 8, 9]


def test_what_is_held_is_bounded(monkeypatch):
    monkeypatch.setattr(module, "MOST_BYTES", 8000)
    watermark = Watermark("at")
    for start in range(0, 10_000, 100):
        watermark.add(0, rows(range(start, start + 100)), 0)
        watermark.release([0, 1], 0)
    assert len(watermark) <= 1100
    assert watermark.ahead([0, 1]) == {0} and watermark.ahead([0]) == set()
