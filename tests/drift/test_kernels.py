"""Each of drift's kernels against a slow, obvious twin, on random input."""

from collections import Counter

import numba
import numpy as np
import pyarrow as pa
import pytest
from scipy import stats
from scipy.spatial.distance import jensenshannon

from eddyline.base.lanes import store
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles.counting import PLAN, Holds, counted
from eddyline.drift.profiles.items import Items, Weighted
from eddyline.drift.profiles.keyed_rows import KeyedRows
from eddyline.drift.profiles.keys import distinct_in_rows, keys_of, numbers_of, write_scores
from eddyline.drift.profiles.profile import Profile
from eddyline.drift.profiles.searching import place_among
from eddyline.drift.profiles.stack import PLACE, ProfileStack
from eddyline.drift.reference import lanes
from eddyline.drift.reference.effects import Compared, effect_sizes
from eddyline.drift.reference.histogram import CELLS, GROUPS, HISTOGRAM, TargetKind, as_matrix
from eddyline.drift.reference.routine import routine_variation
from eddyline.drift.reference.spans import NORM, Spans, Workspace, likeliest_start
from eddyline.drift.reference.statistics import STATISTICS, Statistic, correlation
from eddyline.drift.reference.thresholds import FINDING, Comparands, Levels, RunningTests, judge
from tests.laws import assert_same
from tests.watching import start, watch

find = numba.njit(lambda hashes, key: place_among(hashes, key))


@pytest.fixture(params=range(3))
def rng(request):
    return np.random.default_rng(request.param)


def table_of(rng, rows):
    numbers = np.where(rng.random(rows) < 0.1, np.nan, rng.normal(size=rows).round(1))
    words = [f"w{n} w{n + 1} w{2 * n} and so on and on" for n in rng.zipf(1.3, rows) % 900]
    return pa.table({"x": numbers, "shop_id": rng.zipf(1.5, rows) % 500, "note": words})


def profile_of(table, watcher=None):
    watcher = watcher or start(DriftMonitor, table)
    watcher._profiler.update(watcher.prepare(table))
    return watcher._profiler.close()


def test_keys_sort_as_their_numbers_do(rng):
    numbers = rng.standard_cauchy(500) * 10.0 ** rng.integers(-50, 50, 500)
    np.testing.assert_array_equal(numbers_of(np.sort(keys_of(numbers))), np.sort(numbers))


@pytest.mark.parametrize("outputs", [1, 2, 5])
def test_scores_are_written_as_the_positive_or_the_likeliest_class(rng, outputs):
    scores = rng.random((50, outputs))
    block = np.zeros((2, 50), np.uint64)
    write_scores(scores, block)
    expected = scores[:, 1] if outputs == 2 else scores.max(axis=1)
    np.testing.assert_array_equal(numbers_of(block[0]), expected)
    np.testing.assert_array_equal(block[1], (scores.argmax(axis=1) + 1) * (outputs > 1))


def test_each_row_keeps_its_first_distinct_words(rng):
    rows = [rng.integers(1, 400, length).tolist() for length in (0, 5, 900, 40)]
    offsets = np.cumsum([0, *map(len, rows)])
    found = distinct_in_rows(offsets, np.concatenate(rows).astype(np.uint64))
    kept = [part.tolist() for part in np.split(found.keys, found.offsets[1:-1])]
    assert kept == [list(dict.fromkeys(row))[:256] for row in rows]


def test_a_block_is_counted_within_each_gate(rng):
    numbers = np.where(rng.random(300) < 0.2, np.nan, rng.integers(-5, 9, 300))
    groups = rng.integers(3, size=300).astype(np.uint64)
    plan = np.array([(0, 1, 2, Holds.NUMBERS), (1, -1, 0, Holds.CATEGORIES)], PLAN)
    rows = KeyedRows(np.array([keys_of(numbers), groups]), {})
    totals, items = counted(rows, plan, np.array([7, 100, 100, 300]))
    assert not totals["rows"][1].any() and not items.lengths[2:4].any()
    totals = totals[2]
    items = items.take(np.array([4, 5]))
    numbers = numbers[100:]
    groups = groups[100:]

    inside = numbers[(groups == 2) & ~np.isnan(numbers)]
    counts = Counter(inside.tolist())
    spread = (inside.mean(), inside.var() * len(inside))
    extremes = (min(counts), max(counts), counts[min(counts)], counts[max(counts)])
    expected = (np.sum(groups == 2), len(inside), *spread, 0, len(inside), *extremes)
    assert totals[0].item() == pytest.approx(expected)
    assert dict(zip(numbers_of(items.of(0).keys), items.of(0).weights, strict=True)) == counts
    assert items.of(1).weights.tolist() == np.bincount(groups.astype(int))[1:].tolist()


def weighted(rng, count):
    keys = np.unique(rng.integers(1, 3 * count + 2, count)).astype(np.uint64)
    return Weighted(keys, rng.integers(1, 30, len(keys)).astype(np.float32))


def test_thinning_keeps_every_running_total_to_within_a_step(rng):
    items = Items.stacked([weighted(rng, count) for count in (10, 0, 900)])
    thinned = items.thinned(np.full(3, 50), seeds=np.full(3, 7))
    np.testing.assert_array_equal(thinned.of(0), items.of(0))
    whole = items.of(2)
    kept = thinned.of(2)
    running = np.array([kept.weights[kept.keys <= key].sum() for key in whole.keys])
    assert len(kept.keys) <= 50
    assert np.abs(running - whole.weights.cumsum()).max() <= whole.weights.sum() / 50


def test_pooling_adds_up_the_weights_of_each_key(rng):
    parts = [Items.stacked([weighted(rng, 40) for _ in range(count)]) for count in (3, 2, 3)]
    pooled = Items.joined(parts).pooled(np.array([0, 3, 5, -1, 2, -1, 7]), np.array([0, 3, 4, 7]))
    for channel in (0, 2):
        counters = (Counter(dict(zip(*part.of(channel), strict=True))) for part in parts)
        assert list(zip(*pooled.of(channel), strict=True)) == sorted(
            sum(counters, Counter()).items()
        )
    assert not len(pooled.of(1).keys)


def test_a_pool_of_windows_is_the_profile_of_all_their_rows(rng):
    table = table_of(rng, 600).select(["x", "shop_id"])
    watcher = start(DriftMonitor, table)
    parts = [table[:50], table[50:50], table[50:200], table[200:]]
    stack = ProfileStack.joined([profile_of(part, watcher).stack for part in parts])
    pools = stack.pooled(np.array([1, 0, 2, 3]), np.array([0, 3, 4]))
    for index, rows in enumerate([table[:200], table[200:]]):
        whole = profile_of(rows, watcher)
        found = Profile.of(pools[index : index + 1])
        assert_same(
            [found.rows, found.items, found.sample], [whole.rows, whole.items, whole.sample]
        )
        assert found.totals.view(float) == pytest.approx(whole.totals.view(float))


@pytest.mark.parametrize("count", [0, 5, 32, 33, 5000])
def test_a_hash_is_found_among_sorted_ones_however_they_are_spread(count):
    rng = np.random.default_rng(count)
    for most in (2**64, 2**20):
        keys = np.unique(rng.integers(1, most, 2 * count + 1, np.uint64))
        held = keys[1::2].copy()
        places = {key: place for place, key in enumerate(held.tolist())}
        assert [find(held, key) for key in keys] == [places.get(key, -1) for key in keys.tolist()]


def test_hashes_are_counted_in_order_even_if_they_crowd_together(rng):
    values = np.append(rng.integers(2**64 - 300, 2**64, 200, np.uint64), np.arange(9, dtype="u8"))
    keys = rng.choice(np.append(values, rng.integers(2**64, size=200, dtype="u8")), 700)
    plan = np.array([(0, -1, 0, Holds.CATEGORIES)], PLAN)
    bounds = np.array([0, 1, 200, 700])
    _, items = counted(KeyedRows(keys[None], {}), plan, bounds)
    for window, part in enumerate(np.split(keys, bounds[1:-1])):
        distinct, counts = np.unique(part[part > 0], return_counts=True)
        assert_same(list(items.of(window)), [distinct, counts.astype(np.float32)], rtol=0)


def test_lanes_do_what_numpy_does():
    rng = np.random.default_rng(0)

    @numba.njit
    def in_lanes(x, y):
        ours = lanes.load(x, 0)
        theirs = lanes.load(y, 1)
        store(x, 0, lanes.log(ours))
        mixed = (ours > 1.0) * max(theirs, 0.5) + (2 - theirs) / (1.0 + (theirs >= ours))
        return lanes.sum_of(mixed), lanes.max_of(mixed)

    x = np.append(10.0 ** rng.uniform(-200, 200, 4), rng.uniform(0.5, 2, 4))
    y = rng.random(9).astype(np.float32)
    theirs = y[1:].astype(float)
    mixed = (x > 1) * np.maximum(theirs, 0.5) + (2 - theirs) / (1 + (theirs >= x))
    logs = np.log(x)
    assert in_lanes(x, y) == pytest.approx((mixed.sum(), mixed.max()), rel=1e-15)
    np.testing.assert_allclose(x, logs, rtol=1e-15)


def test_a_window_is_counted_into_the_cells_of_each_kind_of_target(rng):
    watcher = watch(table_of(rng, 2500), window="500", reference="2000").watch
    binning = watcher._reference.binning
    profile = profile_of(table_of(rng, 400), watcher)
    window = profile.stack
    window.places["exposure"] = 1
    histograms = binning.histograms(window, np.arange(len(binning)))[0]
    assert histograms[["rows", "size"]][0].item() == (1, 400)
    assert set(binning.targets["kind"]) == set(range(TargetKind.NUMBER_PAIR + 1))

    def groups_of(target):
        keys = profile.sample[target["source"]]
        return np.where(keys, np.searchsorted(target["groups"], keys), -1)

    for index, (target, histogram) in enumerate(zip(binning.targets, histograms, strict=True)):
        keys, weights = profile.items.of(target["channel"])
        weights = weights * histogram["size"] / max(weights.sum(), 1)
        edges = target["edges"][: target["edge_count"]]
        cells = histogram["cells"]
        if target["kind"] == TargetKind.NUMBER:
            assert cells == pytest.approx(np.bincount(np.searchsorted(edges, keys), weights, CELLS))
            mean = target["origin"] + target["scale"] * histogram["total"] / histogram["present"]
            assert mean == pytest.approx(np.average(numbers_of(keys), weights=weights), abs=1e-5)
        elif target["kind"] == TargetKind.NUMBER_PAIR:
            down, across = map(groups_of, binning.targets[[target["first"], target["second"]]])
            joint = (down * GROUPS + across)[(down >= 0) & (across >= 0)]
            np.testing.assert_array_equal(cells, np.bincount(joint, minlength=CELLS))
        elif target["channel"] >= 0:
            own = [weights[keys == edge].sum() for edge in edges]
            assert cells[: len(edges)] == pytest.approx(own, rel=1e-4)
            assert cells.sum() == pytest.approx(weights.sum(), rel=1e-4)
        if target["kind"] in (TargetKind.CATEGORY, TargetKind.WORDS):
            new = weights[~np.isin(keys, binning.known.of(index).keys)].sum()
            assert (histogram["new"], histogram["buckets"].sum()) == pytest.approx((new, new), 1e-4)


def test_effect_sizes_are_those_of_the_deciles_of_both_sides(rng):
    first = 1e-3 + rng.normal(size=500)
    second = rng.normal(0.4, 1.5, 500)
    profiles = (profile_of(pa.table({"x": side})) for side in (first, second))
    (effect,) = effect_sizes(*(Compared(p.totals, p.items, np.zeros(1, int)) for p in profiles))
    deciles = np.quantile(np.append(first, second), np.arange(1, 10) / 10)
    p, q = (np.bincount(np.searchsorted(deciles, side)) / 500 for side in (first, second))
    assert effect["psi"] == pytest.approx((p - q) @ np.log(p / q), rel=0.15)
    assert effect["jensen_shannon"] == pytest.approx(jensenshannon(p, q, 2), rel=0.08)
    assert effect["wasserstein"] == pytest.approx(stats.wasserstein_distance(first, second))


def test_the_correlation_of_a_table_is_that_of_its_rows(rng):
    down = rng.integers(GROUPS, size=500)
    across = np.minimum(down + rng.integers(4, size=500), GROUPS - 1)
    table = np.bincount(down * GROUPS + across, minlength=CELLS).astype(float)
    assert correlation(table) == pytest.approx(np.corrcoef(down, across)[0, 1])


def rates(events, windows=1):
    histograms = np.zeros(len(events), HISTOGRAM)
    histograms["size"] = events
    histograms["rows"] = windows
    return histograms


def rate_measure(events, windows, usual, reference_windows):
    """The G test of two Poisson counts, as a distance and its unit."""
    counts = np.array([events, usual * reference_windows])
    expected = counts.sum() * np.array([windows, reference_windows]) / (windows + reference_windows)
    unit = (1 / windows + 1 / reference_windows) * (windows + reference_windows) / counts.sum()
    return 2 * counts @ np.log(counts / expected) * unit, unit


def test_the_likeliest_start_is_that_of_the_run_with_the_greatest_deviance(rng):
    events = rng.poisson(np.where(np.arange(20) >= 13, 115, 100))
    expected = rates([2800] * 20, 28)
    arguments = (rates(events), expected, 28.0, Spans.empty(1), Workspace.of([1]))
    first = likeliest_start(int(TargetKind.RATE), int(Statistic.EVENT_RATE), *arguments)
    measures = [rate_measure(events[n:].sum(), 20 - n, 100, 28) for n in range(20)]
    assert first == np.argmax([distance / unit for distance, unit in measures])


def test_routine_variation_is_the_mean_square_of_what_noise_leaves(rng):
    events = rng.poisson(1000 * rng.lognormal(0, 0.2, 28))
    observed = rates(events)
    others = rates(events.sum() - events, 27)
    norms = np.array([(28, 0, 0, 0, 1, 0)], NORM)
    kinds = np.array([TargetKind.RATE])
    found = routine_variation(kinds, observed[:, None], others[:, None], norms, Workspace.of([1]))
    distance, unit = np.transpose([rate_measure(n, 1, (events.sum() - n) / 27, 27) for n in events])
    excess = np.sum(np.maximum(distance - unit, 0) ** 2) - 4 * np.sum(unit**2)
    assert found[0, 0, Statistic.EVENT_RATE] == pytest.approx((excess / 3 / 28) ** 0.5, rel=1e-4)


def test_windows_and_spans_are_judged_against_noise_routine_variation_and_the_least_effect(rng):
    events = rng.poisson(np.repeat([100, 140, 165, 300], 8))
    routine = np.full((1, 2, STATISTICS), 0.001)
    tests = RunningTests(np.array([(28, 0, 9, 25, 1.2, 0)], NORM), routine, *Spans.empty(1, 2))
    levels = Levels(2.5, 4.0, 0.02)
    targets = start(DriftMonitor, pa.table({"x": [0.5]}))._reference.binning.targets

    def plain(first, stop):
        distance, unit = rate_measure(events[first:stop].sum(), stop - first, 100, 28)
        thresholds = []
        for z, tail in ((2.5, 9), (4.0, 25)):
            noise_tail = unit * ((7 / 9 + z * (2 / 9) ** 0.5) ** 3 - 1)
            thresholds.append(
                1.2 * (unit + 0.001 + np.hypot(noise_tail, 0.001 * (tail - 1)) + 0.06)
            )
        return sum(distance > each for each in thresholds), (distance / thresholds[1]) ** 0.5

    places = np.zeros(len(events), PLACE)
    places["window"] = np.arange(len(events))
    sides = Comparands(targets[:1], places, rates(events)[:, None].copy(), rates([2800], 28)[None])
    findings = np.zeros((len(events), 1), FINDING)
    stops = [0]
    while stops[-1] < len(events):
        room = Workspace.of([1, 4])
        stops.append(judge(sides, stops[-1], len(events), tests, levels, room, findings))
    assert stops[1:] == (np.flatnonzero(findings["level"]) + 1).tolist()

    warnings = span_start = 0
    for window, (finding,) in enumerate(findings):
        level, strength = plain(window, window + 1)
        warnings = warnings + 1 if level else 0
        level = 2 if warnings >= 3 else level
        if level < 2 and window % 4 == 3:
            level, strength = max((level, strength), plain(span_start, window + 1))
        span_start = window + 1 if level == 2 or window % 4 == 3 else span_start
        assert (finding["level"], finding["strength"]) == (level, pytest.approx(strength))
    assert not as_matrix(tests.seen).any()
