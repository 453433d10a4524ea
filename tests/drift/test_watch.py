from itertools import chain

import numpy as np
import pyarrow as pa
import pytest

from eddyline import InputError
from eddyline.base.columns import SPARSE, concat
from eddyline.base.units import DAY
from eddyline.drift.incidents.records import Signal
from eddyline.drift.monitor import DriftMonitor
from eddyline.drift.profiles import profiler
from eddyline.features.view import ColumnView
from eddyline.insights.rehearsal import controls
from eddyline.loop.windows import Windows
from tests.laws import Laws
from tests.watching import follow, shop, start, watch

#: Rows in a window, by default. The reference is usable after 10 windows and full after 20.
W = 500


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def columns_of(incident):
    return {column for signal in incident.signals for column in signal.columns}


class TestWatch(Laws):
    rows, growth = 12_000, 1.5

    def new(self):
        sample = self.data(np.random.default_rng(9), 1000)
        return start(DriftMonitor, sample, window="1000", reference="3000", segment="country")

    def data(self, rng, rows):
        words = [f"item {rng.integers(10**9)} of shelf {rng.integers(9)}" for _ in range(rows)]
        table = shop(rng, rows).append_column("note", pa.array(words))
        return controls.rename(table, 7_500, "device")

    def feed(self, summary, data):
        stops = np.arange(1000 - summary.open_rows, len(data) + 1, 1000)
        windows = summary._next + np.arange(len(stops))
        summary.take(summary.prepare(data), windows, stops, data["price"].to_numpy()[:, None] / 2)
        summary.conclude()

    def answers(self, summary):
        return [repr(incident) for incident in summary.incidents], summary.describe()["columns"]


@pytest.mark.parametrize("block", [4096, 65_536], ids=["sketched", "counted"])
def test_verdicts_do_not_depend_on_batches_even_with_late_columns(rng, monkeypatch, block):
    monkeypatch.setattr(profiler, "_LARGEST_BLOCK", block)
    late = shop(rng, 20_000).append_column("coupon", pa.array(rng.choice(["A", "B"], 20_000)))
    table = concat([shop(rng, 31_000), late])
    whole, cut = (watch(table, window="5000", batch=batch) for batch in (10**6, 777))
    assert whole.verdicts == cut.verdicts and whole.incidents == cut.incidents
    assert whole.details == ["coupon: appeared; missing values fell from 100% to 20%"]


def test_windows_closed_together_or_one_at_a_time_give_the_same(rng):
    table = controls.rename(shop(rng, 70 * W), 22 * W, "country")
    table = controls.lose(controls.scale(table, 28 * W, "price", 1.1), 34 * W, "country", rng)
    together = watch(table, scores=table["price"].to_numpy()[:, None])
    apart = watch(table, scores=table["price"].to_numpy()[:, None], after=lambda *_: None)
    assert together.verdicts == apart.verdicts and together.incidents == apart.incidents
    assert len(together.incidents) >= 3


def test_a_batch_stops_at_an_alarm_and_its_rest_may_be_given_other_scores(rng):
    table = controls.rename(shop(rng, 40 * W + 7), 22 * W, "country")
    times = np.arange(len(table))
    scores = rng.normal(size=(len(table), 1))
    watcher = start(DriftMonitor, table)
    cuts = follow(watcher, Windows(watcher.calendar), table, times, scores)
    assert watcher.advance(39) == 22 and len(watcher.incidents) == 1
    scores[23 * W :] += times[23 * W :, None] >= 30 * W
    cuts.show(watcher, ColumnView(table), scores, after=22)
    expected = watch(table, scores=scores)
    assert list(chain.from_iterable(watcher.conclude())) == expected.verdicts
    assert (watcher.incidents, watcher.open_rows) == (expected.incidents, 7)


def test_a_column_that_vanishes_is_named(rng):
    table = concat([shop(rng, 22 * W), shop(rng, W).drop(["device"])])
    assert watch(table).details == ["device: vanished; missing values rose from 0 to 100%"]


def test_a_lasting_change_is_one_incident_and_then_the_new_normal(rng):
    watched = watch(controls.scale(shop(rng, 90 * W), 25 * W, "price", 100))
    (incident,) = watched.incidents
    assert (incident.start, incident.alarm_at, incident.end) == (25 * W, 26 * W, 46 * W)
    assert {verdict.state for verdict in watched.verdicts[47:]} == {"quiet"}


def test_a_lasting_change_hides_neither_another_column_nor_a_further_change(rng):
    table = controls.rename(shop(rng, 45 * W), 22 * W, "country")
    table = controls.lose(table, 28 * W, "price", rng)
    table = controls.lose(table, 34 * W, "country", rng, share=0.9)
    found = [(incident.start // W, columns_of(incident)) for incident in watch(table).incidents]
    assert found == [(22, {"country"}), (28, {"price"}), (34, {"country"})]


def test_changes_that_begin_together_are_one_incident(rng):
    table = controls.scale(
        controls.rename(shop(rng, 30 * W), 22 * W, "country"), 22 * W, "price", 2
    )
    (incident,) = watch(table).incidents
    assert columns_of(incident) == {"country", "price"}
    assert {evidence.column for evidence in incident.evidence} == {"country", "price"}


def test_a_passing_change_ends(rng):
    burst = controls.crawl(shop(rng, W), 0, "country", rng, share=0.2, values=1)
    watched = watch(concat([shop(rng, 22 * W), burst, shop(rng, 20 * W)]))
    (incident,) = watched.incidents
    assert (incident.start, incident.end, watched.alarms) == (22 * W, 23 * W, 1)


def test_broken_dependence_is_found_and_its_crosses_are_named(rng):
    table = shop(rng, 24 * W)
    table = controls.unlink(table, 22 * W, "device", rng, np.arange(len(table)) // W)
    (incident,) = watch(table).incidents
    assert {signal.statistic for signal in incident.signals} == {"dependence"}
    assert all("device" in signal.columns for signal in incident.signals)
    assert incident.markers and all(" & " in marker for marker in incident.markers)


def test_on_a_wide_table_the_dependent_pairs_are_the_ones_watched(rng):
    matrix = rng.normal(size=(60, 24 * W))
    matrix[41, : 22 * W] = (matrix[7, : 22 * W] + matrix[41, : 22 * W]) / 2**0.5
    watched = watch(pa.table(list(matrix), names=[f"c{n}" for n in range(60)]))
    (detail,) = watched.details
    assert detail.startswith("c7 and c41: rank correlation went from 0.6")


def test_longer_spans_find_a_small_lasting_change_and_date_it(rng):
    table = pa.table({"x": rng.normal(size=160 * 60) + 0.35 * (np.arange(160 * 60) >= 100 * 60)})
    watched = watch(table, window="60", reference="4800")
    (incident,) = watched.incidents
    assert abs(incident.start - 100 * 60) <= 5 * 60 and incident.alarm_at <= 130 * 60


def test_a_change_in_one_segment_is_found_only_with_the_option(rng):
    table = shop(rng, 24 * 4000)
    rare = (np.arange(len(table)) >= 22 * 4000) & (table["country"].to_numpy() == "NZ")
    table = table.set_column(2, "price", pa.array(table["price"].to_numpy() * (1 + 0.6 * rare)))
    assert not watch(table, window="4000").incidents
    (signal,) = watch(table, window="4000", segment="country").incidents[0].signals
    assert signal.columns == ("price", "country")
    assert signal.detail.startswith("price where country=NZ: mean rose")


def test_fewer_distinct_values_are_found_when_no_single_value_stands_out(rng):
    codes = np.append(rng.integers(40_000, size=22 * 4000), rng.integers(3000, size=4000))
    (signal,) = watch(pa.table({"user_id": codes}), window="4000").incidents[0].signals
    assert signal.statistic == "distinct_count" and "values fell from about 3,8" in signal.detail


def test_text_and_sparse_columns_are_watched_by_their_words(rng):
    indexes = rng.zipf(1.5, (23 * W, 8)) % 1000
    indexes[22 * W :, 0] = 4242
    text = [" ".join(f"w{index}" for index in row) for row in indexes]
    sparse = pa.array([[(index, 1.0) for index in row] for row in indexes.tolist()], SPARSE)
    assert "w4242 is new at" in watch(pa.table({"review": text})).details[0]
    assert "4242 is new at" in watch(pa.table({"features": sparse})).details[0]


def test_scores_are_watched_by_predicted_class(rng):
    scores = rng.dirichlet([1, 1, 1], 23 * W)
    sure = (np.arange(len(scores)) >= 22 * W) & (scores.argmax(axis=1) == 2)
    scores[sure] = (scores[sure] + [0, 0, 1]) / 2

    def name_classes(watcher, _):
        watcher.classes = ["cat", "dog", "eel"]

    details = watch(shop(rng, 23 * W), scores=scores, after=name_classes).details
    assert any(
        detail.startswith("score where predicted class=eel: mean rose") for detail in details
    )
    assert not any("dog" in detail for detail in details)


def test_a_replaced_model_s_scores_get_a_new_reference(rng):
    scores = rng.normal(size=(40 * W, 1)) + 3 * (np.arange(40 * W) >= 25 * W)[:, None]

    def replace_model(watcher, end):
        if end == 25 * W:
            watcher.restart_scores()

    watched = watch(shop(rng, 40 * W), scores=scores, after=replace_model)
    assert not watched.incidents
    assert (
        watched.verdicts[25].rebuilding == ("score",) and "price" in watched.verdicts[25].strengths
    )
    assert "score" in watched.verdicts[-1].strengths


def test_confirming_rebuilds_only_the_changed_signals(rng):
    def confirm(watcher, end):
        if end == 24 * W:
            watcher.resolve(watcher.incidents[0], confirmed=True)

    table = controls.scale(shop(rng, 45 * W), 22 * W, "price", 3)
    watched = watch(controls.scale(table, 40 * W, "price", 2), after=confirm)
    assert watched.verdicts[24].rebuilding == ("price",)
    assert "country" in watched.verdicts[24].strengths
    assert [(i.start // W, i.status) for i in watched.incidents] == [
        (22, "confirmed"),
        (40, "unlabelled"),
    ]


def test_unconfirmed_incidents_raise_their_own_thresholds_up_to_a_cap(rng):
    calm, off = shop(rng, 10 * W), controls.scale(shop(rng, W), 0, "price", 3)

    def reject(watcher, end):
        if watcher.incidents and watcher.incidents[-1].alarm_at == end:
            watcher.resolve(watcher.incidents[-1], confirmed=False)

    watched = watch(concat([shop(rng, 20 * W), *[off, calm] * 7]), after=reject)
    thresholds = np.array([incident.signals[0].threshold for incident in watched.incidents])
    assert thresholds / thresholds[0] == pytest.approx(np.minimum(1.3 ** np.arange(7), 2.25) ** 0.5)
    assert len({verdict.strengths["country"] for verdict in watched.verdicts[22::44]}) == 1


def test_the_end_of_a_confirmed_change_is_no_incident(rng):
    def confirm(watcher, end):
        if end == 24 * W:
            watcher.resolve(watcher.incidents[0], confirmed=True)

    burst = controls.crawl(shop(rng, 8 * W), 0, "country", rng, share=0.3)
    watched = watch(concat([shop(rng, 22 * W), burst, shop(rng, 30 * W)]), after=confirm)
    (incident,) = watched.incidents
    assert (incident.end, watched.alarms, watched.verdicts[-1].rebuilding) == (30 * W, 2, ())


def test_a_different_change_in_a_rebuilding_column_is_a_new_incident(rng):
    def confirm(watcher, end):
        if end == 24 * W:
            watcher.resolve(watcher.incidents[0], confirmed=True)

    table = controls.scale(shop(rng, 29 * W), 22 * W, "price", 10)
    watched = watch(controls.lose(table, 27 * W, "price", rng, share=0.2), after=confirm)
    assert [incident.start for incident in watched.incidents] == [22 * W, 27 * W]


def test_an_incident_from_labels_alone_closes_after_a_cycle(rng):
    def labels(watcher, end):
        if end == 22 * W:
            watcher.open_incident(Signal((), "loss", 2, 1, "loss rose"), 20 * W, end)

    (incident,) = watch(shop(rng, 30 * W), after=labels).incidents
    assert (incident.start, incident.end) == (20 * W, 22 * W)


def test_sensitivity_orders_what_is_noticed(rng):
    table = controls.shift(shop(rng, 5 * 20_000), 4 * 20_000, "price", 0.03)
    levels = ("low", "normal", "high")
    strengths = [watch(table, window="20000", sensitivity=s).verdicts[4].strengths for s in levels]
    assert strengths[0]["price"] < strengths[1]["price"] < strengths[2]["price"]


def test_a_period_known_to_be_good_is_the_reference(rng):
    table = concat([controls.scale(shop(rng, 5 * W), 0, "price", 9), shop(rng, 25 * W)])
    watched = watch(table, reference=f"{5 * W}..{15 * W}")
    states = [verdict.state for verdict in watched.verdicts]
    assert states == ["burn-in"] * 5 + ["reference"] * 10 + ["quiet"] * 15


def test_a_period_with_no_events_is_refused(rng):
    times = np.repeat([0, 1, 2, 20, 21], 100) * DAY
    with pytest.raises(InputError, match="no events in the period"):
        watch(shop(rng, 500), times, window="1d", reference="1970-01-06..1970-01-12")


def test_columns_that_time_determines_never_alarm(rng):
    times = 19_723 * DAY + np.sort(rng.integers(100 * DAY, size=100_000))
    dates = times.astype("M8[us]")
    clock = {
        "monat": dates.astype("M8[M]").astype(int) % 12 + 1,
        "jahr": dates.astype("M8[Y]").astype(int) + 1970,
        "stunde": times // (DAY // 24) % 24,
        "counter": np.arange(len(times)) // 3,
        "version": 1 + (times > times[0] + 60 * DAY),
    }
    watched = watch(pa.table(clock), times)
    assert [columns_of(incident) for incident in watched.incidents] == [{"version"}]
