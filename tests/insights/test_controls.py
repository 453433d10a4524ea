import numpy as np
import pyarrow as pa
import pytest

from eddyline.base.units import DAY
from eddyline.insights.rehearsal import controls
from tests.watching import shop


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def stream(rng):
    times = np.sort(rng.integers(70 * DAY, size=14_000))
    return controls.ControlStream(pa.table({"born": times, "invoice": times // (DAY // 10)}), times)


def test_the_no_change_control_redraws_the_same_weekday_of_the_first_weeks(stream, rng):
    table, times = controls.no_change(stream, rng, days=140)
    born = table["born"].to_numpy()
    assert born.max() < 28 * DAY and not ((times - born) % (7 * DAY)).any()
    assert (np.diff(times) >= 0).all() and len(times) == pytest.approx(28_000, rel=0.05)


def test_clusters_are_dealt_out_whole(stream, rng):
    table, times = controls.no_change(stream, rng, cluster="invoice")
    sizes = np.bincount(stream.table["invoice"])
    pairs, counts = np.unique([table["invoice"], times // DAY], axis=1, return_counts=True)
    assert not (counts % sizes[pairs[0]]).any()


def test_the_shuffled_control_moves_whole_days_within_their_weekday(stream, rng):
    table, times = controls.shuffled_days(stream, rng)
    born = table["born"].to_numpy()
    assert (np.sort(born) == stream.times).all() and not ((times - born) % (7 * DAY)).any()
    assert np.unique([born // DAY, times // DAY], axis=1).shape[1] == 70 and (born != times).any()


def test_injected_changes_touch_one_column_from_their_start_on(rng):
    table, windows = shop(rng, 4000), np.arange(4000) // 500
    changes = [
        ("price", controls.scale(table, 3000, "price"), 1),
        ("price", controls.shift(table, 3000, "price"), 1),
        ("device", controls.lose(table, 3000, "device", rng), 0.1),
        ("country", controls.rename(table, 3000, "country"), 0.08),
        ("country", controls.crawl(table, 3000, "country", rng), 0.05),
        ("price", controls.unlink(table, 3000, "price", rng, windows), 1),
    ]
    for column, changed, share in changes:
        assert changed.drop([column]) == table.drop([column]) and changed[:3000] == table[:3000]
        differs = changed[column].to_numpy()[3000:] != table[column].to_numpy()[3000:]
        assert differs.mean() == pytest.approx(share, rel=0.3)


def test_a_changed_rule_reverses_the_label_s_tie_and_keeps_its_rate(rng):
    phone = rng.random(4000) < 0.5
    table = pa.table({"phone": phone, "bought": rng.random(4000) < 0.1 + 0.4 * phone})
    changed = controls.relabel(table, 2000, "bought", "phone", rng, np.arange(4000) // 500)
    bought = changed["bought"].to_numpy()
    assert bought.sum() == table["bought"].to_numpy().sum() and changed[:2000] == table[:2000]
    assert np.corrcoef(phone[2000:], bought[2000:])[0, 1] < -0.3
