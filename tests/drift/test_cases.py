"""Small inputs on which drift monitors are known to go wrong."""

import math

import numpy as np
import pyarrow as pa
import pytest
from scipy.stats import wasserstein_distance

from eddyline.base.units import DAY, HOUR
from tests.watching import MONDAY, watch


def against(reference, current, **options):
    """Watch one window of `current` values against one of `reference` values."""
    times = np.repeat([MONDAY, MONDAY + DAY, MONDAY + 2 * DAY], [len(reference), len(current), 1])
    values = pa.array(np.concatenate([reference, current, current[:1]]), from_pandas=True)
    return watch(pa.table({"x": values}), times, window="1d", reference="1d", **options)


def daily_cycle(rng, days, start=MONDAY):
    hours = np.arange(24 * days)
    hours = np.repeat(hours, rng.poisson(110 + 100 * np.sin(hours * np.pi / 12)))
    night = hours % 24 >= 12
    device = np.where(rng.random(len(hours)) < 0.3 + 0.5 * night, "phone", "desktop")
    table = pa.table({"device": device, "basket": rng.normal(20 + 10 * night, 5)})
    return table, start + hours * HOUR + np.sort(rng.integers(1000, size=len(hours)))


@pytest.mark.parametrize("seed", range(20))
def test_sketch_error_in_windows_of_500_000_rows_is_not_change(seed):
    watched = against(*np.random.default_rng(seed).lognormal(size=(2, 500_000)))
    assert watched.verdicts[1].state == "quiet"


def test_sketch_error_among_very_many_categories_is_not_change():
    codes = np.random.default_rng(0).zipf(1.1, 900_000) % 10**6
    watched = watch(pa.table({"page_id": codes}), window="150000", reference="300000")
    assert [verdict.state for verdict in watched.verdicts[2:]] == ["quiet"] * 4


def test_a_shift_too_small_to_matter_is_no_alarm_but_has_an_effect_size():
    reference, current = np.random.default_rng(0).normal(size=(2, 500_000))
    verdict = against(reference, current + 0.03).verdicts[1]
    assert verdict.state == "quiet"
    assert verdict.effects["x"].wasserstein == pytest.approx(0.03, abs=0.008)


def test_ties_do_not_inflate_ks():
    for seed in range(30):
        flips = np.random.default_rng(seed).integers(2, size=1100) + 0.5
        assert against(flips[:1000], flips[1000:]).verdicts[1].strengths["x"] < 1


def test_a_mean_shifted_by_a_fifth_of_a_deviation_is_an_alarm():
    reference, current = np.random.default_rng(0).normal(size=(2, 100_000))
    (incident,) = against(reference, current + 0.2).incidents
    (signal,) = incident.signals
    assert signal.columns == ("x",) and signal.value > signal.threshold
    assert (signal.psi, signal.wasserstein) == pytest.approx((0.04, 0.2), rel=0.15)


def test_a_constant_column_is_at_distance_zero():
    verdict = against(["a"] * 500, ["a"] * 500).verdicts[1]
    assert verdict.strengths["x"] == 0 and verdict.effects["x"] == (0, 0, None)


def test_a_constant_that_changes_is_an_alarm():
    assert against([5.5] * 100, [5.6] * 100).details[0].startswith("x: mean rose from 5.5 to 5.6")


def test_a_category_seen_only_now_is_named_as_new():
    watched = against(["a", "b"] * 200, ["a", "b", "a", "c"] * 100)
    assert watched.details == ["x: b fell from 50% to 25%, c is new at 25%"]
    assert math.isfinite(watched.incidents[0].signals[0].psi)


def test_a_missing_value_in_the_reference_is_counted_and_the_rest_is_used():
    reference, current = np.random.default_rng(0).normal(size=(2, 1000))
    reference[3] = np.nan
    assert against(reference, current).verdicts[1].state == "quiet"
    (evidence,) = against(reference, current + 1).incidents[0].evidence
    assert (evidence.bins[-1], evidence.before[-1]) == ("(missing)", pytest.approx(0.001))
    assert (sum(evidence.before), sum(evidence.after)) == pytest.approx((1, 1))


def test_swapping_the_sides_keeps_the_distances():
    first, second = ["a"] * 300 + ["b"] * 100, ["a"] * 200 + ["b"] * 150 + ["c"] * 50
    forth, back = against(first, second).verdicts[1], against(second, first).verdicts[1]
    assert forth.effects["x"][:2] == pytest.approx(back.effects["x"][:2])


def test_a_wild_value_is_no_change_and_blinds_nothing():
    reference, current = np.random.default_rng(0).normal(size=(2, 1000))
    current[:2] = 1e300, -np.inf
    assert against(reference, current).verdicts[1].state == "quiet"
    assert against(current, reference + 1).verdicts[1].state == "alarm"


def test_identical_weeks_with_a_daily_cycle_raise_no_alarm():
    table, times = daily_cycle(np.random.default_rng(0), 7)
    weeks = np.concatenate([times + 7 * DAY * week for week in range(5)])
    watched = watch(pa.concat_tables([table] * 5), weeks, window="1h")
    assert len(watched.compared) > 700 and not watched.alarms


def test_an_empty_window_in_a_busy_hour_is_an_event_rate_signal():
    table, times = daily_cycle(np.random.default_rng(0), 17)
    outage = MONDAY + 16 * DAY + 6 * HOUR
    kept = times // HOUR != outage // HOUR
    (incident,) = watch(table.filter(kept), times[kept], window="1h").incidents
    assert (incident.start, incident.signals[0].statistic) == (outage, "event_rate")
    assert incident.signals[0].detail.startswith("event rate: no events where about 2")


@pytest.mark.parametrize("window", ["1h", "2h", "1d"])
@pytest.mark.parametrize("days_before", [69, 307])  # 10 March and 3 November 2024
def test_days_on_which_the_clocks_change_raise_no_alarm(window, days_before):
    start = MONDAY + (days_before - 31) * DAY + 5 * HOUR
    times = start + np.arange(0, 35 * DAY, HOUR // 120)
    table = pa.table({"x": np.random.default_rng(0).normal(size=len(times))})
    watched = watch(table, times, window=window, timezone="America/New_York")
    assert watched.compared and not watched.alarms


@pytest.mark.parametrize("rows", [1000, 30_000])
def test_swapping_the_sides_of_a_number_keeps_its_effect_sizes(rows):
    rng = np.random.default_rng(0)
    first = rng.lognormal(size=rows)
    second = rng.normal(2, 2, 2 * rows)
    forth = against(first, second)
    back = against(second, first)
    effect = forth.verdicts[1].effects["x"]
    assert effect == pytest.approx(back.verdicts[1].effects["x"])
    assert effect.wasserstein == pytest.approx(wasserstein_distance(first, second), rel=0.01)
    signal = back.incidents[0].signals[0]
    assert (signal.psi, signal.jensen_shannon, signal.wasserstein) == pytest.approx(effect)


@pytest.mark.parametrize(
    ("values", "rise"),
    [
        ([9.99, 19.99, 29.99, 49.99], 0.001),
        ([0.99, 1.49, 1.99, 2.49], -0.001),
        ([0, 0, 0, 1], 1e-9),
        ([0, 0, 0, 0], 1e-9),
        ([5.5, 5.5, 5.5, 5.5], -1e-9),
    ],
)
def test_a_negligible_rise_is_no_change(values, rise):
    reference = np.tile(values, 250).astype(float)
    verdict = against(reference, reference + rise).verdicts[1]
    assert verdict.state == "quiet"
    assert verdict.effects["x"] == pytest.approx((0, 0, abs(rise)), abs=1e-6)


def test_a_price_that_really_rises_is_a_change():
    reference = np.tile([9.99, 19.99, 29.99, 49.99], 250)
    assert against(reference, np.where(reference < 10, 10.99, reference)).incidents
