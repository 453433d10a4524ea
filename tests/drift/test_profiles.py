import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from eddyline import InputError
from eddyline.base.hashing import hash_values
from eddyline.base.options import Watching
from eddyline.base.summary import from_bytes
from eddyline.base.units import DAY
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.keys import numbers_of
from eddyline.drift.profiles.series import Profiles
from eddyline.drift.profiles.totals import TOTALS
from eddyline.insights.rehearsal import controls
from eddyline.loop.windows import Windows
from tests.laws import MergeLaws, assert_same
from tests.watching import days, follow, shop, start, watch


def profiled(table, times, **options):
    profiles = start(Profiles, table, times, **{"window": "1d"} | options)
    windows = Windows(profiles.calendar)
    follow(profiles, windows, table, np.arange(len(table)) if times is None else times)
    profiles.close(windows.open)
    return from_bytes(profiles.to_bytes())


def contents(profiles):
    exact = [name for name in TOTALS.names if name != "worth"]
    return [(w, p.rows, [p.totals[name] for name in exact], p.items) for w, p in profiles.windows()]


class TestProfiles(MergeLaws):
    growth = None

    def new(self, table=None, **options):
        sample = shop(np.random.default_rng(9), 100) if table is None else table
        return start(Profiles, sample, days(1, 100), **{"window": "1d"} | options)

    def data(self, rng, rows):
        return shop(rng, rows), np.arange(rows) // 1000

    def feed(self, summary, data):
        rows = summary.prepare(data[0])
        for window in np.unique(data[1]).tolist():
            summary.update(rows, *np.searchsorted(data[1], [window, window + 1]))
            summary.close(window)

    def answers(self, summary):
        return contents(summary)

    def mismatched(self):
        return {
            "window": self.new(window="1h"),
            "timezone": self.new(timezone="Asia/Tokyo"),
            "segment": self.new(segment="device"),
            'role of "price"': self.new(pa.table({"price": ["low", "high"] * 50})),
        }


@pytest.mark.parametrize("rows", [300, 60_000, 200_000])
def test_a_profile_agrees_with_numpy_exactly_or_within_its_worth(rows):
    rng = np.random.default_rng(0)
    prices = np.where(rng.random(rows) < 0.1, np.nan, 1e9 + rng.normal(size=rows))
    codes = rng.integers(rows // 2, size=rows)
    ((_, profile),) = profiled(pa.table({"x": prices, "item_id": codes}), days(1, rows)).windows()
    known, (number, category) = prices[~np.isnan(prices)], profile.totals
    assert number[["rows", "present", "mean", "squares"]].item() == pytest.approx(
        [rows, len(known), known.mean(), len(known) * known.var()]
    )
    assert number[["least", "most", "least_rows"]].item() == (known.min(), known.max(), 1)
    assert category["distinct"] == pytest.approx(len(set(codes)), rel=0.1 * (rows > 4096))
    keys, weights = profile.items.of(0)
    ranks = np.searchsorted(np.sort(known), numbers_of(keys), "right") / len(known)
    error = np.abs(ranks - weights.cumsum() / weights.sum()).max()
    assert error <= (0.5 / number["worth"] ** 0.5 if rows > 4096 else 1e-6)


def test_workers_that_share_out_the_rows_find_what_one_watch_finds():
    rng, times = np.random.default_rng(0), days(33, 600)
    table = controls.rename(shop(rng, len(times)), 30 * 600, "country")
    table = controls.unlink(table, 30 * 600, "price", rng, times // DAY)
    odd = rng.random(len(times)) < 0.5
    merged = profiled(table.filter(odd), times[odd])
    merged.merge(profiled(table.filter(~odd).select([2, 0, 1]), times[~odd]))
    watcher = DriftMonitor.over(merged, Watching())
    watcher.close_profiles(list(merged.windows()))
    details = [signal.detail for incident in watcher.incidents for signal in incident.signals]
    assert details == watch(table, times).details and len(details) == 2


def test_distinct_counts_of_large_windows_merge():
    tables = [pa.table({"user_id": np.arange(60_000) % 30_000 + n}) for n in (0, 15_000)]
    for index, table in enumerate(tables):
        tables[index] = table.take(
            np.random.default_rng(0).integers(4000, size=4096).tolist() + list(range(60_000))
        )
    merged, other = (profiled(table, days(1, len(table))) for table in tables)
    merged.merge(other)
    ((_, profile),) = merged.windows()
    assert profile.totals["distinct"][0] == pytest.approx(45_000, rel=0.1)


def test_a_column_that_one_worker_lacks_was_missing_there():
    table = shop(np.random.default_rng(0), 200)
    merged = profiled(table.drop(["price"]), days(1, 200))
    merged.merge(profiled(table, days(1, 200)))
    ((_, profile),) = merged.windows()
    assert profile.totals[["rows", "present"]][2].item() == (400, 200)


def test_a_saved_reference_is_used_from_the_first_window():
    rng, later = np.random.default_rng(0), days(6, 500) + 700 * DAY
    saved = profiled(shop(rng, 28 * 500), days(28, 500))
    table = controls.rename(shop(rng, len(later)), 3 * 500, "country").select([2, 1, 0])
    watched = watch(table, later, window="1d", saved=saved)
    assert [verdict.state for verdict in watched.verdicts] == ["quiet"] * 3 + ["alarm"] * 2
    assert watched.details[0].startswith("country: FR fell from")
    with pytest.raises(InputError, match=r"differs in window \(1d, not 1h\)"):
        watch(table, later, window="1h", saved=saved)


def test_effect_sizes_agree_with_scipy():
    rng = np.random.default_rng(0)
    numbers = np.append(rng.normal(size=4000), rng.normal(0.3, 1.3, 4000))
    letters = np.append(rng.choice(list("abc"), 4000), rng.choice(list("aabbc"), 4000))
    table = pa.table({"x": numbers, "letter": letters})
    effects = watch(table, window="4000", reference="4000").verdicts[1].effects
    p, q = (np.unique(half, return_counts=True)[1] / 4000 for half in np.split(letters, 2))
    assert effects["letter"][:2] == pytest.approx(
        ((p - q) @ np.log(p / q), jensenshannon(p, q, 2)), 1e-4
    )
    exact = stats.wasserstein_distance(*np.split(numbers, 2))
    assert effects["x"].wasserstein == pytest.approx(exact, rel=0.1)


def test_the_same_rows_in_other_types_and_spellings_give_the_same_profile():
    rng = np.random.default_rng(0)
    prices = rng.choice([0.1, 9.99, 19.99, 1234.5], 300)
    members = rng.random(300) < 0.5
    stores = rng.integers(5, size=300)
    wide = pa.table({"price": prices, "member": members, "store_id": stores})
    narrow = {"price": prices.astype("f4"), "member": members, "store_id": stores.astype("i1")}
    spelled = {
        "price": [f"{price:.3f}" for price in prices],
        "member": np.where(members, "Yes", "No"),
        "store_id": stores.astype(float),
    }
    expected = contents(profiled(wide, days(1, 300)))
    for other in (narrow, spelled):
        assert_same(contents(profiled(pa.table(other), days(1, 300))), expected, rtol=0)


def test_a_part_that_saw_only_one_spelling_of_yes_merges_with_the_rest():
    merged = profiled(pa.table({"member": ["Y"] * 100}), days(1, 100))
    merged.merge(profiled(pa.table({"member": ["Y", "N"] * 50}), days(1, 100)))
    ((_, profile),) = merged.windows()
    assert sorted(profile.items.weights) == [50, 150]


def test_no_value_of_a_column_that_is_not_watched_is_stored():
    rows = 3000
    table = shop(np.random.default_rng(0), rows)
    table = table.append_column("ssn", pa.array([f"SECRET{row}" for row in range(rows)]))
    rule = "ssn != SECRET"
    saved = (
        watch(table, rule=rule).watch.to_bytes()
        + profiled(table, days(3, 1000), rule=rule).to_bytes()
    )
    assert b"SECRET1" not in saved and b"phone" in saved
    assert hash_values(["SECRET2999"]).tobytes() not in saved


def test_a_column_that_comes_late_is_held_against_a_saved_reference():
    rng = np.random.default_rng(0)
    saved = profiled(shop(rng, 7 * 500), days(7, 500))
    times = days(4, 500)
    late = start(Profiles, shop(rng, 1000).drop(["price"]), times, window="1d")
    windows = Windows(late.calendar)
    follow(late, windows, shop(rng, 1001).drop(["price"]), times[:1001])
    follow(late, windows, shop(rng, 999), times[1001:])
    watcher = DriftMonitor.over(late, Watching(), saved)
    states = [each.state for held in watcher.close_profiles(list(late.windows())) for each in held]
    assert states == ["alarm", "alarm", "quiet"]
    assert watcher.incidents[0].signals[0].detail.startswith("price: vanished")


def test_a_stream_with_no_column_to_watch_still_has_its_event_rate():
    times = np.delete(days(32, 100), np.s_[3000:3100])
    watched = watch(pa.table({"order_id": np.arange(len(times))}), times)
    assert watched.details == ["event rate: no events where about 100 are usual"]


@pytest.mark.parametrize(("before", "during"), [(30_000, 2000), (3000, 30_000)])
def test_a_table_of_another_size_may_have_other_distinct_counts_within_reason(before, during):
    rng = np.random.default_rng(0)
    users = rng.integers(4000, size=before + during)
    saved = profiled(pa.table({"user_id": users[:before]}), None, window=str(before))
    same, fewer = (pa.table({"user_id": users[before:] % kinds}) for kinds in (4000, 150))
    assert not watch(same, window=str(during), saved=saved).incidents
    assert watch(fewer, window=str(during), saved=saved).incidents
